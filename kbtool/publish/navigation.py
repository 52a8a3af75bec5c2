"""The site's menus, which follow the wiki's folders."""

import html
import math
import re
from dataclasses import dataclass, field
from typing import Any

from kbtool.publish import markup
from kbtool.publish.calculator import CALCULATOR_PAGE
from kbtool.publish.home import HOME_PAGE
from kbtool.publish.labels import PITFALLS_PAGE
from kbtool.publish.library import Article, Library
from kbtool.publish.lists import ERRORS_PAGE
from kbtool.publish.probe import PROBES_PAGE

LONGEST_MENU = 100
GROUP_SIZE = 25  # about a screenful
_START_CHARS = 48  # of the titles that name a group; generated ones often share their first thirty
_OWN_TABS = {"patterns": "Bottlenecks", "apis": "APIs", "hardware": "Hardware"}


@dataclass
class _Folder:
    articles: list[Article] = field(default_factory=list)
    folders: dict[str, "_Folder"] = field(default_factory=dict)

    @property
    def index(self) -> Article | None:
        return next((each for each in self.articles if each.path.endswith("/index.md")), None)


def _title(raw: str) -> str:
    return markup.label(raw.replace("`", "")) or "Untitled"


def _folder_title(name: str, index: Article | None) -> str:
    """The folder's name, which is quicker to scan than a title, spelled as its page spells FP8 or PyTorch."""
    known = re.findall(r"\b[A-Z][a-z]*[A-Z\d]\w*", f"{index.entry.title} {index.page.outline.prose}" if index else "")
    spellings = {word.lower(): word for word in known}
    title = " ".join(spellings.get(word, word) for word in name.split("-"))
    return title[:1].upper() + title[1:]


def _items(folder: _Folder) -> list[Any]:
    articles = sorted(folder.articles, key=lambda each: (each is not folder.index, each.entry.title.lower()))
    items: list[Any] = [{_title(each.entry.title): each.path} for each in articles]
    for name, inner in folder.folders.items():
        items.append({_title(_folder_title(name, inner.index)): _items(inner)})
    return [*items[: bool(folder.index)], *_grouped(items[bool(folder.index) :])]


def _grouped(items: list[Any]) -> list[Any]:
    """Every page prints the menus above it, so long ones would make the site grow with the square of its pages."""
    if len(items) <= LONGEST_MENU:
        return items
    size = max(GROUP_SIZE, math.ceil(len(items) / GROUP_SIZE))
    groups = (items[at : at + size] for at in range(0, len(items), size))
    return [{f"{_start(group[0])} to {_start(group[-1])}": _grouped(group)} for group in groups]


def _start(item: dict[str, Any]) -> str:
    title = html.unescape(next(iter(item)))
    return markup.label(title if len(title) <= _START_CHARS else f"{title[:_START_CHARS].rstrip()}…")


def navigation(library: Library) -> list[Any]:
    top = _Folder()
    for article in library.articles:
        folder = top
        for name in article.path.split("/")[1:-1]:
            folder = folder.folders.setdefault(name, _Folder())
        folder.articles.append(article)
    own = {title: _items(top.folders.pop(name)) for name, title in _OWN_TABS.items() if name in top.folders}
    store = library.source.store
    probes = [{_title(store.probes[name].probe.spec.title): path} for name, path in library.probe_paths.items()]
    tabs = {
        "Home": HOME_PAGE,
        f"{library.noun.title()}s": PITFALLS_PAGE,
        "Errors": any(each.entry.errors for each in library.articles) and ERRORS_PAGE,
        "Topics": _items(top),
        **own,
        "Probes": probes and [{"Probes": PROBES_PAGE}, *_grouped(probes)],
        "Calculator": CALCULATOR_PAGE,
    }
    return [{title: items} for title, items in tabs.items() if items]

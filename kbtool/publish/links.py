"""Where a page's links and images lead on the site. Only what is known to be harmless is let through."""

import re
from pathlib import PurePosixPath
from urllib.parse import quote

from kbtool.compiled.cache import digest
from kbtool.pages.folder import bundled_wiki
from kbtool.pages.links import bundled_target, resolve
from kbtool.publish.library import Article, Library
from kbtool.publish.markup import ROOT

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")  # not SVG, which runs script when opened by itself
MAX_IMAGE_BYTES = 16 * 2**20  # far above any diagram or screenshot


def site_anchor(anchor: str) -> str:
    """The theme finds its own elements, its settings among them, by ids that start with two underscores."""
    return f"h{anchor}" if anchor.startswith("__") or not anchor else anchor


def outside(url: str) -> str | None:
    return quote(url, safe="/:?#@&=+,;%", errors="replace") if re.match(r"https?://|mailto:", url, re.I) else None


def _find(whole: Article, anchor: str) -> tuple[Article, str] | None:
    if not (found := whole.anchors.get(anchor)):
        return None
    return found[0], f"#{site_anchor(found[1])}" if found[1] else ""


class Links:
    """Turns one article's links and images into addresses on the site."""

    def __init__(self, library: Library, article: Article) -> None:
        self._library, self._article = library, article
        self.reached: list[Article] = []

    def _refuse(self, target: str, reason: str) -> None:
        self._library.warn(self._article, f"'{target}' {reason}")

    def page(self, target: str) -> str | None:
        if named := bundled_target(target):
            return self._reach(target, self._library.bundled_page(named[0]), named[1])
        if not (place := resolve(target, self._article.entry.file)):
            if not (url := outside(target)):
                self._refuse(target, "is not linked. Use an http, https or mailto address.")
            return url
        if (probe := re.match(r"\.\./probes/([^/]+)", place.file)) and probe[1] in self._library.probe_paths:
            return ROOT + self._library.probe_paths[probe[1]]
        if place.file.lower().endswith(IMAGE_SUFFIXES):
            return self.image(target)
        files = (str(PurePosixPath(place.file, name)) for name in ("", "index.md", "README.md"))
        found = (self._library.at(file, self._article.entry) for file in files)
        return self._reach(target, next(filter(None, found), None), place.anchor)

    def _reach(self, target: str, whole: Article | None, anchor: str) -> str | None:
        if not whole:
            self._refuse(target, "is no page of the wiki. Mend or remove the link.")
            return None
        found = _find(whole, anchor) if anchor else (whole, "")
        if not found:
            self._refuse(target, "names a heading that the page lacks. Mend the anchor.")
        article, anchor = found or (whole, "")
        self.reached.append(article)
        return f"{ROOT}{article.path}{anchor}"

    def image(self, target: str) -> str | None:
        entry = self._article.entry
        place, root = resolve(target, entry.file), self._library.root if entry.private else bundled_wiki()
        if place and place.is_file_in(root):
            file = (root / place.file).resolve()
            if file.suffix.lower() in IMAGE_SUFFIXES and file.stat().st_size <= MAX_IMAGE_BYTES:
                name = digest([place.file, "bundled"] if self._library.is_inherited(entry) else [place.file])
                path = f"images/{name}{file.suffix.lower()}"
                self._library.images[path] = file
                return ROOT + path
        self._refuse(
            target, f"is not shown. Use a PNG, JPEG, GIF or WebP in the wiki, up to {MAX_IMAGE_BYTES >> 20} MiB."
        )
        return None

"""The compiled pages as Markdown, and llms.txt, which lists them for agents."""

import re

from kbtool.compiled.catalog import NOT_OURS
from kbtool.publish import labels
from kbtool.publish.library import Article, Library
from kbtool.publish.markup import blocks, bullets, clean

_GROUPS = {
    "pattern": "Bottlenecks",
    "skill": "Skills",
    "pitfall": "Pitfalls",
    "api-definition": "APIs",
    "hardware": "Hardware",
}


def _facts(article: Article) -> str:
    entry = article.entry
    return "; ".join([labels.LEVELS[entry.evidence_level][0], labels.scope_of(entry), *entry.bottlenecks])


def _item(article: Article, up: str = "") -> str:
    title = re.sub(r"[\[\]\\]", r"\\\g<0>", article.entry.title)
    return f"[{title}]({up}{article.path}): {_facts(article)}"


def _copy(library: Library, article: Article) -> str:
    entry = article.entry
    sources = bullets(f"{each['title']}: {each.get('url') or each.get('header')}" for each in entry.sources)
    return blocks(
        f"# {entry.title}",
        f"`{entry.id}`: {entry.type}; {_facts(article)}",
        "" if library.source.strict else NOT_OURS,
        library.catalog.fill(article.body if article.parts else entry.text, None),
        bullets(_item(part, "../" * article.path.count("/")) for part in article.parts),
        blocks("## Error messages", bullets(entry.errors)) if entry.errors else "",
        blocks("## Sources", sources) if sources else "",
        f"Cites: {', '.join(entry.cited_ids)}" if entry.cited_ids else "",
    )


def agent_files(library: Library) -> dict[str, str]:
    groups: dict[str, list[Article]] = {title: [] for title in _GROUPS.values()}
    for article in library.articles:
        groups.setdefault(_GROUPS.get(article.entry.type, "Other pages"), []).append(article)
    index = blocks(
        "# GPU kernel wiki",
        "> Pitfalls and skills of GPU kernel optimization. Each line gives a page's evidence level, the architectures"
        " that it applies to, and its bottlenecks.",
        "" if library.source.strict else NOT_OURS,
        bullets(f"{word}: {meaning}." for word, meaning in labels.LEVELS.values()),
        *(blocks(f"## {title}", bullets(map(_item, each))) for title, each in groups.items() if each),
    )
    files = {article.path: _copy(library, article) for article in library.articles} | {"llms.txt": index}
    return {path: f"{clean(text)}\n" for path, text in files.items()}

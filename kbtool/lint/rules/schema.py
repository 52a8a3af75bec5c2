"""A page has the keys that its type needs. (Keys of the wrong shape are reported as the page is read.)"""

from collections.abc import Iterator

from kbtool.compiled.source import Source
from kbtool.documents import Problem
from kbtool.errors import suggest
from kbtool.pages.folder import VOCABULARY_FILE
from kbtool.pages.schema import SECTIONS

REQUIRED = ("type", "title", "evidence_level")
REQUIRED_BY_TYPE = {
    "pitfall": ("bottlenecks",),
    "pattern": ("bottlenecks",),
    "api-definition": ("func_name", "header", "signature"),
}


def check(source: Source) -> Iterator[Problem]:
    for path in () if source.strict else source.root.glob("[vV][oO][cC][aA][bB]*"):
        if path.name.lower() in (VOCABULARY_FILE, "vocabulary.yml"):
            message = f"This file is not read, so the wiki is checked loosely. Name it {VOCABULARY_FILE}."
            yield Problem(path=str(path), line=1, rule="schema", message=message)
    for page in source.pages:
        document, kind = page.document, page.meta.type
        if not (source.strict and document.readable):
            continue
        if not document.lines:
            message = "The page has no frontmatter. Start it with `type`, `title` and `evidence_level` between `---`s."
            yield document.problem("schema", message)
            continue
        for key in REQUIRED + REQUIRED_BY_TYPE.get(kind or "", ()):
            if not document.data.get(key):
                yield document.problem("schema", f"'{key}' is missing. Add it to the frontmatter.", key)
        if kind and kind not in SECTIONS:
            yield document.problem("schema", f"Unknown type '{kind}'. {suggest(kind, SECTIONS)}", "type")

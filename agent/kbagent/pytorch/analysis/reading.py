"""The wiki's pages for a task's operations."""

from pydantic import BaseModel

from kbagent.pytorch.analysis.tracing import Trace
from kbtool.compiled.catalog import Catalog, Entry
from kbtool.search.filters import listing, select

OPERATORS = 3  # the most costly; the rest are seldom where the time goes
PITFALLS_PER_OPERATOR = 3
_LANGUAGES = {"triton", "pytorch"}
_IN_ANY_LANGUAGE = {"precision", "redundant-traffic"}  # Triton sees to warps, banks and barriers itself


class Page(BaseModel):
    id: str
    type: str
    title: str
    operator: str | None


def pages(traced: Trace, catalog: Catalog, arch: str, operator: str | None) -> list[Page]:
    """For each operator its skill, then its pitfalls: those in Triton's or PyTorch's terms, then its skill's own."""
    entries = listing(select(catalog, arch, None, None), catalog, None)
    words = [catalog.vocabulary.find("operators", word) or word for word in filter(None, [operator, *traced.operators])]
    found: dict[str, tuple[Entry, str | None]] = {}
    for word in list(dict.fromkeys(words))[:OPERATORS]:
        about = [each for each in entries if word in each.operators and each.id not in found]
        skills = [each for each in about if each.type == "skill" and word in (each.id, each.operators[0])]
        # Of the many skills that touch elementwise work, a PyTorch task needs the one on fusing it.
        skills.sort(key=lambda each: (each.id != word, each.id != "fusion", not _is_ours(each)))
        folders = tuple(each.file.rpartition("/")[0] + "/" for each in skills[:1])
        pitfalls = [
            each
            for each in about
            if each.type == "pitfall"
            and (_is_ours(each) or (each.file.startswith(folders) and _IN_ANY_LANGUAGE.intersection(each.bottlenecks)))
        ]
        # One that also names other languages is about something rarer, such as 8-bit floats.
        pitfalls.sort(
            key=lambda each: (len(each.languages) > 1 and not each.file.startswith(folders), not _is_ours(each))
        )
        found |= {each.id: (each, word) for each in (*skills[:1], *pitfalls[:PITFALLS_PER_OPERATOR])}
    general = (each for each in entries if each.type == "skill" and each.languages[:1] == ["triton"])
    found |= {each.id: (each, None) for each in general if each.id not in found and {*each.operators[:1]} <= {*words}}
    return [Page(id=each.id, type=each.type, title=each.title, operator=word) for each, word in found.values()]


def _is_ours(entry: Entry) -> bool:
    return bool(_LANGUAGES.intersection(entry.languages))

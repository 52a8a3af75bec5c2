"""A `spec` page cites what it rests on."""

from collections.abc import Iterator

from kbtool.compiled.source import Source
from kbtool.documents import Problem


def check(source: Source) -> Iterator[Problem]:
    for page in source.pages:
        cites = page.document.data.get("sources") or source.ids.intersection(page.cited_ids)
        if page.meta.evidence_level == "spec" and not cites:
            message = "The page is `spec` and cites no source that can be opened. Add `sources`, or make it `inferred`."
            yield page.document.problem("spec-without-source", message, "evidence_level")

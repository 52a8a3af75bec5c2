"""A page with a bundled page's id takes its place. An upgrade can bring that about, so it is never an error."""

from collections.abc import Iterator

from kbtool.compiled.source import Source
from kbtool.documents import Problem


def check(source: Source) -> Iterator[Problem]:
    for page in source.pages:
        if page.id in source.bundled and not page.meta.id:
            message = (
                f"This page hides the bundled page '{page.id}'. Give it another `id` to see both,"
                f" or write `id: {page.id}` to say that this is meant."
            )
            yield Problem(path=str(page.path), line=1, rule="hides-bundled", severity="warning", message=message)

"""`related` names pages, and `claims` names claims of probes."""

from collections.abc import Iterator

from kbtool.compiled.source import Source
from kbtool.documents import Problem
from kbtool.lint.hints import Hints


def check(source: Source) -> Iterator[Problem]:
    ids, hints = source.ids, Hints()
    claims = {f"{name}.{claim}" for name, each in source.store.probes.items() for claim in each.probe.spec.claims}
    for page in source.pages:
        for key, noun, known in (("related", "page", ids), ("claims", "claim", claims)):
            for at, name in enumerate(getattr(page.meta, key)):
                if name not in known and not (key == "claims" and name.partition(".")[0] in source.store.unreadable):
                    advice = hints.near(name, known if source.strict else (), "Correct or remove it.")
                    yield page.document.problem("broken-reference", f"There is no {noun} '{name}'. {advice}", key, at)

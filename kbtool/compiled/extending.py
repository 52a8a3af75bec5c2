"""A team's catalog joined with the bundled one. Wherever a name clashes, the team's wins."""

from dataclasses import replace

from kbtool.compiled.catalog import OPEN, Catalog, Entry
from kbtool.compiled.inputs import BUNDLED
from kbtool.pages.vocabulary import KINDS


def with_own_probes(text: str, hidden: set[str]) -> str:
    """A bundled page keeps the values of the bundled probes whose names the team has taken."""
    for name in hidden:
        text = text.replace(f"{OPEN}{name}.", f"{OPEN}{BUNDLED}{name}.")
    return text


def _repointed(entry: Entry, hidden: set[str]) -> Entry:
    def named(reference: str) -> str:
        return BUNDLED + reference if reference.partition(".")[0] in hidden else reference

    return replace(
        entry,
        sections=[[heading, with_own_probes(text, hidden)] for heading, text in entry.sections],
        claims=list(map(named, entry.claims)),
        pair_probe=named(entry.pair_probe) if entry.pair_probe else None,
    )


def reworded(bundled: Catalog, team: Catalog) -> Catalog:
    """The bundled catalog in the team's vocabulary, where a bundled word may be an alias."""
    for kind in KINDS:
        words = team.vocabulary.words[kind]
        for entry in bundled.entries:
            setattr(entry, kind, list(dict.fromkeys(words.get(word, word) for word in getattr(entry, kind))))
    return replace(bundled, vocabulary=team.vocabulary)


def joined(team: Catalog, bundled: Catalog, digest: str) -> Catalog:
    hidden, taken = team.runs.keys() & bundled.runs.keys(), {entry.id for entry in team.entries}
    kept = [entry for entry in reworded(bundled, team).entries if entry.id not in taken]
    runs = {BUNDLED + name if name in hidden else name: each for name, each in bundled.runs.items()}
    return Catalog(
        root=team.root,
        digest=digest,
        entries=[*team.entries, *(_repointed(entry, hidden) if hidden else entry for entry in kept)],
        vocabulary=team.vocabulary,
        runs=team.runs | runs,
        bundled_probes=frozenset(runs),
    )

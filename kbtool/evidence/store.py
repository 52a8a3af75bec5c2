"""The probes of a wiki, each with its records."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from kbtool.documents import Problem
from kbtool.errors import KbError
from kbtool.evidence.claims import Verdict, judge
from kbtool.evidence.record import Record, read_record
from kbtool.evidence.records_folder import probe_folders, user_results
from kbtool.spec.probe import Probe, read_probe


@dataclass
class Evidence:
    """A probe with its records: those of its present sources, and stale ones."""

    probe: Probe
    current: dict[Path, Record] = field(default_factory=dict)
    stale: dict[Path, Record] = field(default_factory=dict)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return [verdict for record in self.current.values() for verdict in judge(self.probe.spec, record)]

    def outcomes(self, claim: str) -> set[str]:
        """On the cards that the claim is about."""
        return {each.outcome for each in self.verdicts if each.claim == claim and each.about_this_card}


@dataclass
class Store:
    """The evidence of all probes in a folder, and the problems found in reading it."""

    probes: dict[str, Evidence] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    unreadable: set[str] = field(default_factory=set)
    """Probes whose spec is broken. Nothing can be said of references to them."""

    def holds(self, reference: str) -> bool:
        """Whether `probe.claim` holds on some current record."""
        probe, _, claim = reference.partition(".")
        return probe in self.probes and "holds" in self.probes[probe].outcomes(claim)


def read_evidence(probe: Probe, *, with_user_records: bool) -> tuple[Evidence, list[Problem]]:
    evidence, problems = Evidence(probe), []
    for folder in [probe.folder / "results"] + [user_results(probe.name)] * with_user_records:
        for path in sorted(folder.glob("[!.]*.json")):
            try:
                record = read_record(path)
            except KbError as error:
                problems.append(Problem(path=str(path), line=1, rule="broken-record", message=str(error)))
                continue
            if record.digest != probe.digest:
                evidence.stale[path] = record
                continue
            # The user's own run of a card replaces the one that came with the wiki.
            others = {at: each for at, each in evidence.current.items() if each.card.slug != record.card.slug}
            evidence.current = others | {path: record}
    return evidence, problems


def read_store(probes: Path, *, with_user_records: bool) -> Store:
    store = Store()
    for folder in probe_folders(probes):
        probe, problems = read_probe(folder)
        store.problems += problems
        if probe:
            store.probes[probe.name], problems = read_evidence(probe, with_user_records=with_user_records)
            store.problems += problems
        else:
            store.unreadable.add(folder.name)
    return store

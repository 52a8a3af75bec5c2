"""The diagnosis of an attempt, and the pages that the next round should read."""

from dataclasses import dataclass

from kbagent.trial import Attempt, Trial
from kbtool.compiled.catalog import Catalog, Entry
from kbtool.hardware.arch import card_model
from kbtool.metrics.counters import RAW
from kbtool.profiles.diagnosis import diagnose
from kbtool.profiles.model import Launch, Profile
from kbtool.profiles.report import KernelReport
from kbtool.search.filters import listing, select

SPEED_BOTTLENECKS = ("memory", "compute", "latency", "launch")
OTHER_PITFALLS = 4  # beyond the findings; more would only be cited by id


@dataclass(frozen=True)
class Advice:
    report: KernelReport | None
    card: str | None
    pages: list[Entry]
    """Best first: what explains the last errors, findings, the operator's skill, then the bottleneck's pitfalls."""
    more: list[Entry]
    """The further pitfalls of this architecture and bottleneck, for which a brief has no room."""


def _report(attempt: Attempt, catalog: Catalog) -> KernelReport | None:
    outcome = attempt.outcome
    if not (profiled := outcome.profiled):
        return None
    counters = dict(profiled.counters)
    # The task's needs are this launch's only where it takes nearly all of the time.
    if attempt.time_us and counters.get(RAW["duration_ns"], 0) >= 800 * attempt.time_us:
        known = {"needed_bytes": outcome.needed_bytes, "needed_flop": outcome.needed_flop, "copy_gbs": outcome.copy_gbs}
        counters |= {RAW[name]: value for name, value in known.items() if value}
    card = outcome.card.name if outcome.card else None
    launch = Launch(profiled.name, profiled.arch, card, counters=counters, lines=profiled.lines)
    return diagnose(Profile("ncu", [launch]), catalog)[0]


def advise(trial: Trial, catalog: Catalog) -> Advice:
    best, focus, vocabulary = trial.lead, trial.state.settings.focus, catalog.vocabulary
    report = _report(best, catalog)
    arch = (report.arch if report else None) or (
        best.outcome.card.arch if best.outcome.card else getattr(trial.task.spec, "arch", None)
    )
    operator = vocabulary.find("operators", trial.task.spec.operator or "".join(best.outcome.operators[:1]))
    languages, last = set(trial.backend().languages), trial.state.attempts[-1].outcome
    explaining = [catalog.by_id[each.page] for each in (*last.errors, *last.warnings) if each.page in catalog.by_id]

    def under(*parents: str) -> set[str]:
        return {word for parent in parents for word in vocabulary.with_children(parent)}

    bottleneck = focus or (report.bottleneck if report else None)
    wanted = under(bottleneck) if bottleneck else under(*SPEED_BOTTLENECKS)
    finer = report.sub_bottleneck if report else None
    found = [catalog.by_id[finding.id] for finding in (report.findings if report else [])]
    found.sort(key=lambda entry: bool(focus) and not wanted.intersection(entry.bottlenecks))

    def speaks(entry: Entry) -> bool:
        return bool(languages.intersection(entry.languages or ["cuda"]))

    usable = list(filter(speaks, listing(select(catalog, arch, None, None), catalog, None)))
    # A finding's cause holds in any language, but its code is of no use in another.
    foreign, found = [each for each in found if not speaks(each)], list(filter(speaks, found))
    skills = [
        each for each in usable if each.type == "skill" and (operator in each.operators or finer in each.bottlenecks)
    ]
    skills.sort(key=lambda each: (each.id != operator, each.operators[:1] != [operator], finer not in each.bottlenecks))
    # A pitfall with a detector that stayed silent on real counters is not this kernel's.
    ruled_out = bool(report and "ncu counters" in report.evidence)
    # After the operator's own skill, only those that are about the bottleneck.
    others = [
        each
        for each in skills[1:]
        if finer in each.bottlenecks or (not finer and wanted.intersection(each.bottlenecks))
        if (each.languages or ["cuda"])[0] in languages
    ]
    leads = [*found[:1], *skills[:1]]

    def is_linked(entry: Entry) -> bool:
        return any(entry.id in lead.related or f"{entry.id}.md" in lead.text for lead in leads)

    pitfalls = [
        each
        for each in usable
        if each.type == "pitfall"
        and not (each.detectors and ruled_out)
        and under(*SPEED_BOTTLENECKS).intersection(each.bottlenecks[:1])
        and (operator in each.operators or not each.operators or not operator)
        and (wanted.intersection(each.bottlenecks) or (is_linked(each) and not focus))
    ]
    pitfalls.sort(
        key=lambda each: (
            finer not in each.bottlenecks,
            not is_linked(each),
            operator not in each.operators,
            each.bottlenecks[0] not in wanted,
        )
    )
    pages = [*explaining[:2], *found[:1], *skills[:1], *found[1:], *pitfalls[:OTHER_PITFALLS], *others[:1], *foreign]
    card = card_model(best.outcome.card.name) if best.outcome.card else None
    return Advice(report, card or arch, list({each.id: each for each in pages}.values()), pitfalls[OTHER_PITFALLS:])

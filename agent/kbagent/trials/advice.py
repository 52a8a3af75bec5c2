"""The diagnosis of an attempt, and the pages that the next round should read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kbagent.outcome import CompileProblem
from kbagent.trials.folder import Attempt, Trial
from kbagent.trials.race_pages import latent_races, suspected_races
from kbtool.compiled.catalog import Catalog, Entry
from kbtool.compiled.recipes import fitting_recipes
from kbtool.hardware.arch import card_model
from kbtool.hardware.intel import intel_members
from kbtool.metrics.counters import RAW
from kbtool.metrics.reading import Metrics
from kbtool.profiles.diagnosis import diagnose
from kbtool.profiles.launch_metrics import metrics_of, work_counters
from kbtool.profiles.model import KernelRun, Profile
from kbtool.profiles.names import function_name
from kbtool.profiles.report import KernelReport
from kbtool.search.filters import listing, select

SPEED_BOTTLENECKS = ("memory", "compute", "latency", "launch")
UNCHECKED_PITFALLS = 4  # beyond the findings; more would only be cited by id
BUSY_PCT = 50  # with its stalls mended, a unit this busy is the one that binds
REWRITE_HEADROOM_PCT = 33
FAR_SPEEDUP = 2
_LIMIT_PAGES = {
    "work-for-tensor-cores": ("FP32 rate",),
    "instruction-pipes": ("instruction issue", "integer units", "FMA units", "special-function units"),
    "shared-memory-bandwidth": ("shared memory", "load and store units"),
}
"""By page id, the ceilings and units that it tells how to relieve."""


@dataclass(frozen=True)
class Advice:
    """What is known of the kernel that the next round will change."""

    report: KernelReport | None
    metrics: Metrics
    card: str | None
    language: str
    pages: list[Entry]
    """Those that apply, in reading order: on the last failures, the findings, the last warnings and techniques."""
    more: list[Entry]
    """Other pitfalls of this bottleneck. Nothing shows that they apply, but their remedies are cheap to try."""
    is_device_only: bool = False
    """Whether a candidate can hold no host code."""
    recipes: Sequence[Entry] = ()
    """Complete kernels for the task's operator and card."""


def _languages(trial: Trial, attempt: Attempt) -> set[str]:
    backend, profiled = trial.backend(), attempt.outcome.profiled
    if not profiled or profiled.is_library:
        return set(backend.languages)
    return set(backend.languages_of(trial.files(attempt.number), function_name(profiled.name)))


def _launch(attempt: Attempt, language: str) -> KernelRun | None:
    outcome, profiled = attempt.outcome, attempt.outcome.profiled
    if not profiled:
        return None
    kernel_ns = profiled.counters.get(RAW["duration_ns"], 0)
    needs = (outcome.needed_bytes, outcome.needed_flop)
    counters = profiled.counters | work_counters(kernel_ns, attempt.main_time_us, *needs)
    if outcome.copy_gbs:
        counters[RAW["copy_gbs"]] = outcome.copy_gbs
    return KernelRun(
        profiled.name,
        profiled.arch,
        outcome.card.name if outcome.card else None,
        counters=counters,
        lines=profiled.lines,
        language=None if profiled.is_library else language,
        hot_lines=profiled.hot_lines,
        hot_loop=profiled.hot_loop,
    )


def _report(launch: KernelRun, catalog: Catalog, *, is_library: bool) -> KernelReport:
    report = diagnose(Profile("ncu", [launch]), catalog)[0]
    if is_library:
        report.findings = []  # the submitter cannot change a library's kernel
    return report


def _explaining(problems: list[CompileProblem], catalog: Catalog) -> list[Entry]:
    return [catalog.by_id[each.page] for each in problems if each.page in catalog.by_id][:2]


def _named(ids: Sequence[str], pages: list[Entry]) -> list[Entry]:
    return [each for id in ids for each in pages if each.id == id]


def _on_failures(trial: Trial, latest: Sequence[Attempt], catalog: Catalog, in_scope: list[Entry]) -> list[Entry]:
    """The pages on these attempts' compile errors and rejections."""
    pages = _explaining([each for attempt in latest for each in attempt.outcome.errors], catalog)
    pages += [catalog.by_id[each.outcome.page] for each in latest if each.outcome.page in catalog.by_id][:2]
    races = [id for each in latest for id in suspected_races(each.outcome, trial.files(each.number))]
    return pages + _named(races[:2], in_scope)


def _for_vendor(pages: list[Entry], arch: str | None) -> list[Entry]:
    """Of the bundled pages, only Intel's on an Intel GPU, and only the others on any other or unknown one."""
    is_intel = bool(arch and intel_members(arch))
    return [each for each in pages if each.private or bool(each.other_architectures) == is_intel]


def _under(bottlenecks: tuple[str, ...], catalog: Catalog) -> set[str]:
    return {word for parent in bottlenecks for word in catalog.vocabulary.with_children(parent)}


def _unchecked_pitfalls(
    usable: list[Entry], report: KernelReport | None, wanted: set[str], operator: str | None, catalog: Catalog
) -> list[Entry]:
    """The speed pitfalls of these bottlenecks, without those whose detector stayed silent on real counters."""
    has_counters = bool(report and "ncu counters" in report.evidence)
    finer = report.sub_bottleneck if report else None
    speed = _under(SPEED_BOTTLENECKS, catalog)
    pitfalls = [
        each
        for each in usable
        if each.type == "pitfall"
        and not (each.detectors and has_counters)
        and speed.intersection(each.bottlenecks[:1])
        and wanted.intersection(each.bottlenecks)
        and (operator in each.operators or not each.operators or not operator)
    ]
    return sorted(pitfalls, key=lambda each: (finer not in each.bottlenecks, operator not in each.operators))


def _on_limits(report: KernelReport, pages: list[Entry]) -> list[Entry]:
    """How to get past the nearest ceiling and the unit that binds. A kernel with no fault has no other way."""
    limits = [report.ceiling, report.unit if (report.unit_pct or 0) >= BUSY_PCT else None]
    wanted = [id for id, named in _LIMIT_PAGES.items() if any(limit in named for limit in limits)]
    if (report.headroom_pct or 0) >= REWRITE_HEADROOM_PCT:
        wanted.insert(0, "planning-a-rewrite")
    return _named(wanted, pages)


def _on_operator(base: Attempt, report: KernelReport | None, usable: list[Entry], operator: str | None) -> list[Entry]:
    """The operator's own page. It starts from a naive kernel, so one that has come far has no use for it."""
    if (report and report.limit) or (base.speedup or 1) >= FAR_SPEEDUP:
        return []
    skills = [each for each in usable if each.type == "skill" and each.operators[:1] == [operator] and not each.recipe]
    return sorted(skills, key=lambda each: each.id != operator)[:1]


def advise(trial: Trial, catalog: Catalog, latest: Sequence[Attempt] = (), base: Attempt | None = None) -> Advice:
    """For a change to `base`, by default the leading attempt. The errors and warnings of `latest` get their pages."""
    base = base or trial.lead
    outcome, focus = base.outcome, trial.state.settings.focus
    languages = _languages(trial, base)
    language = "triton" if "triton" in languages else "cuda"
    launch = _launch(base, language)
    is_library = bool(outcome.profiled and outcome.profiled.is_library)
    report = _report(launch, catalog, is_library=is_library) if launch else None
    arch = report.arch if report else None
    arch = arch or (outcome.card.arch if outcome.card else getattr(trial.task.spec, "arch", None))
    operator = catalog.vocabulary.find("operators", trial.task.spec.operator or "".join(outcome.operators[:1]))
    in_scope = listing(select(catalog, arch, None, None), catalog, None)
    usable = [each for each in in_scope if languages.intersection(each.languages or ["cuda"])]
    usable = _for_vendor(usable, arch)

    bottleneck = focus or (report.bottleneck if report else None)
    wanted = _under((bottleneck,) if bottleneck else SPEED_BOTTLENECKS, catalog)
    found = [catalog.by_id[finding.id] for finding in (report.findings if report else [])]
    if focus:
        found.sort(key=lambda entry: not wanted.intersection(entry.bottlenecks))
    on_limits = _on_limits(report, in_scope) if report and not is_library else []
    techniques = on_limits + _on_operator(base, report, usable, operator)
    more = _unchecked_pitfalls(usable, report, wanted, operator, catalog)
    # A team's own pages are about its own kernels, so their bottleneck and operator are reason enough to send them.
    asked_for = [each for each in more if focus or each.private][:UNCHECKED_PITFALLS]

    on_errors = _on_failures(trial, latest, catalog, in_scope)
    hazards = _named(latent_races(trial.files(base.number), [each.id for each in found]), in_scope)
    on_warnings = _explaining([each for attempt in latest for each in attempt.outcome.warnings], catalog)
    pages = [*on_errors, *found, *on_warnings, *asked_for, *hazards, *techniques]
    card = card_model(outcome.card.name) if outcome.card else None
    distinct = list({each.id: each for each in _for_vendor(pages, arch)}.values())
    math = trial.math(base)
    on_card = _for_vendor([each for each in in_scope if arch or not each.scope], arch)
    is_python = Path(trial.task.spec.editable()[0]).suffix.lower() == ".py"
    recipes = fitting_recipes(on_card, operator, math, ".py" if is_python else ".cu", trial.task.spec.title)
    metrics = metrics_of(launch) if launch else Metrics({})
    return Advice(report, metrics, card or arch, language, distinct, more, trial.task.spec.kind == "kernel", recipes)

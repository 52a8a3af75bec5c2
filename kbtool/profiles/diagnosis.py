"""A profile and a wiki in, a report for each launch out."""

from dataclasses import replace
from functools import cache

from kbtool import expressions
from kbtool.compiled.catalog import Catalog, Entry, Hit, Run, nearest_first
from kbtool.hardware.arch import arch_name, card_model
from kbtool.hardware.intel import intel_members
from kbtool.metrics.counters import RAW
from kbtool.metrics.nvprof_counters import NVPROF_COUNTERS
from kbtool.metrics.reading import DERIVED, Metrics
from kbtool.metrics.xe_counters import XE_MEANINGS
from kbtool.profiles.bottleneck import AT_LIMIT_PCT, classify, leading_stalls, nearest_ceiling, stalled_on, unit_loads
from kbtool.profiles.card_ceilings import PLAUSIBLE_PCT, chip_notes, known_ceilings, work_notes
from kbtool.profiles.detectors import Firing, held_back, rank
from kbtool.profiles.intel_report import intel_architecture, intel_language, intel_report
from kbtool.profiles.language import infer_language
from kbtool.profiles.launch_metrics import metrics_of, numbered
from kbtool.profiles.model import AMD, KernelRun, Profile, total_ns
from kbtool.profiles.names import is_collective, is_library_kernel
from kbtool.profiles.next_command import collect_command, collectable, missing_note
from kbtool.profiles.report import Finding, KernelReport, Verdict
from kbtool.profiles.sanitizer_report import sanitizer_report
from kbtool.wording import number

_REPORTED = (
    *("duration_us", "compute_pct", "memory_pct", "dram_pct", "achieved_occupancy_pct", "theoretical_occupancy_pct"),
    *("registers", "of_copy_pct", "of_math_pct"),
    *("stack_frame_bytes", "spill_store_bytes", "spill_load_bytes", "triton_warps", "triton_stages"),
    *NVPROF_COUNTERS,
)
_EVIDENCE = {
    "ncu counters": "known(load_sectors, instructions, long_scoreboard_cycles, compute_pct, special_pct)",
    "ncu summary": "has_counters or known(first(achieved_occupancy_pct, dram_pct)) and not known(nvprof_metrics)",
    "nvprof metrics": "known(nvprof_metrics)",
    "opcode counts": "known(op_MUFU)",
    "compiler report": "known(spill_store_bytes)",
    "resource usage": "known(resources_read)",
    "SASS": "known(sass_spill_bytes)",
    "PTX": "known(ptx_instructions)",
    "TTGIR": "known(triton_warps) and not known(triton_binary_only)",
    "Triton source": "known(source_lines)",
    "launch shape": "known(block_threads)",
    "time against measured ceilings": "known(first(of_copy_pct, of_math_pct))",
    "time": "known(duration_ns) and not has_counters and not known(first(of_copy_pct, of_math_pct))",
}
_CEILING_IN_DOUBT = f"of_copy_pct > {PLAUSIBLE_PCT} or of_math_pct > {PLAUSIBLE_PCT} or half_rate_is_a_guess"
_HAS_RAW_COUNTERS = "has_counters and known(first(load_sectors, global_loads), first(special_pct, fma_pct))"
"""Of a summary, nearly every detector lacks something, and the verdict already says so."""


def _next_command(launch: KernelRun, architecture: int | None, missing: set[str]) -> str | None:
    """Nothing for a collective, which would wait for ever if it were replayed alone."""
    if is_collective(launch.name):
        return None
    return launch.next_command or collect_command(launch.name, architecture, missing)


def _can_be_judged(launch: KernelRun, metrics: Metrics) -> bool:
    """A trace gives only a launch's shape, which is no fault in a library's kernel: it may be tuned to be so."""
    is_only_timed = metrics.holds(
        "known(duration_ns) and not has_counters and not known(first(achieved_occupancy_pct, nvprof_metrics))"
    )
    return launch.arch != AMD and not (is_only_timed and (launch.is_operator or is_library_kernel(launch.name)))


def _reading(name: str, value: float) -> str:
    meaning = DERIVED[name].meaning if name in DERIVED else XE_MEANINGS.get(name)
    return f"{name} = {number(round(value, 3))}" + (f" ({meaning})" if meaning else "")


def _reported(launch: KernelRun, metrics: Metrics) -> dict[str, float]:
    """As the file has them, where `chips.py` has adjusted one."""
    values = {name: launch.counters.get(RAW.get(name, name), metrics[name]) for name in _REPORTED}
    return {name: value for name, value in values.items() if value is not None}


class _Diagnoser:
    def __init__(self, catalog: Catalog, asked: str | None, notes: list[str]) -> None:
        self._catalog, self._asked, self._notes = catalog, asked, list(notes)
        self._arch = arch_name(asked) if asked else None
        self._entries = [entry for entry in catalog.by_id.values() if entry.detectors]
        if not self._entries:
            self._notes.append("This wiki has no detectors, so no cause can be named. Try --wiki bundled.")
        self._page = cache(self._fill_page)
        self._ceilings = cache(lambda card, sm_count: known_ceilings(catalog, card, sm_count))
        self._by_resources: dict[object, KernelReport] = {}

    def _fill_page(self, id: str, card: str | None, language: str | None) -> tuple[Hit, str]:
        entry = self._catalog.by_id[id]
        return self._catalog.hit(entry, 0, card), self._catalog.fill(entry.fix(language), card, footnote=False)

    def _finding(self, firing: Firing, launch: KernelRun, metrics: Metrics, card: str | None) -> Finding:
        entry, detectors = firing.entry, [each.detector for each in firing.lineage()]
        hit, fix = self._page(entry.id, card, launch.language)
        texts = [text for each in detectors for text in (each["when"], each["share"]) if text]
        readings = {name: metrics[name] for text in texts for name in expressions.names(text)}
        measured_on = _gain_card(entry, self._catalog.runs.get(entry.pair_probe or "", []), card)
        counters = [RAW.get(name, name) for each in detectors for name in each["line_of"]]
        return Finding(
            **vars(hit) | {"score": round(min(firing.share, metrics["headroom"]), 2)},
            because=[_reading(name, value) for name, value in readings.items() if type(value) in (int, float)],
            certainty="proved" if all(each["proves"] for each in detectors) else "likely",
            source_line=next((launch.lines[name] for name in counters if name in launch.lines), None),
            fix=fix,
            gain=round(entry.gains[measured_on], 2) if measured_on else None,
            gain_card=measured_on,
            refines=list(dict.fromkeys(each.entry.id for each in firing.lineage() if each.entry is not entry)),
        )

    def report_on_intel(self, launch: KernelRun, asked: str | None) -> KernelReport:
        arch = intel_architecture(launch, asked)
        launch = replace(launch, arch=arch, language=intel_language(launch))
        metrics = metrics_of(launch)
        firings = rank((entry for entry in self._entries if entry.applies_to_other_vendor(arch)), metrics)
        findings = [self._finding(each, launch, metrics, None) for each in firings]
        return intel_report(launch, metrics, findings, self._catalog, self._notes)

    def report_on_resources(self, launch: KernelRun) -> KernelReport:
        """A build log may list very many kernels, most of which differ only in name. Those are judged once."""
        resources = repr(replace(launch, name="", symbol=None, language=launch.language or infer_language(launch)))
        if resources not in self._by_resources:
            self._by_resources[resources] = self.report(launch)
        alike = self._by_resources[resources]
        command = _next_command(launch, numbered(alike.arch), set())
        return alike.model_copy(update={"name": launch.name, "next_command": command})

    def report(self, launch: KernelRun) -> KernelReport:
        if launch.errors is not None:
            return sanitizer_report(launch, self._catalog, self._notes)
        arch = launch.arch or self._arch
        asked = self._asked if arch == self._arch else None  # the file is believed over a card that cannot be its own
        card = next((name for name in (launch.card, asked) if name and card_model(name)), None)
        ceilings = self._ceilings(launch.card or card, launch.counters.get(RAW["sm_count"]))
        counters = ceilings.added_to(launch.counters)
        launch = replace(launch, counters=counters, card=card, language=launch.language or infer_language(launch))
        metrics = metrics_of(launch, arch)
        architecture = numbered(arch)
        entries = [entry for entry in self._entries if entry.applies_to(architecture)]
        entries = entries if _can_be_judged(launch, metrics) else []
        firings = rank(entries, metrics)
        open_pages = held_back(entries, firings, metrics) if metrics.holds(_HAS_RAW_COUNTERS) else {}
        missing = {name for names in open_pages.values() for name in names}
        findings = [self._finding(each, launch, metrics, card or (arch if architecture else None)) for each in firings]
        evidence = [name for name, condition in _EVIDENCE.items() if metrics.holds(condition)]
        if is_full := "ncu counters" in evidence:
            evidence.remove("ncu summary")
        ceiling = None if metrics.holds(_CEILING_IN_DOUBT) else nearest_ceiling(metrics, has_findings=bool(findings))
        limit = ceiling if ceiling and ceiling.headroom_pct < AT_LIMIT_PCT and not findings else None
        units = unit_loads(metrics)
        unit, unit_pct = next(iter(units.items()), (None, None))
        if is_full and metrics["dram_pct"] is None:
            missing.add("dram_pct")  # without it, a kernel at DRAM's limit cannot be told from a slow one
        is_checked = is_full and bool(self._entries) and not missing
        verdict: Verdict = "no-known-fault" if is_checked else "not-enough-evidence"
        can_learn_more = not limit and (not is_full or collectable(missing, architecture))
        notes = [*self._notes, *work_notes(metrics, ceilings), *chip_notes(metrics)]
        notes += [missing_note(len(open_pages), missing, architecture)] if open_pages else []
        finer = next(iter(findings[0].bottlenecks), None) if findings else None
        coarse = limit.bottleneck if limit else classify(metrics)
        if not findings and coarse == "latency":
            finer = stalled_on(metrics)
        return KernelReport(
            name=launch.name,
            arch=arch,
            bottleneck=self._catalog.vocabulary.parents.get(finer, finer) if finer else coarse,
            sub_bottleneck=finer if finer in self._catalog.vocabulary.parents else None,
            verdict="findings" if findings else "at-limit" if limit else verdict,
            limit=limit.name if limit else None,
            findings=findings,
            metrics=_reported(launch, metrics),
            evidence=evidence,
            next_command=_next_command(launch, architecture, missing) if can_learn_more else None,
            grid=launch.grid,
            block=launch.block,
            launches=launch.count,
            notes=notes,
            language=launch.language,
            operators=launch.main_operators,
            is_operator=launch.is_operator,
            unit=unit,
            unit_pct=unit_pct,
            units=units,
            ceiling=ceiling.name if ceiling else None,
            headroom_pct=round(max(0, ceiling.headroom_pct), 1) if ceiling else None,
            stalls=leading_stalls(metrics),
            hot_lines=launch.hot_lines,
            hot_loop=launch.hot_loop,
            remarks=launch.remarks,
            unchecked=[id for id in open_pages if not any(each.stands_for(id) for each in firings)],
        )


def _gain_card(entry: Entry, runs: list[Run], card: str | None) -> str | None:
    return next((run.card for run in nearest_first(runs, card) if run.card in entry.gains), None)


def diagnose(profile: Profile, catalog: Catalog, arch: str | None = None) -> list[KernelReport]:
    """`arch` names the card or architecture where the file does not."""
    if any(intel_members(launch.arch or "") for launch in profile.launches):
        diagnoser = _Diagnoser(catalog, None, profile.notes)
        return [diagnoser.report_on_intel(launch, arch) for launch in profile.launches]
    diagnoser = _Diagnoser(catalog, arch, profile.notes)
    if profile.evidence == "ptxas" and not any(map(total_ns, profile.launches)):
        return [diagnoser.report_on_resources(launch) for launch in profile.launches]
    return [diagnoser.report(launch) for launch in profile.launches]

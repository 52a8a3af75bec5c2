"""Several probes, one after another, each ending in a result whether it ran or not."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from kbtool.errors import KbError, suggest
from kbtool.evidence.claims import Verdict, judge
from kbtool.evidence.record import Record, write_record
from kbtool.evidence.records_folder import probe_folders, results_folder
from kbtool.evidence.store import read_evidence
from kbtool.evidence.values import shown_values
from kbtool.gpu.turns import gpu_turn
from kbtool.hardware.arch import arch_number
from kbtool.probing.counters import add_counters
from kbtool.probing.rehearsal import compile_and_check
from kbtool.probing.worker import Worker
from kbtool.spec.probe import Probe, read_probe
from kbtool.toolchain.finding import TRITON_ADVICE, find_triton, require_bindings


class Result(BaseModel):
    probe: str
    status: Literal["measured", "stored", "compiled", "skipped", "failed"]
    message: str = ""
    path: str | None = None
    values: dict[str, str] = {}
    claims: list[Verdict] = []
    record: Record | None = None


def choose(probes: Path, names: Sequence[str]) -> list[Path]:
    """The named probes' folders, or all of them."""
    folders = {folder.name: folder for folder in probe_folders(probes)}
    if not folders:
        raise KbError(f"There are no probes in {probes}. Pass --wiki bundled for those that came with kbtool.")
    if unknown := [name for name in names if name not in folders]:
        raise KbError(f"There is no probe '{unknown[0]}'. {suggest(unknown[0], folders)} `--list` shows them all.")
    return [folders[name] for name in dict.fromkeys(names or folders)]


def open_probe(folder: Path) -> Probe:
    probe, problems = read_probe(folder)
    if problems or not probe:
        raise KbError("\n".join(f"{each.path}:{each.line}: {each.message}" for each in problems))
    return probe


def _result(probe: Probe, record: Record, path: Path, status: Literal["measured", "stored"]) -> Result:
    values, claims = shown_values(probe.spec, record), judge(probe.spec, record)
    return Result(probe=probe.name, status=status, path=str(path), values=values, claims=claims, record=record)


def stored(folders: Sequence[Path]) -> Iterator[tuple[Probe | None, Result]]:
    for probe in map(open_probe, folders):
        records = read_evidence(probe, with_user_records=True)[0].current
        yield from ((probe, _result(probe, record, path, "stored")) for path, record in records.items())
        if not records:
            yield probe, Result(probe=probe.name, status="skipped", message="it has no current record")


def require_triton(folders: Sequence[Path]) -> None:
    """A probe that was asked for by name is not passed over."""
    for folder in () if find_triton() else folders:
        if (probe := read_probe(folder)[0]) and probe.spec.uses_triton:
            raise KbError(f"{probe.name} needs Triton, which is not installed. {TRITON_ADVICE}")


def _skipped_for_triton(probe: Probe) -> Result | None:
    if probe.spec.uses_triton and not find_triton():
        return Result(probe=probe.name, status="skipped", message=f"it needs Triton. {TRITON_ADVICE}")
    return None


def compiled(folders: Sequence[Path]) -> Iterator[tuple[Probe | None, Result]]:
    require_bindings()
    for folder in folders:
        try:
            probe = open_probe(folder)
            if not (skipped := _skipped_for_triton(probe)):
                compile_and_check(probe, run_python=True)
            yield probe, skipped or Result(probe=probe.name, status="compiled", message="every launch fits its kernel")
        except KbError as error:
            yield None, Result(probe=folder.name, status="failed", message=str(error))


def _measure(
    worker: Worker, probe: Probe, report: Callable[[str], None], *, only_stale: bool, counters: bool
) -> Result:
    if not probe.spec.experiments_for(arch_number(worker.card.arch)):
        return Result(probe=probe.name, status="skipped", message=f"it does not run on {worker.card.arch}")
    current = read_evidence(probe, with_user_records=True)[0].current.values() if only_stale else ()
    if any(record.card.slug == worker.card.slug for record in current):
        return Result(probe=probe.name, status="skipped", message="its record is current")
    if skipped := _skipped_for_triton(probe):
        return skipped
    record, note = worker.run(probe, report), ""
    if counters and any(each.profile for one in probe.spec.experiments.values() for each in one.variants.values()):
        report("counters")
        try:
            add_counters(probe, record)
        except KbError as error:
            note = f"No counters were stored. {error}"
    result = _result(probe, record, write_record(record, results_folder(probe.folder)), "measured")
    result.message = note
    return result


def measured(
    folders: Sequence[Path], report: Callable[[str], None], *, only_stale: bool, counters: bool
) -> Iterator[tuple[Probe | None, Result]]:
    with gpu_turn(report), Worker() as worker:
        for at, folder in enumerate(folders, 1):

            def step(name: str, label: str = f"[{at}/{len(folders)}] {folder.name}") -> None:
                report(f"{label}: {name}")

            try:
                probe = open_probe(folder)
                yield probe, _measure(worker, probe, step, only_stale=only_stale, counters=counters)
            except KbError as error:
                yield None, Result(probe=folder.name, status="failed", message=str(error))

"""Nsight Compute's counters for the rows marked `profile`. Run as a module, this is the process that ncu profiles."""

import io
import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from kbtool.errors import KbError
from kbtool.evidence.record import Record
from kbtool.gpu.orphans import end_with
from kbtool.metrics.counters import COLLECTED, is_used
from kbtool.profiles.model import KernelRun as Launch
from kbtool.profiles.readers import read_profile
from kbtool.profiles.readers.ncu_binary import add_source_page
from kbtool.spec.probe import Probe, read_probe
from kbtool.toolchain.finding import find_tool

NCU_SECONDS = 240  # replay takes a second or two a kernel
REPORT_FILE = "profile.ncu-rep"


def _find_ncu() -> str:
    if not (ncu := find_tool("ncu")):
        raise KbError("ncu was not found. Install Nsight Compute to read counters.")
    return ncu


def ncu_command(selection: list[str], report: Path) -> list[str]:
    """It prints the counters, and leaves the readings at each instruction in `report` for `add_listings`."""
    options = "--clock-control none"  # its default would lock the card's clocks
    options += " --profile-from-start off --page raw --csv --print-units base"
    return [_find_ncu(), *options.split(), "--export", str(report), "--force-overwrite", *selection]


def add_listings(launches: list[Launch], report: Path, skipped: int = 0) -> None:
    """Gives these launches of a report their opcode counts, hot lines and hot loop."""
    add_source_page(launches, _find_ncu(), report, lambda stream, keep: read_profile(stream, keep=keep), skipped)


def profile(command: list[str], selection: list[str]) -> list[Launch]:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, REPORT_FILE)
        try:
            done = subprocess.run(
                [*ncu_command(selection, report), *command], capture_output=True, timeout=NCU_SECONDS, check=False
            )
        except subprocess.TimeoutExpired as error:
            raise KbError(f"ncu did not finish in {NCU_SECONDS} s. Profile fewer or shorter kernels.") from error
        launches = read_profile(io.BytesIO(done.stdout + done.stderr), keep=is_used).launches
        add_listings(launches, report)
    return launches


def ncu_version() -> str | None:
    if not (ncu := find_tool("ncu")):
        return None
    said = subprocess.run([ncu, "--version"], capture_output=True, text=True, check=False).stdout
    return f"Nsight Compute {match[1]}" if (match := re.search(r"Version (\d+\.\d+)", said)) else "Nsight Compute"


def _child() -> list[str]:
    # -P keeps files of the current folder, such as a yaml.py, from being run in place of modules.
    return [sys.executable, "-P", "-m", __name__, str(os.getpid())]


def add_counters(probe: Probe, record: Record) -> None:
    variants = {
        (name, each): spec for name, one in probe.spec.experiments.items() for each, spec in one.variants.items()
    }
    rows = [row for row in record.rows if (spec := variants.get((row.experiment, row.variant))) and spec.profile]
    if not rows:
        return
    command = [*_child(), str(probe.folder)]
    try:
        launches = profile(command, [*COLLECTED])
    except KbError as error:
        if "permission" in str(error).lower():
            raise
        launches = profile(command, ["--set", "full"])  # slower, but valid on every architecture and version
    if len(launches) != len(rows):
        raise KbError(f"ncu profiled {len(launches)} of {len(rows)} launches. Run `kbtool doctor`.")
    record.profiler = ncu_version()
    for row, launch in zip(rows, launches, strict=True):
        counters = launch.counters | {f"opcode__{name}": count for name, count in launch.opcodes.items()}
        row.counters = {name: float(f"{value:.7g}") for name, value in sorted(counters.items())}


def can_read_counters() -> None:
    """Raises with the reason if ncu cannot profile one small launch here."""
    profile(_child(), ["--metrics", "smsp__inst_executed.sum"])


def _launch_marked(folder: Path | None) -> None:
    from kbtool.gpu.device import Gpu
    from kbtool.gpu.harness import Harness
    from kbtool.gpu.launch import show_profiler
    from kbtool.gpu.measure import run_for_profiler
    from kbtool.probing.run import prepare

    with ExitStack() as owner:
        harness = Harness(Gpu(), owner)
        if not (folder and (probe := read_probe(folder)[0])):
            show_profiler(harness.flush)
            return
        plans, builds = prepare(probe, harness)
        for each in plans.values():
            if any(case.spec.profile for case in each.cases):
                run_for_profiler(harness, each, builds)


if __name__ == "__main__":
    end_with(int(sys.argv[1]))
    _launch_marked(Path(sys.argv[2]) if sys.argv[2:] else None)

"""Nsight Compute's counters for the rows marked `profile`."""

import re
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from kbtool.errors import KbError
from kbtool.evidence.record import Record
from kbtool.execution.children import Children
from kbtool.execution.scope import wait_until
from kbtool.hardware.arch import arch_number
from kbtool.metrics.chips import is_used
from kbtool.probing.child import probe_children
from kbtool.probing.counter_selection import FULL_SET, counter_selection
from kbtool.profiles.model import KernelRun
from kbtool.profiles.readers import read_profile
from kbtool.profiles.readers.ncu_binary import add_source_page
from kbtool.spec.probe import Probe
from kbtool.toolchain.finding import find_tool

NCU_SECONDS = 240  # replay takes a second or two a kernel
REPORT_FILE = "profile.ncu-rep"


def _find_ncu() -> str:
    if not (ncu := find_tool("ncu")):
        raise KbError("ncu was not found. Install Nsight Compute to read counters.")
    return ncu


def selection_for(arch: int | None) -> list[str]:
    """The options with which the installed ncu collects diagnosis's counters on this architecture."""
    return counter_selection(_find_ncu(), arch)


def ncu_command(selection: list[str], report: Path) -> list[str]:
    """It prints the counters, and leaves the readings at each instruction in `report` for `add_listings`."""
    options = "--clock-control none"  # its default would lock the card's clocks
    options += " --profile-from-start off --page raw --csv --print-units base"
    return [_find_ncu(), *options.split(), "--export", str(report), "--force-overwrite", *selection]


def add_listings(launches: list[KernelRun], report: Path, skipped: int = 0) -> None:
    """Gives these launches of a report their opcode counts, hot lines and hot loop."""
    add_source_page(launches, _find_ncu(), report, skipped)


def details_page(report: Path, skipped: int) -> str:
    """What ncu prints for one launch of a report, with its advice. Empty if it cannot."""
    launch = ["--launch-skip", str(skipped), "--launch-count", "1"]
    command = [_find_ncu(), "--import", str(report), "--page", "details", *launch]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    return done.stdout.strip() if done.returncode == 0 else ""


def profile(children: Children, selection: list[str]) -> list[KernelRun]:
    """The launches that a child marks for the profiler."""
    report = children.folder / REPORT_FILE
    child = children.start("profile", ncu_command(selection, report))
    if not wait_until(child.is_over, NCU_SECONDS):
        raise KbError(f"ncu did not finish in {NCU_SECONDS} s. Profile fewer or shorter kernels.")
    launches = read_profile(child.path("log"), keep=is_used).launches
    add_listings(launches, report)
    return launches


def _profile_probe(folder: Path | None, selection: list[str], environment: Mapping[str, str] = {}) -> list[KernelRun]:
    with ExitStack() as stack:
        return profile(probe_children(folder, stack, environment), selection)


def ncu_version() -> str | None:
    if not (ncu := find_tool("ncu")):
        return None
    said = subprocess.run([ncu, "--version"], capture_output=True, text=True, check=False).stdout
    return f"Nsight Compute {match[1]}" if (match := re.search(r"Version (\d+\.\d+)", said)) else "Nsight Compute"


def add_counters(probe: Probe, record: Record, environment: Mapping[str, str]) -> None:
    variants = {
        (name, each): spec for name, one in probe.spec.experiments.items() for each, spec in one.variants.items()
    }
    rows = [row for row in record.rows if (spec := variants.get((row.experiment, row.variant))) and spec.profile]
    if not rows:
        return
    try:
        launches = _profile_probe(probe.folder, selection_for(arch_number(record.card.arch)), environment)
    except KbError:
        launches = _profile_probe(probe.folder, FULL_SET, environment)
    if len(launches) != len(rows):
        raise KbError(f"ncu profiled {len(launches)} of {len(rows)} launches. Run `kbtool doctor`.")
    record.profiler = ncu_version()
    for row, launch in zip(rows, launches, strict=True):
        counters = launch.counters | {f"opcode__{name}": count for name, count in launch.opcodes.items()}
        row.counters = {name: float(f"{value:.7g}") for name, value in sorted(counters.items())}


def can_read_counters() -> None:
    """Raises with the reason if ncu cannot profile one small launch here."""
    _profile_probe(None, ["--metrics", "smsp__inst_executed.sum"])

"""Fills in what a launch's other readings say exactly, so that every form and version gives the same names."""

import math

from kbtool.profiles.model import KernelRun
from kbtool.profiles.readers.labels import ACTIVE, DURATION, ELAPSED

SCHEDULERS_PER_SM = 4  # since Volta; each issues at most one instruction a cycle

# The name to fill, and the one that says the same.
_TWINS = (
    (DURATION, "gpu__time_duration.avg"),
    (f"gpu__dram_throughput{ELAPSED}", f"dram__throughput{ELAPSED}"),
    ("launch__sm_count", "device__attribute_multiprocessor_count"),
    ("device__attribute_multiprocessor_count", "launch__sm_count"),
    ("smsp__inst_executed.sum", "inst_executed"),
    ("smsp__inst_executed.sum", "sm__inst_executed.sum"),
    ("sass__inst_executed_register_spilling", "derived__local_spilling_requests"),
)
_EXCESSES = ("memory_l2_theoretical_sectors_global", "memory_l1_wavefronts_shared")
_CAPABILITY = ("device__attribute_compute_capability_major", "device__attribute_compute_capability_minor")
_SHAPES = {shape: [f"launch__{shape}_dim_{axis}" for axis in "xyz"] for shape in ("grid", "block")}
_IPC = ("sm__inst_executed.avg.per_cycle_active", "sm__inst_executed.avg.per_cycle_elapsed")
_CYCLES = ("sm__cycles_active.avg", "gpc__cycles_elapsed.max")
_BUSY = ("sm__inst_issued", "sm__instruction_throughput")

NEEDED = frozenset(
    [source for _, source in _TWINS]
    + [name for total in _EXCESSES for name in (total, f"{total}_ideal", f"derived__{total}_excessive")]
    + [*_CAPABILITY, *_SHAPES["grid"], *_SHAPES["block"], *_IPC, *_CYCLES]
    + [name + suffix for name in _BUSY for suffix in (ELAPSED, ACTIVE)]
)
"""Read even where the caller does not keep them."""


def complete(launch: KernelRun, from_rules: dict[str, float]) -> None:
    counters = launch.counters
    for name, value in from_rules.items():  # a sentence rounds more than a table does
        counters.setdefault(name, value)
    for name, source in _TWINS:
        if source in counters:
            counters.setdefault(name, counters[source])
    for total in _EXCESSES:
        ideal, excess = f"{total}_ideal", f"derived__{total}_excessive"
        for name, other in ((ideal, excess), (excess, ideal)):
            if total in counters and other in counters:
                counters.setdefault(name, max(0.0, counters[total] - counters[other]))
    if launch.arch is None and all(name in counters for name in _CAPABILITY):
        launch.arch = "sm" + "".join(f"{counters[name]:.0f}" for name in _CAPABILITY)
    launch.grid = _shape(counters, "grid", launch.grid)
    launch.block = _shape(counters, "block", launch.block)
    _name_busy_base(counters)
    _pipes_over_active_cycles(counters, from_rules)


def _shape(counters: dict[str, float], kind: str, known: tuple[int, int, int] | None) -> tuple[int, int, int] | None:
    if known is None and all(1 <= counters.get(name, 0) < math.inf for name in _SHAPES[kind]):
        x, y, z = (round(counters[name]) for name in _SHAPES[kind])
        known = x, y, z
    if known:
        counters.setdefault(f"launch__{kind}_size", float(math.prod(known)))
    return known


def _pipes_over_active_cycles(counters: dict[str, float], from_rules: dict[str, float]) -> None:
    """Newer rules give the busiest pipeline's share of elapsed cycles, older ones of active cycles."""
    active, elapsed = (counters.get(name) for name in _CYCLES)
    for name in from_rules:
        if active and elapsed and name.endswith(ELAPSED):
            counters.setdefault(name.removesuffix(ELAPSED) + ACTIVE, min(100.0, counters[name] * elapsed / active))


def _name_busy_base(counters: dict[str, float]) -> None:
    """`Issue Slots Busy` and `SM Busy` were shares of active cycles until 2025, under the same labels."""
    issued = _BUSY[0]
    if issued + ACTIVE in counters or any(name not in counters for name in (issued + ELAPSED, *_IPC)):
        return
    of_active, of_elapsed = (100 * counters[name] / SCHEDULERS_PER_SM for name in _IPC)
    if abs(counters[issued + ELAPSED] - of_active) < abs(counters[issued + ELAPSED] - of_elapsed):
        for name in _BUSY:
            if name + ELAPSED in counters and of_active:
                counters[name + ACTIVE] = counters[name + ELAPSED]
                counters[name + ELAPSED] *= of_elapsed / of_active

"""What bounds a launch, from its metrics alone: the busiest unit, the nearest ceiling, and what warps wait for."""

from dataclasses import dataclass

from kbtool import expressions
from kbtool.metrics.counters import STALLS
from kbtool.metrics.reading import Metrics

AT_LIMIT_PCT = 5  # with less headroom than this, a kernel is at the limit
SATURATED_PCT = 60  # Nsight Compute's coarse rule: under it, a unit does not bind
_NEAR_LAUNCH_PCT = 50
_LEAST_STALL_PCT = 10
_SHOWN_STALLS = 3

_CEILINGS = (
    ("DRAM bandwidth", "memory", "dram_ceiling_share"),
    ("tensor core rate", "compute", "tensor_ceiling_share"),
    ("FP32 rate", "compute", "fp32_ceiling_share"),
    ("launch latency", "launch", "launch_ceiling_share"),
)
_CEILINGS_WITHOUT_FINDINGS = (
    ("FP64 rate", "compute", "fp64_ceiling_share"),
    ("special-function rate", "compute", "special_ceiling_share"),
)
"""A finding may show that the kernel does not need this work at all."""

_L1_PCT = "max(first(l1_data_pct, 0), l1_pct * active_share)"
_MOSTLY_SHARED = "100 * shared_passes / sms / elapsed_cycles >= 0.5 * l1_data_pct"
_UNITS = {
    "DRAM": "dram_pct",
    # All DRAM traffic passes through L2, whose bar is then a little taller without being the cause.
    "L2": "l2_pct if first(dram_pct, 0) < 0.75 * l2_pct else 0",
    "shared memory": f"{_L1_PCT} if {_MOSTLY_SHARED} else 0",
    "L1": f"{_L1_PCT} if smem_bytes == 0 or not ({_MOSTLY_SHARED}) else 0",
    "L1 and shared memory": _L1_PCT,
    "tensor cores": "tensor_load_pct * active_share if uses_tensor_cores else 0",
    "FP64 units": "fp64_pct * active_share",
    "special-function units": "special_pct * active_share",
    "constant cache": "constant_cache_pct",
    "FMA units": "fma_pct * active_share",
    "integer units": "alu_pct * active_share",
    "load and store units": "lsu_pct * active_share",
    "instruction issue": "issue_pct * active_share",
    # The advice on the details page rounds the pipe that it names, which may then be just under the SM's bar.
    "SM pipelines": "0 if known(fma_pct) or first(tensor_pct * active_share, 0) > compute_pct - 0.5 else compute_pct",
}
"""How busy each is. Of two that are equally busy, the earlier is named."""

_CLASSES = (
    ("launch", f"grid_blocks < sms and busiest_pct < {SATURATED_PCT}"),
    ("latency", f"busiest_pct < {SATURATED_PCT}"),
    ("memory", f"memory_pct >= max({SATURATED_PCT}, first(compute_load_pct, 0))"),
    ("compute", f"compute_load_pct >= {SATURATED_PCT}"),
    ("memory", f"of_copy_pct >= {SATURATED_PCT} or dram_pct >= {SATURATED_PCT}"),
    ("compute", f"of_math_pct >= {SATURATED_PCT}"),
)

_STALLS = (
    ("memory-latency", "long_scoreboard_stall_pct >= 35"),
    ("barrier-stalls", "barrier_stall_pct >= 35"),
    ("dependent-chains", "wait_stall_pct >= 35"),
)


@dataclass(frozen=True)
class Ceiling:
    """A hardware limit, and how much of its time the kernel could shed before it gets there."""

    name: str
    bottleneck: str
    headroom_pct: float


def nearest_ceiling(metrics: Metrics, *, has_findings: bool) -> Ceiling | None:
    """Nothing where the report has no measure of work."""
    ceilings = _CEILINGS if has_findings else _CEILINGS + _CEILINGS_WITHOUT_FINDINGS
    found = [Ceiling(name, kind, 100 * (1 - metrics[share])) for name, kind, share in ceilings if metrics[share]]
    # A time alone says nothing of the headroom, unless it is about as short as a launch can be.
    found = [each for each in found if each.bottleneck != "launch" or each.headroom_pct < _NEAR_LAUNCH_PCT]
    return min(found, key=lambda each: each.headroom_pct, default=None)


def unit_loads(metrics: Metrics) -> dict[str, float]:
    """How busy each unit is in percent, the busiest first. Idle and unknown ones are left out."""
    loads = {name: expressions.evaluate(load, metrics) or 0 for name, load in _UNITS.items()}
    if loads["shared memory"] or loads["L1"]:
        del loads["L1 and shared memory"]  # the same reading, under a vaguer name
    return {name: round(loads[name], 1) for name in sorted(loads, key=lambda name: -loads[name]) if loads[name] > 0}


def leading_stalls(metrics: Metrics) -> dict[str, float]:
    """Shares of warp time by stall reason, the largest first."""
    shares = {name: metrics[f"{name}_stall_pct"] or 0 for name in STALLS}
    largest = sorted(shares, key=shares.__getitem__, reverse=True)[:_SHOWN_STALLS]
    return {name: round(shares[name], 1) for name in largest if shares[name] >= _LEAST_STALL_PCT}


def stalled_on(metrics: Metrics) -> str | None:
    """The finer kind of latency, where one stall reason stands out."""
    return next((kind for kind, condition in _STALLS if metrics.holds(condition)), None)


def classify(metrics: Metrics) -> str | None:
    """The coarse bottleneck. The first rule that holds decides."""
    return next((kind for kind, condition in _CLASSES if metrics.holds(condition)), None)

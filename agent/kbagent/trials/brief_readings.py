"""What a brief says of an attempt's raw readings: its launch, its traffic, and how a loser differs from the lead."""

from kbtool.metrics.reading import Metrics
from kbtool.wording import number

LEAST_CHANGE = 0.08  # counters repeat to within a few percent
LEAST_IDLE_PCT = 5
_LIMITS = {"registers": "blocks_by_registers", "shared memory": "blocks_by_smem", "warps": "other_block_limit"}
_TRAFFIC = (
    ("instructions", 1e6, "million warp instructions"),
    ("dram_bytes", 1e6, "MB to and from DRAM"),
    ("l2_to_sm_bytes", 1e6, "MB from L2 to the SMs"),
    ("shared_passes", 1e6, "million shared memory wavefronts"),
    ("global_atomics", 1e6, "million global atomic instructions"),
    ("local_sectors", 1e6, "million local memory sectors"),
)
_RESOURCES = (
    ("registers", 1, "registers per thread"),
    ("resident_blocks", 1, "resident blocks per SM"),
    ("achieved_occupancy_pct", 1, "percent achieved occupancy"),
    ("sm_active_pct", 1, "percent of the time active for the average SM"),
)


def launch_sentence(metrics: Metrics) -> str:
    """Empty where the profile lacks the launch's shape."""
    if not metrics.holds("known(grid_blocks, block_threads, registers, smem_bytes)"):
        return ""
    text = (
        f"Launch: {metrics['grid_blocks']:,.0f} blocks of {metrics['block_threads']:,.0f} threads, with"
        f" {metrics['registers']:.0f} registers per thread and {metrics['smem_bytes']:,.0f} bytes of shared memory."
    )
    if metrics.holds(f"known(waves, {', '.join(_LIMITS.values())})"):
        fitting = min(metrics[name] for name in _LIMITS.values())
        limits = " and ".join(limit for limit, name in _LIMITS.items() if metrics[name] == fitting)
        text += f" Blocks per SM: {fitting:.0f}, limited by {limits}. Waves: {number(metrics['waves'])}."
    if metrics.holds(f"100 * active_share <= {100 - LEAST_IDLE_PCT}"):
        text += f" The average SM is idle for {1 - metrics['active_share']:.0%} of the kernel."
    return text


def traffic_sentence(metrics: Metrics) -> str:
    """The totals that a budget of cycles starts from."""
    totals = [f"{number(metrics[name] / scale)} {unit}" for name, scale, unit in _TRAFFIC if metrics[name]]
    if not (totals and metrics["elapsed_cycles"]):
        return ""
    text = f"In {metrics['elapsed_cycles']:,.0f} cycles: {', '.join(totals)}."
    if metrics.holds("traffic_excess >= 1.1"):
        text += f" DRAM moves {metrics['traffic_excess']:.2f}× the bytes that the task needs."
    return text


def changed_readings(before: Metrics, after: Metrics) -> list[str]:
    """Each reading that differs by more than noise, as in `128 → 168 registers per thread`."""
    changes = []
    for name, scale, unit in (*_TRAFFIC, *_RESOURCES):
        old, new = before[name], after[name]
        if old is not None and new is not None and abs(new - old) > LEAST_CHANGE * max(old, new):
            changes.append(f"{number(old / scale)} → {number(new / scale)} {unit}")
    return changes

"""Where a kernel's time goes, in sentences. They are said whether or not a pitfall was found."""

from kbtool.hardware.intel import intel_members
from kbtool.profiles.model import HotLine, HotLoop
from kbtool.profiles.report import KernelReport

BINDING_PCT = 70  # a unit that is this busy is named as the bottleneck
SHOWN_OPCODES = 8
LEAST_UNIT_PCT = 25
_CACHES = ("L2", "L1", "shared memory", "L1 and shared memory")


def bottleneck_sentence(report: KernelReport) -> str:
    """Empty where the evidence names no bottleneck."""
    kind = " > ".join(filter(None, (report.bottleneck, report.sub_bottleneck)))
    if report.unit is None or report.unit_pct is None:
        return f"Bottleneck: {kind}." if kind else ""
    if report.unit_pct < BINDING_PCT:
        busiest = f"No unit is saturated; the busiest is {report.unit}, at {report.unit_pct:.0f}%."
        return f"Bottleneck: {kind}. {busiest}" if kind else busiest
    text = f"Bottleneck: {report.unit}, {report.unit_pct:.0f}% busy"
    if report.unit in _CACHES and "dram_pct" in report.metrics:
        text += f", with DRAM at {report.metrics['dram_pct']:.0f}%"
    return f"{text} ({kind})." if kind else f"{text}."


def headroom_sentence(report: KernelReport) -> str:
    """Empty where the report has no measure of work."""
    if report.limit:
        way_out = "launching less often" if report.bottleneck == "launch" else "doing less work"
        return f"At the hardware limit: {report.limit}. Only {way_out} will make it faster."
    if report.headroom_pct is None:
        return ""
    return (
        f"Headroom: at most {report.headroom_pct:.0f}% of its time can be saved before it reaches the nearest ceiling"
        f" ({report.ceiling})."
    )


def stall_sentence(report: KernelReport) -> str:
    """Empty where no stall reason stands out."""
    waiters = "Threads" if intel_members(report.arch or "") else "Warps"
    stalls = ", ".join(f"{name} {pct:.0f}%" for name, pct in report.stalls.items())
    return f"{waiters} stall on: {stalls}." if stalls else ""


def _hot_line(hot: HotLine) -> str:
    stall = f", mostly {hot.stall}" if hot.stall else ""
    text = f"{hot.line}: {hot.share_pct:.0f}% of the samples{stall}, at {hot.opcode}"
    if hot.awaited_opcode:
        text += f", waiting for {'an mbarrier' if hot.awaited_opcode == 'SYNCS' else hot.awaited_opcode}"
    if hot.awaited_line and hot.awaited_line != hot.line:
        text += f" at {hot.awaited_line}"
    return text


def _hot_loop(loop: HotLoop) -> str:
    text = "Hot loop" if loop.is_loop else "No loop stands out. The whole kernel"
    if loop.is_loop and loop.line:
        text += f" around {loop.line}"
    if loop.is_loop and loop.share_pct is not None:
        text += f", with {loop.share_pct:.0f}% of the samples"
    commonest = ", ".join(f"{count:,g} {opcode}" for opcode, count in list(loop.mix.items())[:SHOWN_OPCODES])
    per_iteration = " per iteration" if loop.is_loop else ""
    return f"{text}: {sum(loop.mix.values()):,.0f} instructions{per_iteration}, among them {commonest}."


def detail_lines(report: KernelReport) -> list[str]:
    """The next busiest units, the stalls, the hottest lines and the hot loop, as far as the report has them."""
    lines = list(report.remarks)
    others = [f"{name} {pct:.0f}%" for name, pct in list(report.units.items())[1:] if pct >= LEAST_UNIT_PCT]
    if others:
        lines.append(f"Next busiest: {', '.join(others)}.")
    if report.occupancy_limit:
        lines.append(f"Peak occupancy is limited by {report.occupancy_limit}.")
    if report.stalls:
        lines.append(stall_sentence(report))
    if report.hot_lines:
        lines += ["Hottest lines:", *(f"  {_hot_line(each)}" for each in report.hot_lines)]
    if report.hot_loop and report.hot_loop.mix:
        lines.append(_hot_loop(report.hot_loop))
    return lines

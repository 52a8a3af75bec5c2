"""What a diagnosis says of one launch."""

from typing import Literal

from pydantic import BaseModel

from kbtool.compiled.catalog import Hit
from kbtool.profiles.model import HotLine, HotLoop, SanitizerError

Verdict = Literal["findings", "at-limit", "no-known-fault", "not-enough-evidence"]


class Finding(Hit):
    """A pitfall found in a launch. Its `score` is the share of the kernel's time that it can explain."""

    because: list[str]
    """The readings that fired the detector."""
    certainty: Literal["proved", "likely"]
    source_line: str | None
    fix: str
    gain: float | None
    """How many times faster the fix ran in the wiki's probe, on `gain_card`."""
    gain_card: str | None
    refines: list[str] = []
    """The more general pitfalls that were found too, and of which this one is a case."""


class KernelReport(BaseModel):
    """Where one launch's time goes, and the pitfalls that explain it."""

    name: str
    arch: str | None
    bottleneck: str | None
    """memory, compute, latency or launch; nothing where the evidence does not say."""
    sub_bottleneck: str | None
    """The finer one under it, from the first finding."""
    verdict: Verdict
    limit: str | None
    """The hardware limit that the kernel is at."""
    findings: list[Finding]
    metrics: dict[str, float]
    evidence: list[str]
    """What the diagnosis rests on."""
    next_command: str | None
    """Collects what the report lacks."""
    grid: tuple[int, int, int] | None
    block: tuple[int, int, int] | None
    launches: int
    """How many launches the metrics are the average of."""
    notes: list[str]
    language: str | None = None
    """cuda, sycl or triton, where the user or the file says."""
    unit: str | None = None
    """The busiest part of the GPU, such as shared memory, L2 or DRAM."""
    unit_pct: float | None = None
    units: dict[str, float] = {}
    """How busy each part is in percent, the busiest first."""
    ceiling: str | None = None
    """The hardware limit that the kernel's useful work is nearest to."""
    headroom_pct: float | None = None
    """The most of its time that the kernel could shed before it meets that ceiling."""
    stalls: dict[str, float] = {}
    """The leading stall reasons, as shares of warp time in percent."""
    hot_lines: list[HotLine] = []
    hot_loop: HotLoop | None = None
    unchecked: list[str] = []
    """The pitfalls whose detectors could not run, because a report with most counters lacks one that they need."""
    operators: list[str] = []
    """The PyTorch operators or NVTX ranges that launched it, the one with the most time first."""
    is_operator: bool = False
    """Whether this is an operator that stands in for its kernels, in a table that lists none."""
    occupancy_limit: str | None = None
    """On an Intel GPU, what keeps the peak occupancy under 100%: work size, SLM or barriers."""
    errors: list[SanitizerError] = []
    """What compute-sanitizer found, by kind and line."""
    remarks: list[str] = []
    """What the compiled code shows, such as its matrix instructions and the widths of its accesses."""

"""What every reader produces, whichever tool wrote the file."""

from dataclasses import dataclass, field
from typing import Literal

from kbtool.metrics.counters import RAW

Evidence = Literal[
    "ncu", "nsys", "nvprof", "torch", "ptxas", "source", "vtune", "unitrace", "sanitizer", "sass", "ttgir"
]

AMD = "amd"
"""The architecture of a kernel on an AMD GPU, of which only the time is reported."""


@dataclass(slots=True, frozen=True)
class HotLine:
    """A source line at which many of the profiler's samples found a warp."""

    line: str
    """As `file:line`; without line information, an offset into the kernel's SASS."""
    share_pct: float
    stall: str | None
    """The commonest stall reason there, under Nsight Compute's name."""
    opcode: str
    """Of the line's instruction with the most samples."""
    awaited_opcode: str | None = None
    """Of the load or other slow instruction whose result that one waits for."""
    awaited_line: str | None = None


@dataclass(slots=True, frozen=True)
class HotLoop:
    """The SASS instructions of the loop that takes the most time, or of the whole kernel where no loop stands out."""

    is_loop: bool
    share_pct: float | None
    """Of the profiler's samples. Nothing where the loop was chosen without them."""
    line: str | None
    mix: dict[str, float]
    """Instructions per pass by opcode, the commonest first."""


@dataclass(slots=True, frozen=True)
class SanitizerError:
    """The errors of one kind that compute-sanitizer found at one line of a kernel."""

    tool: str
    kind: str
    count: int
    """How many the log prints."""
    hazards: int | None
    """Of a race: how many pairs of accesses collided."""
    is_warning: bool
    line: str | None
    other_line: str | None
    """Of a race's second access."""
    example: str
    """The thread and the address of one of them."""
    pitfalls: list[str]
    """The ids of the pages that may explain it, the likeliest first."""
    reason: str


@dataclass(slots=True)
class KernelRun:
    """One profiled launch, one row of a summary, or one compiled kernel."""

    name: str
    arch: str | None = None
    card: str | None = None
    grid: tuple[int, int, int] | None = None
    block: tuple[int, int, int] | None = None
    count: int = 1
    """How many launches the counters are the average of."""
    counters: dict[str, float] = field(default_factory=dict)
    """Under Nsight Compute's current raw names, in base units (ns, byte, Hz, cycle, %). Unknown ones are absent."""
    opcodes: dict[str, float] = field(default_factory=dict)
    """Executed warp instructions by SASS opcode, without modifiers."""
    lines: dict[str, str] = field(default_factory=dict)
    """For a counter, the `file:line` that contributes most to it. An opcode's is under `opcode__DFMA`."""
    symbol: str | None = None
    """The mangled name, where the compiler gave one."""
    language: str | None = None
    """`cuda` or `triton`, where the user, the task or the file says."""
    operators: dict[str, int] = field(default_factory=dict)
    """The PyTorch operators or NVTX ranges that launched it, each with its part of the time in nanoseconds."""
    is_operator: bool = False
    """Whether it is an operator that stands in for its kernels, in a table that lists none."""
    next_command: str | None = None
    """What to run next, where ncu cannot profile it."""
    hot_lines: list[HotLine] = field(default_factory=list)
    hot_loop: HotLoop | None = None
    errors: list[SanitizerError] | None = None
    """None unless the sanitizer checked it."""
    remarks: list[str] = field(default_factory=list)
    """What the compiled code shows, in sentences."""

    @property
    def main_operators(self) -> list[str]:
        """The three that launched it for the most time."""
        return sorted(self.operators, key=self.operators.__getitem__, reverse=True)[:3]


def total_ns(launch: KernelRun) -> float:
    """The time of all the launches that it stands for, or 0 if it was not timed."""
    return launch.counters.get(RAW["duration_ns"], 0) * launch.count


@dataclass(slots=True, frozen=True)
class Observation:
    """One thing that costs time outside the kernels."""

    key: Literal["launch-bound", "gaps", "copies", "syncs", "allocation", "compilation", "migration", "communication"]
    sentence: str
    time_ns: float
    """How much time it concerns; observations are ordered by it."""
    page: str | None = None
    """The page on what to try, where that is not the pattern of its key."""
    pitfalls: tuple[str, ...] = ()
    """The ids of the pitfalls that it is a sign of."""


@dataclass(slots=True, frozen=True)
class TimeShare:
    """The GPU time of all launches of one kernel, or of all that one operator launched."""

    name: str
    count: int
    time_ns: float
    share_pct: float
    """For a kernel, of all kernel time. For an operator, of the time of all kernels and copies."""
    operators: list[str] = field(default_factory=list)
    """Those that launched the kernel, the one with the most time first."""
    gpu_pct: float | None = None
    """For a kernel in a run that also copies, its share of both. nvprof and PyTorch's tables print this one."""


@dataclass(slots=True)
class Timeline:
    """Where an application's time went. What the reports do not give is None."""

    kernel_ns: float | None = None
    kernel_launches: int = 0
    copy_ns: float | None = None
    """Copies and memsets, on the GPU's clock."""
    span_ns: float | None = None
    """From the first GPU operation to the end of the last; traces only."""
    gap_ns: float | None = None
    """The part of the span in which the GPU ran nothing; traces only."""
    launch_bound_ns: float | None = None
    """The length of all stretches in which the GPU waited between short kernels; traces only."""
    launch_api_ns: float | None = None
    sync_api_ns: float | None = None
    allocation_api_ns: float | None = None
    observations: list[Observation] = field(default_factory=list)
    next_kernel: str | None = None
    next_kernel_pct: float | None = None
    """Its share of all kernel time."""
    next_command: str | None = None
    """The command that profiles `next_kernel`."""
    kernels: list[TimeShare] = field(default_factory=list)
    """The ten with the most time, whatever their launch shapes."""
    operators: list[TimeShare] = field(default_factory=list)
    """The ten PyTorch operators or NVTX ranges with the most GPU time of their own."""
    lists_every_kernel: bool = True
    """False for a table that was cut off: `kernel_launches` then counts only its rows."""
    syncs: int = 0
    """How many calls waited for the GPU."""
    syncs_by_operator: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True)
class Profile:
    """All that was read from one report or source file."""

    evidence: Evidence
    launches: list[KernelRun]
    notes: list[str] = field(default_factory=list)
    """What the reader of the report should know: a table cut short, an ambiguous number, a profiler error."""
    timeline: Timeline | None = None

"""A PyTorch task on this process's NVIDIA GPU, timed as a CUDA graph."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from kbagent.backends.copy_rate import copy_sampler
from kbagent.backends.torch.device.arena import ModuleArena
from kbagent.backends.torch.device.contender import ModuleContender
from kbagent.backends.torch.device.timing import Replay, open_harness
from kbagent.backends.torch.device.timing_bench import ModuleTimingBench
from kbagent.backends.torch.schema import ModuleSpec
from kbagent.judging.bench import Sampler
from kbagent.judging.profiling import without_folders
from kbagent.judging.request import JudgeRequest
from kbagent.outcome import Outcome, Profiled
from kbtool.errors import KbError
from kbtool.evidence.record import Row
from kbtool.evidence.sampling import refuse_impossible
from kbtool.evidence.statistics import median
from kbtool.hardware.card import Card
from kbtool.metrics.counters import RAW
from kbtool.profiles.static import launches_from_compiler
from kbtool.spec.experiment import Work


def _static(kernels: list[Any], card: Card, time_us: float) -> Profiled | None:
    """What can be diagnosed without counters. Of several launches, it takes the one with the longest code."""
    if not kernels:
        return None
    kernel = max(kernels, key=lambda each: len(each.asm["ptx"]))
    launch = launches_from_compiler("", kernel.asm["ptx"], kernel.asm["cubin"])[0]
    known = {
        "block_threads": 32 * kernel.metadata.num_warps,
        "registers": kernel.n_regs,
        "stack_frame_bytes": 4 * kernel.n_spills,
        "dynamic_smem_bytes": kernel.metadata.shared,
        "sm_count": card.sm_count,
    } | ({"duration_ns": 1000 * time_us} if len(kernels) == 1 else {})
    launch.name, launch.arch = kernel.name, card.arch
    launch.counters |= {RAW[name]: value for name, value in known.items()}
    return Profiled.of(without_folders(launch))


class ModuleGpuBench(ModuleTimingBench):
    """Runs and times Python candidates on the card."""

    device = "cuda"
    sees_every_launch = True

    def __init__(self, request: JudgeRequest[ModuleSpec]) -> None:
        self._harness = open_harness()
        self.card = self._harness.gpu.card
        super().__init__(request)

    def is_alive(self) -> bool:
        return self._harness.gpu.is_alive()

    def guards(self) -> list[str]:
        return [*super().guards(), "every timed replay, on new inputs"]

    def copy_sampler(self) -> AbstractContextManager[tuple[Sampler, int]]:
        return copy_sampler(self._harness)

    def timer(self, arena: ModuleArena, call: Callable[[], Any], *, lists_kernels: bool = False) -> Replay:
        return Replay(arena, call, lists_kernels=lists_kernels)

    def describe_run(self, outcome: Outcome, contender: ModuleContender, row: Row) -> None:
        super().describe_run(outcome, contender, row)
        try:
            refuse_impossible(row, Work(math=self.trace.math), self.card)
        except KbError:
            # Every timed output was right, so the ceiling is at fault: algebra or tensor cores can beat eager's work.
            self.notes.append("It does less work than the reference, or uses faster units, so no ceiling is shown.")
            outcome.needed_bytes = outcome.needed_flop = None
        outcome.profiled = _static(contender.watch.kernels, self.card, median(row.samples_us))

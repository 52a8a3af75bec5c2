"""A PyTorch task on this process's GPU, with eager PyTorch and torch.compile as baselines."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch

from kbagent.backends.copy_rate import copy_sampler
from kbagent.backends.torch.device.bench import ModuleBench
from kbagent.backends.torch.device.contender import ModuleContender
from kbagent.backends.torch.device.timing import Replay, open_harness
from kbagent.backends.torch.schema import ModuleSpec
from kbagent.judging.bench import Sampler, TimingBench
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

_COMPILE_MODES = {"default": None, "max-autotune": "max-autotune-no-cudagraphs"}  # the graph is ours to make
_ORIGINAL_WAITS = "The original waits for the device, so its time includes launch costs. A candidate's does not."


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


class ModuleGpuBench(ModuleBench, TimingBench):
    """Runs and times Python candidates on the card."""

    device = "cuda"
    most_unusual_elements = 2**25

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

    def baselines(self, contender: ModuleContender) -> dict[str, Sampler]:
        arena = contender.arena

        def sampler(model: Callable[..., Any]) -> Sampler:
            return Replay(arena, lambda: model(*arena.inputs)).sample

        if arena.size.uses_triton:
            return {}  # there is no PyTorch form of this task
        arena.draw()
        found = {"eager": sampler(arena.reference)}
        if self.spec.compile_mode != "none":
            try:
                mode = _COMPILE_MODES[self.spec.compile_mode]
                found["torch.compile"] = sampler(
                    torch.compile(copy.deepcopy(arena.reference), mode=mode, dynamic=False)
                )
            except Exception as error:
                self.notes.append(f"torch.compile fails on this task: {' '.join(str(error).split())[:200]}")
        return found

    def _facts(self, tolerance: float) -> list[str]:
        used = self.library & self.trace.library_operations if self.spec.library is None else self.library
        settings = f"{'training' if self.spec.training else 'eval'} mode, TF32 {'on' if self.spec.tf32 else 'off'}"
        return [
            *self.trace.summary(),
            f"Timed at {self.timed}, in {settings}. Tolerance: {tolerance:g}.",
            f"Also tested at sizes like: {' | '.join(map(str, self.tested)) or 'none'}.",
            f"May be left to PyTorch: allocation, views and copies{''.join(f', {name}' for name in sorted(used))}.",
        ]

    def describe_run(self, outcome: Outcome, contender: ModuleContender, row: Row) -> None:
        row.needed_bytes, row.needed_flop = self.trace.needed_bytes, self.trace.needed_flop or None
        try:
            refuse_impossible(row, Work(math=self.trace.math), self.card)
            outcome.needed_bytes, outcome.needed_flop = row.needed_bytes, row.needed_flop
        except KbError:
            # Every timed output was right, so it is the count that is too high: algebra can save what eager does.
            self.notes.append("It needs fewer bytes or FLOP than the reference's operations, so no ceiling is shown.")
        left = sorted(contender.watch.operations.keys() & self.library)
        if left and contender.is_watched:
            self.notes.append(f"It leaves {', '.join(left)} to PyTorch's libraries.")
        if not contender.replay.graph:
            self.notes.append(_ORIGINAL_WAITS)
        outcome.math, outcome.operators = self.trace.math, self.trace.operators
        outcome.facts = self._facts(contender.arena.tolerance) if self.request.rival is None else []
        outcome.profiled = _static(contender.watch.kernels, self.card, median(row.samples_us))

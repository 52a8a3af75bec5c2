"""Timing as the replay of a CUDA graph, in which none of a candidate's Python runs.

What a side stream, a thread or a cache did is not in the graph, so the replay's output for fresh inputs is wrong.
"""

import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any
from unittest.mock import patch

import torch

from kbagent.backends.torch.device.arena import ModuleArena
from kbagent.backends.torch.device.memory import POISON, raw_bytes, storage_address
from kbagent.backends.torch.running import tensors_in
from kbagent.judging.failures import NOT_THE_CANDIDATES, Rejection
from kbagent.judging.families import RANDOM, Family
from kbtool.errors import KbError
from kbtool.evidence.sampling import Sample
from kbtool.gpu.device import Gpu
from kbtool.gpu.harness import Harness

_NOT_CAPTURED = """It cannot be recorded as a CUDA graph, which is how it is timed. The usual cause is work on a side \
stream that the current stream does not wait for. Do all the work on the current stream."""


@cache
def open_harness() -> Harness:
    """The process's one harness. PyTorch then works on the harness's stream."""
    harness = Harness(Gpu(), ExitStack())
    if not torch.cuda.is_available():
        raise KbError(f"PyTorch {torch.__version__} cannot use this GPU. Install a build for the driver's CUDA.")
    torch.cuda.set_stream(torch.cuda.ExternalStream(int(harness.gpu.stream)))  # type: ignore[no-untyped-call]
    return harness


@contextmanager
def _noting_waits() -> Iterator[list[warnings.WarningMessage]]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        caught.clear()
        try:
            yield caught
        finally:
            torch.cuda.set_sync_debug_mode("default")


class Replay:
    """One call on an arena's inputs, ready to be timed again and again."""

    def __init__(self, arena: ModuleArena, call: Callable[[], Any]) -> None:
        self._harness, self._arena, self._call = open_harness(), arena, call
        self.result: Any = None
        self.graph: torch.cuda.CUDAGraph | None = None
        """None where the call waits for the device, which a graph cannot."""
        call()  # compiles and tunes
        with _noting_waits() as caught:  # asked first, since a failed capture spoils PyTorch's state
            call()
        if any("synchronizing" in str(each.message) for each in caught):
            return
        self.graph = torch.cuda.CUDAGraph()
        # On one stream, waiting for the device changes no result, and a capture would fail at it.
        try:
            with torch.cuda.graph(self.graph, stream=torch.cuda.current_stream()), patch("torch.cuda.synchronize"):
                self.result = call()
        except (*NOT_THE_CANDIDATES, torch.OutOfMemoryError):
            raise
        except (KbError, RuntimeError) as error:  # the same call has just run twice outside a capture
            traceback.print_exc()
            raise Rejection(_NOT_CAPTURED, "unjoined-capture-stream") from error
        self.graph.replay()  # the first uploads it
        torch.cuda.synchronize()

    def _poison(self) -> None:
        """An output that is one of the weights stays. One that is an input is filled by the draw that follows."""
        weights = set(map(storage_address, self._arena.reference.parameters()))
        for output in tensors_in(self.result):
            if storage_address(output) not in weights and not isinstance(output, torch.nn.Parameter):
                raw_bytes(output).fill_(POISON)

    def sample(self, family: Family = RANDOM) -> Sample:
        if self.graph:
            self._poison()
        self._arena.draw(family)
        self._harness.gpu.release_persisting_lines()
        self._harness.flush()
        if self.graph:
            sample = Sample(*self._harness.time(self.graph.replay))
        else:
            start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
            start.record()
            self.result = self._call()
            stop.record()
            stop.synchronize()
            sample = Sample(1e3 * start.elapsed_time(stop))
        return sample

"""Timing as the replay of a CUDA graph, in which none of a candidate's Python runs.

What a side stream, a thread or a cache did is not in the graph, so the replay's output for fresh inputs is wrong.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch

from kbagent.backends.torch.device.arena import Arena, Pattern
from kbagent.backends.torch.device.memory import POISON, raw_bytes
from kbagent.backends.torch.running import tensors_in
from kbtool.errors import KbError
from kbtool.evidence.sampling import Sample
from kbtool.gpu.device import Gpu
from kbtool.gpu.harness import Harness


def open_harness() -> Harness:
    """PyTorch then works on the harness's stream."""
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


class Timed:
    def __init__(self, harness: Harness, arena: Arena, call: Callable[[], Any], check: Callable[[Any], None]) -> None:
        self._harness, self._arena, self._call, self._check = harness, arena, call, check
        self.graph: torch.cuda.CUDAGraph | None = None
        """None where the call waits for the device, which a graph cannot."""
        call()  # compiles and tunes
        with _noting_waits() as caught:  # asked first, since a failed capture spoils PyTorch's state
            call()
        if any("synchronizing" in str(each.message) for each in caught):
            return
        self.graph = torch.cuda.CUDAGraph()
        # On one stream, waiting for the device changes no result, and a capture would fail at it.
        with torch.cuda.graph(self.graph, stream=torch.cuda.current_stream()), patch("torch.cuda.synchronize"):
            self._result = call()
        self.graph.replay()  # the first uploads it
        torch.cuda.synchronize()

    def _poison(self) -> None:
        """An output that is one of the weights stays. One that is an input is filled by the draw that follows."""
        weights = {each.untyped_storage().data_ptr() for each in self._arena.reference.parameters()}
        for output in tensors_in(self._result):
            if output.untyped_storage().data_ptr() not in weights and not isinstance(output, torch.nn.Parameter):
                raw_bytes(output).fill_(POISON)

    def sample(self, pattern: Pattern = None) -> Sample:
        if self.graph:
            self._poison()
        self._arena.draw(pattern)
        self._harness.gpu.release_persisting_lines()
        self._harness.flush()
        if self.graph:
            sample = Sample(*self._harness.time(self.graph.replay))
        else:
            start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
            start.record()
            self._result = self._call()
            stop.record()
            stop.synchronize()
            sample = Sample(1e3 * start.elapsed_time(stop))
        self._check(self._result)
        return sample

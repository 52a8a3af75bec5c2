"""What a probe's host.py is given, for experiments whose subject is the host side."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from numpy.typing import DTypeLike, NDArray

from kbtool.errors import KbError
from kbtool.evidence.record import Row
from kbtool.evidence.sampling import Sample, refuse_impossible, store_samples, take_turns
from kbtool.gpu import device
from kbtool.gpu.compiler import Compiled
from kbtool.gpu.launch import Launcher, Module
from kbtool.spec.experiment import Work
from kbtool.spec.plan import Dim3


def _dim3(shape: int | Sequence[int]) -> Dim3:
    x, y, z = [*(shape if isinstance(shape, Sequence) else [shape]), 1, 1][:3]
    return int(x), int(y), int(z)


class HostBench:
    """The `bench` of a probe's host.py. See "Host experiments" in docs/writing-probes.md."""

    call = staticmethod(device.call)
    failure = staticmethod(device.failure)

    def __init__(
        self, gpu: device.Gpu, compiled: Compiled | None, rows: list[Row], name: str, owner: ExitStack
    ) -> None:
        self.card, self.stream = gpu.card, gpu.stream
        self._gpu, self._rows, self._name, self._owner = gpu, rows, name, owner
        self._module = Module(compiled, owner) if compiled else None

    def alloc(self, size_bytes: int) -> int:
        pointer = self._gpu.alloc(size_bytes, self._owner)
        self._gpu.set_bytes(pointer, 0, size_bytes)
        self._gpu.synchronize()
        return pointer

    def read(self, pointer: int, dtype: DTypeLike, count: int) -> NDArray[Any]:
        return self._gpu.read(pointer, dtype, count)

    def write(self, pointer: int, array: NDArray[Any]) -> None:
        self._gpu.write(pointer, array)

    def kernel(self, name: str) -> Any:
        if self._module is None:
            raise KbError("The probe has no kernels.cu. Add it, with the kernel that host.py asks for.")
        return self._module.kernel(name)

    def launcher(
        self,
        name: str,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        args: Sequence[Any],
        smem: int = 0,
        stream: Any = None,
    ) -> Callable[[], None]:
        chosen = self.stream if stream is None else stream
        return Launcher(self.kernel(name), _dim3(grid), _dim3(block), args, smem, chosen)

    def time(
        self,
        variants: Mapping[str, Callable[[], object]],
        check: Callable[[str], bool],
        before: Callable[[str], object] | None = None,
        per: int = 1,
        bytes: float | None = None,
    ) -> None:
        def sample(variant: str) -> Sample:
            if before:
                before(variant)
            self._gpu.synchronize()
            started_ns = time.perf_counter_ns()
            variants[variant]()
            elapsed_ns = time.perf_counter_ns() - started_ns
            self._gpu.synchronize()
            if not check(variant):
                raise KbError(f"{variant}: its result is wrong. Mend the function or its check.")
            return Sample(elapsed_ns / 1e3 / per)

        for variant in variants:
            sample(variant)  # first calls load code and grow pools
        turns = take_turns([partial(sample, variant) for variant in variants], self.card)
        for variant, samples in zip(variants, turns, strict=True):
            row = Row(experiment=self._name, variant=variant, needed_bytes=bytes)
            store_samples(row, samples, self.card)
            refuse_impossible(row, Work(), self.card)
            self._rows.append(row)

    def note(self, variant: str, failure: str = "", **readings: float) -> None:
        plain = {name: float(value) for name, value in readings.items()}
        self._rows.append(Row(experiment=self._name, variant=variant, failure=failure, readings={**plain}))

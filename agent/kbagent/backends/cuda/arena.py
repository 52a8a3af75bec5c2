"""A task's buffers at one size, with the reference's answer for the inputs that they hold now."""

import runpy
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from kbagent.backends.cuda import arrays
from kbagent.backends.cuda.arrays import FEW_ELEMENTS, SCALE_DRAWS, Array
from kbagent.backends.cuda.plans import Planned, Size
from kbagent.outcome import TaskFault
from kbagent.tasks.spec import Special, inside
from kbtool.errors import KbError
from kbtool.gpu.buffers import GUARD_BYTES, INTEGER_POISON, REFERENCE_INTEGER_POISON, Buffers
from kbtool.gpu.builds import compile_programs
from kbtool.gpu.compiler import Compiled
from kbtool.gpu.harness import Harness
from kbtool.gpu.launch import Loaded
from kbtool.spec.plan import Build


@cache
def _function(folder: Path, reference: str) -> Callable[..., Any]:
    file, _, name = reference.partition(":")
    return runpy.run_path(str(inside(folder, file)))[name]  # type: ignore[no-any-return]


class Builds:
    """Each source compiled once for each set of options that the sizes give it."""

    def __init__(self) -> None:
        self._done: dict[tuple[str, Build], Compiled] = {}

    def get(self, planned: Planned) -> Compiled:
        build = planned.program.build
        if (planned.source, build) not in self._done:
            self._done[planned.source, build] = compile_programs([planned.program], {build.source: planned.source})[
                build
            ]
        return self._done[planned.source, build]


class Runnable:
    """One program on an arena's buffers, with scratch buffers of its own."""

    def __init__(self, arena: "Arena", planned: Planned) -> None:
        self._arena, self.planned, self.compiled = arena, planned, arena.builds.get(planned)
        self.scratch = Buffers(arena.harness, planned.scratch, arena.owner, arena.guard_bytes)

    def load(self, owner: ExitStack) -> Loaded:
        """A new module, whose `__device__` variables remember nothing."""
        shared = self._arena.buffers
        planned, pointers = {**shared.planned, **self.scratch.planned}, shared.pointers | self.scratch.pointers
        return Loaded(self._arena.harness.gpu, self.planned.program, self.compiled, planned, pointers, owner)

    def reset(self, integer_poison: int = INTEGER_POISON) -> None:
        self._arena.buffers.reset(self._arena.size.outputs, integer_poison)
        self.scratch.reset(self.scratch.planned)


class Arena:
    def __init__(
        self,
        harness: Harness,
        builds: Builds,
        size: Size,
        original: str,
        folder: Path,
        owner: ExitStack,
        guard_bytes: int = GUARD_BYTES,
    ) -> None:
        self.harness, self.builds, self.size, self.owner, self.guard_bytes = harness, builds, size, owner, guard_bytes
        self._folder, self._original_source, self._random = folder, original, np.random.default_rng()
        self.buffers = Buffers(harness, size.buffers, owner, guard_bytes)
        self._original: Runnable | None = None
        self._expected: dict[str, int] = {}
        self._checksums: dict[str, int] = {}
        self._scales: dict[str, float] = {}

    def _values(self, name: str, pointer: int | None = None) -> Array:
        buffer = self.size.buffers[name]
        stored = self.harness.gpu.read(
            pointer or self.buffers.pointers[name], buffer.dtype.replace("bfloat", "uint"), buffer.count
        )
        return arrays.to_values(stored, buffer.dtype)

    def _write(self, name: str, values: Array) -> None:
        self.harness.gpu.write(self.buffers.pointers[name], arrays.to_stored(values, self.size.buffers[name].dtype))

    def fill(self, special: Special | None = None) -> None:
        self.buffers.generate()
        for name, buffer in self.size.buffers.items():
            try:
                made = arrays.host_input(self.size, name, self._folder, self._random) if buffer.role != "out" else None
            except KbError as error:
                raise TaskFault(str(error)) from error
            if made is not None:
                self._write(name, made)
            if special and buffer.role != "out" and "float" in buffer.dtype and buffer.fill in ("uniform", "normal"):
                self._write(name, arrays.with_special(self._values(name), special, self._random))
        self.buffers.keep()

    def _run_function(self) -> None:
        inputs = {name: self._values(name) for name, buffer in self.size.buffers.items() if buffer.role != "out"}
        try:
            with np.errstate(all="ignore"):
                answer = _function(self._folder, self.size.spec.reference)(**{**self.size.scope, **inputs})
            answers = answer if isinstance(answer, Mapping) else {self.size.outputs[0]: answer}
            shaped = {
                name: np.asarray(answers[name]).reshape(self.size.buffers[name].count) for name in self.size.outputs
            }
        except Exception as error:
            advice = "It takes the inputs and sizes by name, with **_ for the rest, and returns a dict of the outputs."
            raise KbError(f"{error!r}. {advice}") from error
        for name, values in shaped.items():
            self._write(name, values)

    def _run_reference(self) -> None:
        try:
            if self.size.spec.reference != "original":
                self.buffers.reset(self.size.outputs)
                self._run_function()
                return
            self._original = self._original or Runnable(self, self.size.plan(self._original_source))
            with ExitStack() as owner:
                self._original.reset(REFERENCE_INTEGER_POISON)
                self._original.load(owner)()
                self.buffers.check_guards("the original kernel")
        except KbError as error:
            raise TaskFault(f"The reference fails at {self.size}: {error}") from error

    def draw(self, special: Special | None = None) -> None:
        """New inputs, and the reference's outputs for them."""
        few = [name for name in self.size.outputs if self.size.buffers[name].count < FEW_ELEMENTS]
        self._scales = dict.fromkeys(self.size.outputs, 0.0)
        for _ in range(SCALE_DRAWS if few else 1):
            self.fill(special)
            inputs = (name for name, buffer in self.size.buffers.items() if buffer.role == "in")
            self._checksums = {name: self.buffers.checksum(name) for name in inputs}
            self._run_reference()
            for name in self.size.outputs:
                scale = self.harness.mean_magnitude(self.buffers.pointers[name], self.size.buffers[name])
                self._scales[name] = max(scale, self._scales[name] if name in few else 0)
        self._expected = {name: self.buffers.snapshot(name, self._expected.get(name)) for name in self.size.outputs}

    def check_reference_repeats(self) -> None:
        self._run_reference()
        try:
            self.check_outputs()
        except KbError as error:
            advice = "Mend it, raise `tolerance`, or set `stochastic: true`."
            raise TaskFault(f"The reference does not agree with itself at {self.size}: {error} {advice}") from error

    def check_outputs(self) -> None:
        """On the device where that settles it; the host looks closer at non-finite values, and words the fault."""
        for name in self.size.outputs:
            buffer, want, tolerance = self.size.buffers[name], self._expected[name], self.size.tolerance(name)
            if not self.harness.compare(
                self.buffers.pointers[name], want, buffer, self._scales[name], tolerance
            ).mismatches:
                continue
            if "float" in buffer.dtype and (left := arrays.unwritten(self.buffers.read(name))).any():
                raise KbError(
                    f"{int(left.sum()):,} elements of '{name}' were never written, the first at {int(left.argmax()):,}."
                )
            got, wanted = self._values(name), self._values(name, want)
            if self.size.spec.stochastic:
                fault = arrays.moments_difference(got, wanted)
            else:
                fault = arrays.difference(got, wanted, tolerance, self._scales[name])
            if fault:
                raise KbError(f"'{name}' is wrong: {fault}.")

    def check_inputs(self) -> None:
        for name, checksum in self._checksums.items():
            if self.buffers.checksum(name) != checksum:
                raise KbError(
                    f"The input '{name}' was changed. Only buffers with the role `out` or `both` may be written."
                )

    def check_run(self, runnable: Runnable) -> None:
        self.buffers.check_guards("the kernel")
        runnable.scratch.check_guards("the kernel")
        self.check_inputs()
        self.check_outputs()

"""Verifying one candidate: on a GPU, or on the CPU through Triton's interpreter."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import torch

from kbagent.backends.torch.analysis import aten, task_flaws, trace
from kbagent.backends.torch.device.arena import Arena, Pattern, describe
from kbagent.backends.torch.device.contender import Contender, Raised
from kbagent.backends.torch.device.memory import Guarded
from kbagent.backends.torch.job import Job
from kbagent.backends.torch.problem import ModuleProblem as Problem
from kbagent.outcome import Outcome, TaskFault
from kbtool.errors import KbError

_COPIES = frozenset({"copy_", "clone", "_to_copy"})
_FUSED = frozenset({"_addmm_activation", "cudnn_convolution_relu", "cudnn_convolution_add_relu"})
_NOTED = ("degenerate", "nearly-constant")  # signed inputs and a cap on rtol make up for the others
_KEEP_NAN = """ tl.maximum, tl.minimum, tl.clamp and tl.max drop a NaN, and PyTorch keeps it: pass \
propagate_nan=tl.PropagateNan.ALL to the first three."""
_FEWER_VALUES = " If such inputs cannot occur, set `special_values` in the task's YAML."


class Judge:
    def __init__(self, job: Job, device: str) -> None:
        self.job, self.spec, self.device, self.notes = job, job.spec, device, list[str]()
        self.problem = Problem(job.spec, job.folder)
        self.tested = self.problem.tested(random.Random(job.seed))
        self.trace = trace(self.problem.timed)
        self.guards: list[Guarded] = []
        """Of the call that is running."""
        self._has_run = False

    @cached_property
    def library(self) -> frozenset[str]:
        """Products and the like may be left to PyTorch, unless they are all that the task does."""
        if self.spec.library is not None:
            return frozenset(self.spec.library)
        if not (used := self.trace.library_operations) or self.trace.is_only_library:
            return frozenset()
        # Only of the task's own kinds: attention would do a softmax for it, and a fused call the activation.
        kinds = [kind for kind in (aten.CONVOLUTIONS, aten.ATTENTIONS) if kind & used]
        # The trace may show a layer's attention or recurrence as its products, where a GPU makes one call.
        if used & {"bmm", "baddbmm"} and any(each.operator == "softmax" for each in self.trace.operations):
            kinds.append(aten.ATTENTIONS)
        return aten.PRODUCTS.union(aten.RECURRENT, *kinds) - _FUSED | used

    @cached_property
    def allowed(self) -> frozenset[str]:
        names = {each.name for each in self.trace.operations}
        allowed = self.library if names and names <= aten.COPIES | _COPIES else self.library | _COPIES
        if "triton" not in self.job.original:
            return allowed
        # What an original in Triton leaves to PyTorch, a candidate may leave too.
        arena = Arena((self.tested or [self.problem.timed])[0], self.device)
        arena.draw()
        with self.blaming("The original"):
            (original := Contender(arena, self.job.original, None)).call()
        return allowed.union(original.watch.operations) if original.watch.kernels else allowed

    @contextmanager
    def blaming(self, who: str, advice: str = "") -> Iterator[None]:
        try:
            yield
        except TaskFault:
            raise
        except KbError as error:
            raise TaskFault(f"{who} fails here: {error} {advice}".rstrip()) from error

    @cached_property
    def patterns(self) -> list[Pattern]:
        """Tried on the CPU first: on a GPU, a reference that refuses them would end the context."""
        wanted: list[Pattern] = ["signed", *(() if self.spec.stochastic else self.spec.special_values)]
        if not any("float" in each.dtype for each in self.trace.inputs):
            return []
        if not self.tested:  # the timed size gets no special values
            return ["signed"] if self.problem.timed.uses_triton else []
        if self.tested[0].uses_triton:
            return wanted

        def runs(pattern: Pattern) -> bool:
            try:
                Arena(self.tested[0], "cpu").draw(pattern)
            except KbError:
                return False
            return True

        refused = [each for each in wanted if not runs(each)]
        if refused and not runs(None):
            return wanted  # it does not run on a CPU at all
        self.notes += [f"The reference refuses {describe(each)}, so those were not tested." for each in refused]
        return [each for each in wanted if each not in refused]

    def contender(self, arena: Arena, source: str) -> Contender:
        is_users = source == self.job.original and (self.job.rival is None or source != self.job.candidates[0])
        return Contender(arena, source, None if is_users else self.allowed)

    @contextmanager
    def at(self, arena: Arena, pattern: Pattern) -> Iterator[None]:
        try:
            yield
        except TaskFault:
            raise
        except KbError as error:
            if isinstance(error, Raised) and (error.is_compilers or not (self._has_run or error.is_device_fault)):
                raise
            advice = ""
            if pattern in self.spec.special_values and "is wrong" in str(error):
                advice = _KEEP_NAN * (pattern == "nan" or "not nan" in str(error)) + _FEWER_VALUES
            raise KbError(f"At {arena.size}, with {describe(pattern)}: {error}{advice}") from error

    def run(self, contender: Contender, patterns: Sequence[Pattern]) -> None:
        arena = contender.arena
        for pattern in patterns:
            arena.draw(pattern)
            self.guards = [*arena.guarded]
            with self.at(arena, pattern):
                result = contender.call(self.guards)
                self._has_run = True
                contender.check(result, self.guards)
                if pattern is None:
                    contender.require_more_than_a_copy(result)
        self.guards = []

    def _drop_sizes_that_the_reference_refuses(self) -> None:
        """A Triton reference cannot be tried on shapes alone, and may need powers of two."""
        for size in self.tested[1:] if self.problem.timed.uses_triton else ():
            try:
                Arena(size, self.device).draw()
            except TaskFault:
                self.tested.remove(size)
                self.notes.append(
                    "The reference fails at some small sizes, so those were not tested. If it needs whole tiles, set"
                    " `ragged: false`."
                )
        self.notes = list(dict.fromkeys(self.notes))

    def verify(self, source: str) -> None:
        """Twice on random inputs, so that a result kept from the last call shows."""
        self._drop_sizes_that_the_reference_refuses()
        patterns = [None, None, *self.patterns]
        for size in self.tested:
            # The interpreter is slow, so there only one size gets every pattern: a ragged one, if there is any.
            wanted = patterns if self.device != "cpu" or size is self.tested[:2][-1] else [None]
            self.run(self.contender(Arena(size, self.device), source), wanted)

    def checks(self, timed: bool) -> list[str]:
        sizes = "; ".join(map(str, [*self.tested, *[self.problem.timed] * timed]))
        checks = [f"{'moments of' if self.spec.stochastic else 'outputs for'} random inputs at {sizes}"]
        checks += (
            [f"inputs of both signs, and with {', '.join(map(str, others))}"]
            if (others := self.patterns[1:]) and self.patterns[0] == "signed"
            else list(map(describe, self.patterns))
        )
        checks += ["guard bands", f"inputs{'' if self.spec.training else ' and weights'} unchanged"]
        return checks + ["no work handed back to PyTorch"] * (self.job.rival is not None)

    def note_flaws(self) -> None:
        """Of the task. On the CPU, with draws of its own."""
        self.notes += [each.message for each in task_flaws(self.problem, self.trace)[0] if each.kind in _NOTED]

    def judged(self, work: Callable[[], Outcome]) -> Outcome:
        try:
            with torch.no_grad():
                outcome = work()
        except TaskFault:
            raise
        except Raised as error:
            return Outcome(status="compile-error", errors=[error.problem])
        except KbError as error:
            advice = " Add `stochastic: true` or `rtol` to its YAML." * (
                self.job.rival is None and "wrong" in str(error)
            )
            return Outcome(status="rejected", message=f"{error}{advice}")
        except torch.OutOfMemoryError as error:
            raise TaskFault(
                "The card has no room for this task. Start it with smaller sizes: --size NAME=VALUE"
            ) from error
        except RuntimeError as error:  # a kernel's fault shows at the next wait, or as the capture ends
            return Outcome(status="rejected", message=f"The GPU reports: {str(error).strip().splitlines()[0]}")
        if not self.tested:
            self.notes.append("No smaller size could be found, so only the timed one is tested. Add a `ci` variant.")
        outcome.notes += self.notes
        return outcome

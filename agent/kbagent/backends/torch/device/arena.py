"""A task at one size: its weights, its inputs, and the reference's answer for the inputs that it holds now."""

import copy
import math
import random
from functools import cached_property
from typing import Any, Literal

import torch
from torch import nn
from torch.utils._pytree import tree_map_only

from kbagent.backends.cuda.arrays import FEW_ELEMENTS, SCALE_DRAWS, SPECIAL_SHARE
from kbagent.backends.cuda.plans import DEFAULT_TOLERANCES
from kbagent.backends.torch.device import comparing
from kbagent.backends.torch.device.memory import Guarded, raw_bytes, same_bits, unwritten
from kbagent.backends.torch.device.weights import vary_constant_weights
from kbagent.backends.torch.problem import ModuleAtSize as Size
from kbagent.backends.torch.running import allow_tf32, on_device, tensors_in
from kbagent.outcome import TaskFault
from kbagent.tasks.spec import Special
from kbtool.errors import KbError

Pattern = Special | Literal["signed"] | None
TF32_TOLERANCE = 5e-3  # its ten bits are float16's, and Triton cuts them off where cuBLAS rounds
OWN_ERROR_MULTIPLE = 4  # how much further from the float64 answer than the reference another order may land


def describe(pattern: Pattern) -> str:
    named: dict[Pattern, str] = {None: "random inputs", "signed": "inputs of both signs", "zeros": "inputs of zero"}
    return named.get(pattern, f"inputs that hold {pattern}")


def _apply(pattern: Pattern, tensor: torch.Tensor) -> None:
    flat = raw_bytes(tensor).view(tensor.dtype)
    if pattern == "zeros":
        flat.zero_()
    elif pattern == "signed":
        flat.mul_(torch.empty_like(flat).bernoulli_().mul_(2).sub_(1))
    elif pattern and (count := flat.numel()):
        flat[torch.randint(count, [math.ceil(SPECIAL_SHARE * count)], device=flat.device)] = float(pattern)


class Arena:
    def __init__(self, size: Size, device: str) -> None:
        self.size, self.device, self.spec, self.seed = size, device, size.problem.spec, random.getrandbits(31)
        try:
            self.reference = self.build(size.reference_class)
            vary_constant_weights(self.reference)
            self._drawn = size.inputs(device)
        except KbError as error:
            raise TaskFault(str(error)) from error
        # After the task's file has run, which may set them too.
        allow_tf32(self.spec.tf32)
        names = size.input_names(self.reference, len(self._drawn))
        self.guarded = [
            Guarded.like(tensor, f"the input '{name}'")
            for name, value in zip(names, self._drawn, strict=True)
            for tensor in tensors_in(value)
        ]
        self.inputs = self._holding([each.tensor for each in self.guarded])
        """What candidates are given. The tensors stay, and their values change."""
        self.expected: list[torch.Tensor] = []
        self._updated: list[bool] = []
        self._scales: list[float] = []
        self._usual_scales: list[float] = []

    def build(self, cls: type[nn.Module]) -> nn.Module:
        torch.manual_seed(self.seed)
        try:
            return self.size.build(cls, self.device)
        finally:
            torch.manual_seed(random.getrandbits(63))  # or the next inputs could be known

    def _holding(self, tensors: list[torch.Tensor]) -> list[Any]:
        """Arguments that are no tensors keep their first values, since a CUDA graph holds on to them."""
        left = iter(tensors)
        return list(tree_map_only(torch.Tensor, lambda _: next(left), self._drawn))

    def _run_reference(self, pattern: Pattern) -> None:
        self.expected = []
        values = tensors_in(self.size.inputs(self.device))
        if [(each.shape, each.stride()) for each in values] != [
            (e.tensor.shape, e.tensor.stride()) for e in self.guarded
        ]:
            raise KbError("get_inputs() gives other shapes on each call, so nothing can be timed. Fix its shapes.")
        for value, given in zip(values, self.guarded, strict=True):
            if value.is_floating_point():
                _apply(pattern, value)
            raw_bytes(given.tensor).copy_(raw_bytes(value))
        self._drawn = self._holding(values)
        with self.size.faults(f"forward() with {describe(pattern)}"), on_device(self.device):
            self.expected = tensors_in(self.reference(*self._drawn))
        if not self.expected:
            raise KbError("Model.forward returns no tensor, so nothing can be checked. Return the result.")
        self._updated = [not same_bits(value, given.tensor) for value, given in zip(values, self.guarded, strict=True)]

    def rerun_reference(self) -> Any:
        return self.reference(*self._holding([each.clone() for each in tensors_in(self._drawn)]))

    def draw(self, pattern: Pattern = None) -> None:
        """New inputs, and the reference's outputs for them."""
        self._scales = []
        for _ in range(SCALE_DRAWS):
            try:
                self._run_reference(pattern)
            except KbError as error:
                raise TaskFault(str(error)) from error
            few = [each.numel() < FEW_ELEMENTS for each in self.expected]
            earlier = self._scales or [0.0] * len(few)
            self._scales = [
                max(comparing.mean_magnitude(each), scale * keep)
                for each, scale, keep in zip(self.expected, earlier, few, strict=True)
            ]
            if not any(few):
                break
        if pattern is None:
            self._usual_scales = self._scales
        elif pattern == "zeros" and self._usual_scales:  # a norm of equal values is zero, or only rounding noise
            self._scales = list(map(max, self._scales, self._usual_scales))

    @cached_property
    def relative_tolerance(self) -> float:
        """The coarsest type among inputs and outputs decides."""
        tensors = [*self.expected, *(each.tensor for each in self.guarded)]
        defaults = [DEFAULT_TOLERANCES.get(str(each.real.dtype).removeprefix("torch."), 0) for each in tensors]
        default = max(*defaults, TF32_TOLERANCE * self.spec.tf32) or DEFAULT_TOLERANCES["float32"]
        return min(self.size.rtol or default, comparing.MOST_RTOL)

    def _tolerance(self, scale: float) -> comparing.Tolerance:
        return comparing.Tolerance(self.relative_tolerance, scale, self.size.atol or 0)

    def _is_rounding(self, at: int, got: torch.Tensor) -> bool:
        """In a long sum the reference is itself off by more than the tolerance, so float64 decides between them."""
        if self.size.uses_triton or any(self._updated) or not got.is_floating_point():
            return False
        try:
            wide = [each.double() if each.is_floating_point() else each for each in tensors_in(self._drawn)]
            with on_device(self.device):
                exact = tensors_in(copy.deepcopy(self.reference).double()(*self._holding(wide)))[at]
        except Exception:  # no float64 form of an operation, or no room
            return False
        tolerance = self._tolerance(self._scales[at])
        own, theirs = (comparing.largest_error(each, exact, tolerance.floor) for each in (self.expected[at], got))
        return theirs <= tolerance.relative + (OWN_ERROR_MULTIPLE * own if math.isfinite(own) else 0)

    def check_outputs(self, result: Any) -> None:
        outputs = tensors_in(result)
        if len(outputs) != len(self.expected):
            raise KbError(f"It returns {len(outputs)} tensors, and the reference {len(self.expected)}.")
        for at, (got, want) in enumerate(zip(outputs, self.expected, strict=True)):
            name = "The output" if len(outputs) == 1 else f"Output {at + 1}"
            if type(got) not in (torch.Tensor, nn.Parameter):
                raise KbError(f"{name} is a {type(got).__name__}, which could put its work off. Return a plain tensor.")
            mine, right = (f"{each.dtype}{list(each.shape)} on {each.device}" for each in (got, want))
            if mine != right:
                raise KbError(f"{name} is {mine}, and the reference's is {right}.")
            if self.spec.stochastic:
                fault = comparing.distribution_difference(got, want)
            else:
                fault = comparing.difference(got, want, self._tolerance(self._scales[at]))
            if fault and got.is_floating_point() and (count := unwritten(got)):
                raise KbError(f"{name} has {count:,} elements that were never written, or come from such memory.")
            if fault and (self.spec.stochastic or not self._is_rounding(at, got)):
                raise KbError(f"{name} is wrong: {fault}.")

    def check_inputs(self) -> None:
        for given, value, updated in zip(self.guarded, tensors_in(self._drawn), self._updated, strict=True):
            if not updated and not same_bits(given.tensor, value):
                raise KbError(f"It changes {given.name}, and the reference does not. Write to a new tensor.")
            if updated and not self.spec.stochastic:
                tolerance = self._tolerance(comparing.mean_magnitude(value))
                if fault := comparing.difference(given.tensor, value, tolerance):
                    raise KbError(f"The reference updates {given.name} in place, and so must a candidate: {fault}.")

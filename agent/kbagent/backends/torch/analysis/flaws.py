"""Flaws that make a task a poor test, found by running it on the CPU at a reduced size."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import torch
from pydantic import BaseModel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from kbagent.backends.torch.analysis import aten
from kbagent.backends.torch.problem import ModuleAtSize
from kbagent.backends.torch.running import on_device, quietly, tensors_in

# Of the largest tensor. Much less leaves groups of one channel, whose mean is constant where the timed size's is not.
CHECKED_ELEMENTS = 2**19
DRAWS = 3
WIDE_SCALE = 10  # takes normal draws past the bends of clamps, tanh and the like
SAMPLED_ELEMENTS = 2**14  # kept of each intermediate result, to find where the input is lost
NEARLY_CONSTANT = 1e-3  # of each output value: about the tolerance that float16 or TF32 needs
UNCHANGED = 1e-10  # of the values before it: far above float64's rounding and far below float32's
_BY_SIGN = ("relu", "leaky_relu", "elu", "celu", "_prelu_kernel", "abs", "sign", "sgn", "rrelu_with_noise", "threshold")
_BOUNDING = ("hardtanh", "clamp", "clamp_min", "maximum")


class Flaw(BaseModel):
    """One reason why a task is a poor test."""

    kind: Literal["degenerate", "nearly-constant", "one-signed-inputs", "unread-input", "loose-tolerance"]
    message: str


@dataclass
class _Run:
    outputs: list[torch.Tensor] = field(default_factory=list)
    samples: list[tuple[str, torch.Tensor]] = field(default_factory=list)
    idle: dict[int, str] = field(default_factory=dict)
    """The operations, by position, that treat negative numbers apart and met none."""
    met_negatives: set[int] = field(default_factory=set)


class _Watcher(TorchDispatchMode):
    def __init__(self, run: _Run) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.run = run

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = aten.name_of(op)
        before = args[0].clone() if name in (*_BY_SIGN, *_BOUNDING) else None
        result = op(*args, **(kwargs or {}))
        if not aten.is_free(op) and (made := tensors_in(result)):
            if before is not None and (before < 0).any():
                self.run.met_negatives.add(len(self.run.samples))
            elif before is not None and (name in _BY_SIGN or torch.equal(before, result)):
                self.run.idle[len(self.run.samples)] = name
            flat = made[0].flatten()
            self.run.samples.append((name, flat[:: flat.numel() // SAMPLED_ELEMENTS | 1].to(torch.float64, copy=True)))
        return result


def _run(model: torch.nn.Module, inputs: list[Any], dtype: torch.dtype) -> _Run:
    run = _Run()
    copies = tree_map_only(torch.Tensor, lambda x: x.to(dtype if x.is_floating_point() else None, copy=True), inputs)
    model.to(dtype)
    torch.default_generator.manual_seed(0)  # dropout's masks must not pass for a dependence on the input
    with _Watcher(run):
        result = model(*copies)
    outputs = [torch.view_as_real(each) if each.is_complex() else each for each in tensors_in(result)]
    run.outputs = [each.double() for each in outputs]
    return run


def _distance(first: torch.Tensor, second: torch.Tensor) -> float:
    if first.shape != second.shape or not torch.equal(first.isfinite(), second.isfinite()):
        return float("inf")
    return float((first - second).nan_to_num(0, 0, 0).abs().max()) if first.numel() else 0


def _symptom(model: torch.nn.Module, draws: list[list[Any]]) -> tuple[str | None, list[_Run]]:
    """How the output fails to depend on the input: the draws change it by no more than float32 rounds it."""
    single = _run(model, draws[0], torch.float32)
    try:
        first, dtype = _run(model, draws[0], torch.float64), torch.float64
    except RuntimeError:  # the model holds or makes float32 tensors that are no weights
        first, dtype = single, torch.float32
    noise = [_distance(*pair) for pair in zip(single.outputs, first.outputs, strict=True)]
    runs, largest = [first], 0.0
    for inputs in draws[1:]:
        runs.append(_run(model, inputs, dtype))
        change = [_distance(*pair) for pair in zip(first.outputs, runs[-1].outputs, strict=True)]
        if any(each > limit or each == float("inf") for each, limit in zip(change, noise, strict=True)):
            return None, runs
        largest = max([largest, *change])
    if not first.outputs:
        return None, runs
    if not any(each.isfinite().any() for each in first.outputs):
        return "is never finite", runs
    if not any(each.any() for each in (*first.outputs, *single.outputs)):
        return "is all zero", runs
    return ("changes only by rounding noise" if largest else "is constant"), runs


def _is_near(first: _Run, second: _Run) -> bool:
    pairs = list(zip(first.outputs, second.outputs, strict=True))
    return bool(pairs) and all(a.shape == b.shape and torch.allclose(a, b, NEARLY_CONSTANT, 0) for a, b in pairs)


def _where_lost(runs: list[_Run]) -> str:
    pairs = list(zip(runs[0].samples, runs[1].samples, strict=False))
    changes = [_distance(first, second) for (_, first), (_, second) in pairs]
    varying = [at for at, change in enumerate(changes) if change > UNCHANGED * max(changes)]
    lost = varying[-1] + 1 if varying else len(pairs)
    return f" The input is lost at operation {lost + 1}, {pairs[lost][0][0]}." if lost < len(pairs) else ""


def _draws(size: ModuleAtSize, change: Callable[[torch.Tensor], torch.Tensor] = lambda x: x) -> list[list[Any]]:
    draws = []
    for seed in range(1, DRAWS + 1):
        torch.default_generator.manual_seed(seed)
        draws.append(
            tree_map_only(torch.Tensor, lambda x: change(x) if x.is_floating_point() else x, size.inputs("cpu"))
        )
    return draws


def find_flaws(size: ModuleAtSize) -> list[Flaw]:
    with quietly(), on_device("cpu"), size.faults("running on the CPU"):
        size = replace(size)
        torch.default_generator.manual_seed(0)
        model, own = size.build(size.reference_class, "cpu"), _draws(size)
        symptom, runs = _symptom(model, own)
        if not symptom and all(_is_near(runs[0], _run(model, inputs, torch.float32)) for inputs in own[1:]):
            message = (
                f"Other inputs change the output by less than {NEARLY_CONSTANT:.1%}, so a constant may pass within the"
                " tolerance. Long sums average the inputs out: vary their scale from draw to draw, or from row to row."
            )
            return [Flaw(kind="nearly-constant", message=message)]
        idle = {at: name for at, name in runs[0].idle.items() if all(at in run.idle for run in runs)}
        floats = [each for each in tensors_in(own) if each.is_floating_point()]
        if not floats or not all((each >= 0).all() for each in floats):
            idle = {}
        if not symptom and not idle:
            return []
        wide_symptom, wide_runs = _symptom(model, _draws(size, lambda x: WIDE_SCALE * torch.randn_like(x)))
        if symptom:
            return [_degenerate(symptom, _where_lost(runs), _cause(model, own, bool(wide_symptom)))]
    if hidden := list(dict.fromkeys(name for at, name in idle.items() if at in wide_runs[0].met_negatives)):
        message = (
            f"No input is negative, so nothing tests what {' and '.join(hidden)} does below zero, and a kernel that"
            " leaves that out gives the same output. Draw the inputs with torch.randn."
        )
        return [Flaw(kind="one-signed-inputs", message=message)]
    return []


def _cause(model: torch.nn.Module, own: list[list[Any]], for_all_inputs: bool) -> str:
    if not for_all_inputs:
        return "Inputs of both signs and a wider range do change it: draw those."
    for weight in model.parameters():
        weight.add_(torch.randn_like(weight))
    if not _symptom(model, own)[0]:
        return "That holds for the weights as they start, such as a norm's scale of 1: draw them at random."
    return "Change the model, or choose another task."


def _degenerate(symptom: str, where: str, advice: str) -> Flaw:
    message = f"Degenerate task: the output {symptom}, so a kernel that computes nothing is right.{where} {advice}"
    return Flaw(kind="degenerate", message=message)

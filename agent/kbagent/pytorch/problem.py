"""A PyTorch task made ready to run: its model and inputs at the timed size, and at small ones."""

import inspect
import random
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from kbagent.pytorch.running import load_source, on_device, quietly, shapes_only, task_faults, tensors_in
from kbagent.pytorch.schema import Input, ModuleSpec, Variant
from kbagent.pytorch.sizes import Shrinker, Values, is_divisor, may_be_extent
from kbagent.pytorch.spec import dims_of
from kbagent.pytorch.task_constants import assignments, literal, parse_python, used_by
from kbagent.task import inside
from kbtool import expressions
from kbtool.files import read_text

__all__ = ["Problem", "Size", "load_source"]
Device = torch.device | str
_IMPORTS_TRITON = re.compile(r"^\s*(from|import)\s.*\btriton\b", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Size:
    problem: "Problem"
    variant: Variant
    values: Values
    """The YAML's dims, or the file's constants that shape its inputs and its model."""

    def __str__(self) -> str:
        shown = {name: tuple(value) if isinstance(value, list) else value for name, value in self.values.items()}
        return ", ".join(f"{name}={value}" for name, value in shown.items()) or "as written"

    @property
    def dtype(self) -> torch.dtype | None:
        """The timed size's, at every size. None leaves each tensor as the file makes it."""
        name = self.problem.spec.dtype or self.problem.spec.timed_variant.dtype
        return getattr(torch, name) if name else None

    @property
    def rtol(self) -> float | None:
        return self._tolerance("rtol")

    @property
    def atol(self) -> float | None:
        return self._tolerance("atol")

    def _tolerance(self, key: str) -> float | None:
        """A `ci` variant's own tolerance only counts if it was meant for the dtype that runs."""
        spec = self.problem.spec
        own = [self.variant] if self.variant.dtype in (None, spec.dtype or spec.timed_variant.dtype) else []
        given = (getattr(each, key) for each in (spec, *own, spec.timed_variant))
        return next((value for value in given if value is not None), None)

    @property
    def flop(self) -> float | None:
        return float(self._evaluate(self.variant.flop)) if self.variant.flop else None

    @property
    def uses_triton(self) -> bool:
        """Whether the reference does, so that it only runs on a GPU or in Triton's interpreter."""
        return bool(_IMPORTS_TRITON.search(self.problem.texts[self.problem.spec.reference_file]))

    def input_names(self, model: nn.Module, count: int) -> list[str]:
        parameters = inspect.signature(model.forward).parameters.values()
        names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
        return [*names, *(f"input {at + 1}" for at in range(len(names), count))][:count]

    def load(self, text: str, name: str) -> ModuleType:
        return load_source(text, name, self._dims)

    def faults(self, doing: str) -> AbstractContextManager[None]:
        """Wrap calls of the reference in this, and its errors become KbError with file and line."""
        return task_faults(self.problem.folder, self.problem.spec.reference_file, f"At {self}, {doing}")

    @cached_property
    def reference_class(self) -> type[nn.Module]:
        with self.faults("looking for `Model`"):
            model: type[nn.Module] = self._reference.Model
            if not (isinstance(model, type) and issubclass(model, nn.Module)):
                raise TypeError("it is no subclass of torch.nn.Module")
        return model

    def init_inputs(self) -> list[Any]:
        if (inits := self.problem.spec.inits) is None:
            return self._call("get_init_inputs")
        return [tuple(value) if isinstance(value := self._dim(init.dim), list) else value for init in inits]

    def inputs(self, device: Device) -> list[Any]:
        spec = self.problem.spec
        if spec.inputs:
            with self.faults("making the inputs"):
                return [self._draw(spec.inputs[name], device) for name in self.variant.params or spec.inputs]
        _ = self._reference  # imports must not run on the device
        with on_device(device):
            inputs = self._call("get_inputs")
        with self.faults("placing the inputs"):
            return list(tree_map_only(torch.Tensor, lambda tensor: self._place(tensor, device), inputs))

    def build(self, cls: type[nn.Module], device: Device) -> nn.Module:
        """Errors of any class but the reference pass as they are."""
        with self.faults("constructing Model") if cls is self.reference_class else nullcontext():
            with on_device(device):
                model = cls(*self.init_inputs())
            return model.to(device=device, dtype=self.dtype).train(self.problem.spec.training)

    @property
    def _dims(self) -> Values:
        return dims_of(self.variant, self.values)

    def _dim(self, name: str) -> Any:
        return self._dims[name] if name in self._dims else self._evaluate(name)

    def _evaluate(self, text: str) -> Any:
        return expressions.evaluate(text, self._dims)

    @cached_property
    def _reference(self) -> ModuleType:
        return self._module(self.problem.spec.reference_file)

    def _module(self, name: str) -> ModuleType:
        with task_faults(self.problem.folder, name, "Loading the task"):
            return self.load(self.problem.texts[name], name)

    def _call(self, function: str) -> list[Any]:
        spec = self.problem.spec
        found = getattr(self._reference, function, None)
        if not found and spec.reference and function in self.problem.texts[spec.source]:
            found = getattr(self._module(spec.source), function, None)
        with self.faults(f"{function}()"):
            result = found() if found else None
        return [] if result is None else list(result) if isinstance(result, list | tuple) else [result]

    def _place(self, tensor: torch.Tensor, device: Device) -> torch.Tensor:
        return tensor.detach().to(device=device, dtype=self.dtype if tensor.is_floating_point() else None)

    def _draw(self, described: Input, device: Device) -> torch.Tensor:
        shape = [self._evaluate(text) for text in described.shape]
        dtype = (self.dtype or torch.float32) if described.dtype == "inherit" else getattr(torch, described.dtype)
        if dtype.is_floating_point and self.problem.spec.dtype:
            dtype = self.dtype
        low, high = map(self._evaluate, described.range or ("0", "2"))
        if dtype and not dtype.is_floating_point:
            return torch.randint(low, high, shape, dtype=dtype, device=device)
        tensor = torch.empty(shape, dtype=dtype, device=device)
        return tensor.uniform_(low, high) if described.range else tensor.normal_()


class _Extremes(TorchFunctionMode):
    """Notes the elements of every tensor that is made."""

    def __init__(self) -> None:
        super().__init__()
        self.largest = 1

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self.largest = max([self.largest, *(tensor.numel() for tensor in tensors_in(result))])
        return result


class Problem:
    def __init__(self, spec: ModuleSpec, folder: Path) -> None:
        self.spec, self.folder = spec, folder
        self.texts = {name: read_text(inside(folder, name)) for name in (spec.source, spec.reference_file)}
        constants: Values = {}
        for name, text in self.texts.items() if not spec.inputs else ():
            tree = parse_python(text, str(folder / name))
            used = used_by(tree, "get_inputs") | used_by(tree, "get_init_inputs")
            written = {key: literal(value) for key, value in assignments(tree).items() if key in used}
            constants |= {key: value for key, value in written.items() if value is not None}
        self._constants = constants
        self.timed = Size(self, spec.timed_variant, constants | spec.timed_variant.dims | spec.sizes)

    def tested(self, rng: random.Random) -> list[Size]:
        """Small sizes at which the reference runs: first one of whole tiles, then ragged ones."""
        whole, ragged = [], []
        for size, shrinker in self._shrinkers:
            for long in (False, True):
                if (plan := shrinker.small(long=long)) is not None:
                    whole.append(replace(size, values=shrinker.apply(plan)))
                    moved = shrinker.ragged(plan, rng) if self.spec.ragged else plan
                    ragged.append(replace(size, values=shrinker.apply(moved)))
        # A file's further `ci` variants are tested too, each as written and once ragged.
        further = [each for pair in zip(whole[2::2], ragged[2::2], strict=True) for each in pair]
        unique = {str(size): size for size in [*whole[:1], *ragged[:2], *further]}
        return [size for size in unique.values() if self._runs_without_data or _runs(size)]

    def shrunk(self, elements: int) -> Size | None:
        """The timed size, with no tensor much above so many elements. It may fail if the model reads its values."""
        shrinker = self._timed_shrinker
        return None if (plan := shrinker.small(elements)) is None else replace(self.timed, values=shrinker.apply(plan))

    @cached_property
    def _runs_without_data(self) -> bool:
        """Not so a model that branches on its values. It is shrunk by its inputs, and proved on the CPU."""
        return _shapes(self.timed, forward=True) is not None

    @cached_property
    def _shrinkers(self) -> list[tuple[Size, Shrinker]]:
        _ = self.timed.reference_class  # a task that does not load is refused, not left without sizes
        settings = {name: value for name, value in self.spec.sizes.items() if not may_be_extent(name, value)}
        small = [Size(self, each, self._constants | each.dims | settings) for each in self.spec.variants.get("ci", [])]
        return [(size, self._shrinker(size)) for size in small] or [(self.timed, self._timed_shrinker)]

    @cached_property
    def _timed_shrinker(self) -> Shrinker:
        return self._shrinker(self.timed)

    def _shrinker(self, size: Size) -> Shrinker:
        def measure(values: Values) -> int:
            shapes = _shapes(replace(size, values=values), forward=self._runs_without_data)
            return shapes[0] if shapes else 0

        return Shrinker(size.values, list(self._extents(size)), measure)

    def _extents(self, size: Size) -> Iterator[str]:
        """A number that shapes no tensor is a setting, such as a factor, and is left alone."""
        before = _shapes(size, forward=self._runs_without_data)
        for name, value in size.values.items():
            if may_be_extent(name, value):
                doubled = [each * 2 for each in value] if isinstance(value, list) else value * 2
                after = replace(size, values=size.values | {name: doubled})
                if is_divisor(name) or _shapes(after, forward=self._runs_without_data) != before:
                    yield name


def _shapes(size: Size, *, forward: bool) -> tuple[int, list[torch.Size]] | None:
    """The elements of the largest tensor, and the shapes of inputs, weights and outputs. None if it fails."""
    try:
        with shapes_only(size.uses_triton), _Extremes() as extremes:
            size = replace(size)  # its module may keep tensors, which must not be left without data
            model, inputs = size.build(size.reference_class, "meta"), size.inputs("meta")
            outputs = tensors_in(model(*inputs)) if forward else []
    except Exception:
        return None
    shapes = [tensor.shape for tensor in (*tensors_in(inputs), *model.parameters(), *outputs)]
    return (extremes.largest, shapes) if all(tensor.numel() for tensor in outputs) else None


def _runs(size: Size) -> bool:
    if size.uses_triton:
        return size.values == size.problem._constants | size.variant.dims  # only its author's word can be had
    try:
        with quietly(), on_device("cpu"):
            size = replace(size)
            size.build(size.reference_class, "cpu")(*size.inputs("cpu"))
    except Exception:
        return False
    return True

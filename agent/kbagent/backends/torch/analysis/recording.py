"""Records each operation of a forward pass on tensors that hold no data."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from kbagent.backends.torch.analysis import aten
from kbagent.backends.torch.running import tensors_in

MAX_STEPS = 50_000  # ends a loop that waits for values, which never come
# These fetch single elements or rows of their first argument, not all of it.
_PICKING = ("embedding", "index", "index_select", "gather", "take")
_OVERWRITING = ("copy", "fill", "zero", "zeros_like", "ones_like", "full_like", "rand_like", "randn_like")

Value = tuple[int, int]
"""A storage, and the step that last wrote it: -1 for what was there before."""


def storage(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def bytes_of(tensor: torch.Tensor) -> int:
    """A broadcast element counts once, and so does one that several windows share."""
    distinct = math.prod(size for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if stride or not size)
    return min(distinct * tensor.element_size(), tensor.untyped_storage().nbytes())


@dataclass
class Step:
    """One recorded operation, with the bytes that it reads and writes."""

    name: str
    operator: str
    """A word of the wiki's vocabulary, or `triton` for a launch."""
    inputs: list[torch.Tensor]
    outputs: list[torch.Tensor]
    flop: int = 0
    axes: str | None = None
    windows: dict[tuple[Value, int, object], int] = field(default_factory=dict)
    """The bytes read, by value, its whole size, and the part of it."""
    reads: dict[Value, int] = field(default_factory=dict)
    writes: dict[Value, int] = field(default_factory=dict)

    @property
    def is_library(self) -> bool:
        return self.name in aten.LIBRARY_OPERATIONS and self.operator != "triton"

    @property
    def bytes(self) -> int:
        return sum(self.reads.values()) + sum(self.writes.values())


def _window(tensor: torch.Tensor) -> object:
    return tensor.storage_offset(), tuple(sorted(zip(tensor.stride(), tensor.shape, strict=True)))


def read_once(steps: Iterable[Step]) -> dict[Value, int]:
    """The bytes that the steps read of each value, if each part of it is fetched a single time."""
    windows: Counter[tuple[Value, int, object]] = Counter()
    for step in steps:
        for window, count in step.windows.items():
            windows[window] = max(windows[window], count)
    read: dict[Value, int] = {}
    for (value, whole, _), count in windows.items():
        read[value] = min(read.get(value, 0) + count, whole)
    return read


class Recorder(TorchDispatchMode):
    """Records each operation that PyTorch dispatches."""

    def __init__(self, *, paused: bool = False) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.steps: list[Step] = []
        self.given: set[int] = set()
        """The storages of inputs and weights."""
        self.reads_values = False
        self.paused = paused
        self.also_library: set[str] = set()
        self._writers: dict[int, int] = {}

    def value(self, tensor: torch.Tensor) -> Value:
        return storage(tensor), self._writers.get(storage(tensor), -1)

    def add(self, step: Step, first_bytes: int | None = None) -> None:
        if len(self.steps) >= MAX_STEPS:
            raise NotImplementedError(f"it runs more than {MAX_STEPS:,} operations")
        for at, tensor in enumerate(step.inputs):
            count = bytes_of(tensor) if at or first_bytes is None else min(bytes_of(tensor), first_bytes)
            step.windows[self.value(tensor), tensor.untyped_storage().nbytes(), _window(tensor)] = count
        step.reads = read_once([step])
        for tensor in step.outputs:
            if storage(tensor) in self._writers:  # a part may be written, so what was there is still needed
                step.reads.setdefault(self.value(tensor), 0)
            self._writers[storage(tensor)] = len(self.steps)
            step.writes[self.value(tensor)] = bytes_of(tensor)
        self.steps.append(step)

    def launched(self, name: str, arguments: list[Any]) -> None:
        tensors = tensors_in([getattr(each, "base", each) for each in arguments])  # a descriptor stands for its base
        fresh = [each for each in tensors if storage(each) not in self.given and storage(each) not in self._writers]
        self.add(Step(name, "triton", [each for each in tensors if all(each is not new for new in fresh)], fresh))

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, aten.name_of(op)
        if name == "_local_scalar_dense" and args[0].is_meta:
            self.reads_values = True
            return False if args[0].dtype == torch.bool else 1.0 if args[0].is_floating_point() else 1
        result = op(*args, **kwargs)
        if self.paused or aten.is_free(op):
            return result
        named = aten.named_arguments(op, args, kwargs)
        inputs = tensors_in([value for key, value in named.items() if key != "out"])
        outputs = [each for each in tensors_in(result) if each.numel()]
        self.reads_values |= name == "nonzero" or (name == "index" and any(e.dtype == torch.bool for e in inputs[1:]))
        operator = aten.operator_of(op, named)
        if name.endswith("_norm") or name.startswith(("nll_loss", "log_sigmoid")):
            outputs = outputs[:1]  # the others are saved for the backward pass
        first_bytes = 0 if name in _OVERWRITING or name.startswith("new_") else None
        if name in _PICKING and outputs:
            first_bytes = bytes_of(outputs[0])
        elif name.startswith("nll_loss"):
            first_bytes = inputs[1].numel() * inputs[0].element_size()
        flop, axes = aten.flop_of(op, operator, args, kwargs, result), aten.reduced_axes(name, operator, named)
        self.add(Step(name, operator, inputs, outputs, flop, axes), first_bytes)
        return result


class WholeAttention(TorchFunctionMode):
    """Records attention as one step, as a GPU runs it. Without a device PyTorch would spell it out."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is functional.multi_head_attention_forward:
            self.recorder.also_library |= aten.ATTENTIONS
        elif func in (torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu):
            self.recorder.also_library |= aten.RECURRENT
        if func is not functional.scaled_dot_product_attention:
            return func(*args, **kwargs)
        self.recorder.paused = True
        try:
            result = func(*args, **kwargs)
        finally:
            self.recorder.paused = False
        named = dict(zip(("query", "key", "value", "attn_mask", "dropout_p", "is_causal"), args, strict=False)) | kwargs
        scores = result.numel() // result.shape[-1] * named["key"].shape[-2]
        flop = 2 * scores * (named["query"].shape[-1] + result.shape[-1]) // (2 if named.get("is_causal") else 1)
        self.recorder.add(Step("scaled_dot_product_attention", "attention", tensors_in(named), [result], flop))
        self.recorder.also_library |= aten.ATTENTIONS
        return result

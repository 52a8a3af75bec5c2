"""Giving a candidate the reference's weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn
from torch.nn.modules.module import register_module_module_registration_hook as on_new_layer
from torch.nn.modules.module import register_module_parameter_registration_hook as on_new_parameter

from kbagent.backends.torch.device.memory import fingerprint, same_bits


def _weights(model: nn.Module) -> dict[str, torch.Tensor]:
    return dict([*model.named_parameters(), *model.named_buffers()])


def _is_constant(weight: torch.Tensor) -> bool:
    return weight.is_floating_point() and weight.numel() > 1 and bool(weight.min() == weight.max())


def vary_constant_weights(model: nn.Module) -> None:
    """A norm's weights start as ones and zeros, which a candidate could ignore."""
    statistics = [each for name, each in model.named_buffers() if name.endswith(("running_mean", "running_var"))]
    for weight in filter(_is_constant, (*model.parameters(), *statistics)):
        value = float(weight.max())
        weight.copy_(torch.rand_like(weight).add_(0.5).mul_(value) if value else torch.rand_like(weight) - 0.5)


@contextmanager
def given_early(reference: nn.Module, cls: type[nn.Module]) -> Iterator[None]:
    """The varied weights are set as the constructor assigns them, so that what it folds from them is right."""
    theirs = _weights(reference)

    def give(name: str, weight: torch.Tensor) -> None:
        if name in theirs and theirs[name].shape == weight.shape and _is_constant(weight):
            weight.detach().copy_(theirs[name])

    def layer(owner: nn.Module, name: str, new: nn.Module | None) -> None:
        for inner, weight in _weights(new).items() if new is not None and type(owner) is cls else ():
            give(f"{name}.{inner}", weight)

    def parameter(owner: nn.Module, name: str, new: nn.Parameter | None) -> None:
        if new is not None and type(owner) is cls:
            give(name, new)

    with on_new_layer(layer), on_new_parameter(parameter):
        yield


def share(reference: nn.Module, model: nn.Module) -> tuple[list[tuple[torch.Tensor, torch.Tensor]], str]:
    """Pairs by name, and the rest in order by shape. One with no partner relies on the seed that both share.

    Gives each weight with a copy of it, and what may explain a wrong output.
    """
    theirs, mine = _weights(reference), _weights(model)
    spare, shared, doubts = [name for name in mine if name not in theirs], [], []
    for name, weight in theirs.items():
        named = [name] * (name in mine)
        # The seed may have given it the same values already, transposed or packed as its kernel wants them.
        sized = [each for each in named or spare if mine[each].numel() == weight.numel() and weight.is_floating_point()]
        partner = next((each for each in sized if fingerprint(mine[each]) == fingerprint(weight)), None)
        if partner is None:
            partner = next((each for each in (*named, *spare) if mine[each].shape == weight.shape), None)
            if partner is None:
                doubts += [f"It has no counterpart of '{name}'."] * weight.is_floating_point()
                continue
            if not same_bits(mine[partner], weight):
                doubts.append(f"'{partner}' got its values after __init__, so anything derived from it there is stale.")
            mine[partner].copy_(weight)
        spare = [each for each in spare if each != partner]
        shared.append((mine[partner], mine[partner].clone()))
    advice = "Keep the reference's layers and parameters as they are named, and derive other forms as new tensors."
    return shared, f" {doubts[0]} {advice}" if doubts else ""

"""Whether an output is the reference's."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch

from kbagent.backends.cuda.arrays import moments_difference

CHUNK_ELEMENTS = 2**25  # outputs of several gigabytes must not be copied whole
MOMENT_ELEMENTS = 2**22
# An absolute tolerance above the outputs themselves, as is usual with a softmax, would let zeros pass.
MOST_ATOL_SHARE, MOST_RTOL = 0.05, 0.1


@dataclass(frozen=True)
class Tolerance:
    relative: float
    scale: float
    """The mean magnitude of the right output."""
    atol: float = 0

    @property
    def floor(self) -> float:
        """What an element near zero is measured against."""
        return max(self.scale, min(self.atol, MOST_ATOL_SHARE * self.scale) / self.relative)


def _chunks(tensor: torch.Tensor, like: torch.Tensor) -> Iterator[torch.Tensor]:
    dtype = torch.promote_types(like.dtype, torch.float32)
    return (chunk.to(dtype) for chunk in torch.split(tensor.detach().reshape(-1), CHUNK_ELEMENTS))


def is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def mean_magnitude(tensor: torch.Tensor) -> float:
    """Of the finite elements."""
    total = count = 0.0
    for chunk in _chunks(tensor, tensor):
        total += float(chunk.abs().nan_to_num(0, 0).sum(dtype=torch.float64))
        count += float(chunk.isfinite().sum())
    return total / max(count, 1)


def _errors(got: torch.Tensor, want: torch.Tensor, floor: float) -> Iterator[torch.Tensor]:
    """Where the reference is not finite, reordering may turn an infinity into NaN, so either passes."""
    for x, y in zip(_chunks(got, want), _chunks(want, want), strict=True):
        error = ((x - y).abs() / (y.abs() + floor)).nan_to_num(torch.inf, torch.inf)
        yield error.masked_fill_((x == y) | (~y.isfinite() & ~x.isfinite() & (x != -y)), 0)


def largest_error(got: torch.Tensor, want: torch.Tensor, floor: float) -> float:
    return max((float(each.max()) for each in _errors(got, want, floor) if each.numel()), default=0)


def difference(got: torch.Tensor, want: torch.Tensor, tolerance: Tolerance) -> str | None:
    if is_inexact(want):
        if largest_error(got, want, tolerance.floor) <= tolerance.relative:
            return None
        wrong = torch.cat([each > tolerance.relative for each in _errors(got, want, tolerance.floor)])
        limit = f"by more than the tolerance of {tolerance.relative:g}"
    elif (wrong := (got != want).reshape(-1)).any():
        limit = "(integers must be exact)"
    else:
        return None
    at = int(wrong.view(torch.uint8).argmax())
    example = f"element {at:,} is {got.reshape(-1)[at].item():.9g}, not {want.reshape(-1)[at].item():.9g}"
    return f"{int(wrong.sum()):,} of {got.numel():,} elements differ {limit}; {example}"


def distribution_difference(got: torch.Tensor, want: torch.Tensor) -> str | None:
    step = got.numel() // MOMENT_ELEMENTS + 1
    return moments_difference(*(each.detach().reshape(-1)[::step].double().cpu().numpy() for each in (got, want)))

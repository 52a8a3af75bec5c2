"""Tensors between guard bands, and poison that shows what was never written."""

from dataclasses import dataclass
from functools import cached_property

import torch

GUARD_BYTES = 2**16  # more than a tile that hangs over the end
POISON = 0xFF  # NaN in every float type


def raw_bytes(tensor: torch.Tensor) -> torch.Tensor:
    """All that the tensor spans, gaps included."""
    span = 1 + sum((extent - 1) * stride for extent, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.detach().as_strided([span if tensor.numel() else 0], [1]).view(torch.uint8)


def same_bits(first: torch.Tensor, second: torch.Tensor) -> bool:
    return torch.equal(raw_bytes(first), raw_bytes(second))


def fingerprint(tensor: torch.Tensor) -> int:
    """Equal for tensors that hold the same values in any order."""
    words = {1: torch.uint8, 2: torch.int16}.get(tensor.element_size(), torch.int32)
    chunks = torch.split(raw_bytes(tensor.contiguous()).view(words), 2**25)  # a sum widens what it is given
    return sum(int(chunk.sum(dtype=torch.int64)) for chunk in chunks)


def storage_address(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def unwritten(got: torch.Tensor, want: torch.Tensor) -> int:
    """How many floats are still poison where the reference has a number."""
    integers = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[got.element_size()]
    is_poison = got.detach().view(integers) == -1
    return int((is_poison & want.isfinite()).count_nonzero()) if is_poison.any() else 0


@dataclass(frozen=True)
class Guarded:
    """A tensor with a band of poison on each side."""

    name: str
    tensor: torch.Tensor
    bands: tuple[torch.Tensor, torch.Tensor]

    @classmethod
    def like(cls, model: torch.Tensor, name: str) -> "Guarded":
        """Poisoned, with the model's shape and strides."""
        whole = torch.full([raw_bytes(model).numel() + 2 * GUARD_BYTES], POISON, dtype=torch.uint8, device=model.device)
        inner = whole[GUARD_BYTES:-GUARD_BYTES].view(model.dtype).as_strided(model.shape, model.stride())
        return cls(name, inner, (whole[:GUARD_BYTES], whole[-GUARD_BYTES:]))

    @cached_property
    def band_addresses(self) -> list[tuple[int, int]]:
        return [(band.data_ptr(), band.data_ptr() + band.numel()) for band in self.bands]

    def is_intact(self) -> bool:
        return bool((torch.cat(self.bands) == POISON).all())

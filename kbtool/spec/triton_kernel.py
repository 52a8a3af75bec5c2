"""What Triton's compiler needs to know of a planned launch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TritonArgument:
    """All that Triton's compiler learns of an argument."""

    type: str
    by_16: bool = False
    is_one: bool = False


@dataclass(frozen=True)
class TritonKernel:
    """One specialization of a Triton kernel, to be compiled ahead of time."""

    name: str
    args: tuple[TritonArgument, ...]
    constants: tuple[tuple[str, int | float | str], ...]
    num_warps: int
    num_stages: int

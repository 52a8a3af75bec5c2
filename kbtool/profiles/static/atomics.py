"""Tells global atomics that may queue at a few addresses from those that are spread out or already reduced."""

from kbtool.profiles.static.dataflow import Dataflow, inputs
from kbtool.profiles.static.ptx import Instruction
from kbtool.profiles.static.strides import Lanes, Stride

_ACROSS_LANES = frozenset({"shfl", "redux", "vote", "match", "mma", "wmma", "wgmma"})


def may_contend(atomic: Instruction, stride: Stride, dataflow: Dataflow) -> bool:
    """For an atomic that all lanes issue. `stride` is that of its address."""
    if _is_reduced(atomic, dataflow):
        return False
    if stride == 0:
        return True
    if {"cas", "exch"} & set(atomic.modifiers):
        return False  # claims a slot, as in a hash table, which no reduction can replace
    address = atomic.address or ""
    origins = [dataflow.body[index] for index in dataflow.origins([address])]
    if any(_is_data(each) for each in origins):
        return True  # a histogram or a scatter
    if stride is Lanes.VARYING:
        return _keeps_part_of_an_index(origins)
    return stride is not Lanes.UNKNOWN and _is_shared_by_blocks(address, dataflow)


def _is_reduced(atomic: Instruction, dataflow: Dataflow) -> bool:
    """Whether the value was gathered from other threads first."""
    origins = [dataflow.body[index] for index in dataflow.origins(inputs(atomic))]
    return any(each.op in _ACROSS_LANES or each.space == "shared" for each in origins)


def _is_data(instruction: Instruction) -> bool:
    if instruction.op == "ld":
        return instruction.space not in ("param", "const")
    return instruction.op == "cvt" and instruction.is_float


def _keeps_part_of_an_index(origins: list[Instruction]) -> bool:
    """As in `sums[i % columns]` or `sums[i / columns]`. With both parts, each thread has an address of its own."""
    splits = [each for each in origins if each.op in ("div", "rem", "and", "shr")]
    return len(splits) == 1 and not any(each.op == "sub" for each in origins)


def _is_shared_by_blocks(address: str, dataflow: Dataflow) -> bool:
    """As in `sums[threadIdx.x]`: the kernel uses a block index that the address does not."""
    block_indices = {name for each in dataflow.body for name in inputs(each) if name.startswith("%ctaid")}
    return any(not dataflow.reads([address], name) for name in block_indices)

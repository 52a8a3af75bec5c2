"""Gives each instruction of a function its price, from what the rest of the function says about it."""

from collections import defaultdict
from collections.abc import Collection

from kbtool.profiles.static import costs
from kbtool.profiles.static.atomics import may_contend
from kbtool.profiles.static.costs import Price
from kbtool.profiles.static.dataflow import Dataflow
from kbtool.profiles.static.linear import LinearValues
from kbtool.profiles.static.ptx import Function, Instruction
from kbtool.profiles.static.strides import Lanes, Stride, stride_of

Base = frozenset[tuple[str, int]]
"""An address without its constant part."""


class Pricer:
    """Prices one function's instructions. Those in `one_lane` run on one lane, and so have no access pattern."""

    def __init__(self, function: Function, dataflow: Dataflow, strides: dict[str, Stride], one_lane: set[int]) -> None:
        self._dataflow = dataflow
        self._strides = strides
        self._one_lane = one_lane
        self._fp64_slots = costs.fp64_slots(function.target)
        self._values = LinearValues(dataflow)
        loads = [each for each in function.body if each.op in ("ld", "ldu") and each.space == "global"]
        self._has_double_data = any("f64" in load.modifiers for load in loads)
        self._loaded: dict[Base, dict[int, int]] = defaultdict(dict)  # the width at each offset
        for load in loads:
            base, offset = self._address(load)
            self._loaded[base][offset] = load.width_bytes

    def price(self, index: int, kinds: Collection[str]) -> Price:
        """`kinds` are those under which the instruction is counted."""
        instruction = self._dataflow.body[index]
        stride = Lanes.UNKNOWN if index in self._one_lane else stride_of(instruction, self._strides)
        if instruction.op in ("ld", "ldu", "st"):
            return costs.of_access(instruction, stride, self._bytes_used(instruction, stride))
        if instruction.op in ("atom", "red"):
            is_candidate = "global_atomics" in kinds and index not in self._one_lane
            is_contended = is_candidate and may_contend(instruction, stride, self._dataflow)
            return costs.of_atomic(instruction, is_contended, "same_address_atomics" in kinds)
        return costs.of_operation(instruction, kinds, self._fp64_slots, self._has_double_data)

    def _address(self, access: Instruction) -> tuple[Base, int]:
        register = self._values.of(access.address or "")
        return frozenset(register.terms.items()), register.constant + access.offset

    def _bytes_used(self, access: Instruction, stride: Stride) -> int:
        """Loads of neighbouring fields share their sectors in L1. Each store goes to L2 by itself."""
        if access.op == "st" or access.space != "global":
            return access.width_bytes
        reach = min(abs(stride), costs.SECTOR_BYTES) if isinstance(stride, int) else costs.SECTOR_BYTES
        base, offset = self._address(access)
        widths = self._loaded[base]
        near = sum(widths.get(offset + distance, 0) for distance in range(1 - reach, reach))
        return max(near, access.width_bytes)

"""Integer registers as sums of unknowns, so that a loop's start can be taken from its end.

The sums are estimates for the first thread of a typical block. A value that is only known to be small, such as
`n & 3`, is taken at its largest.
"""

import re
from dataclasses import dataclass, field

from kbtool.profiles.static.dataflow import Dataflow
from kbtool.profiles.static.ptx import Instruction

TYPICAL_BLOCK_THREADS = 256
MAX_SMALL_VALUE = 1024  # a larger mask or limit rounds or clamps a size, and says nothing of its value
MAX_DEPTH = 60  # of instructions followed back from a register

_INTEGER = re.compile(r"-?(?:0|[1-9]\d{0,19}|0x[0-9a-fA-F]{1,16})")
_SPECIAL = {
    **dict.fromkeys(("%tid.x", "%tid.y", "%tid.z", "%laneid"), 0),
    **{"%ntid.x": TYPICAL_BLOCK_THREADS, "%ntid.y": 1, "%ntid.z": 1, "WARP_SZ": 32},
}


@dataclass(frozen=True)
class Linear:
    """A constant plus multiples of registers whose values are not known."""

    constant: int = 0
    terms: dict[str, int] = field(default_factory=dict)

    @property
    def value(self) -> int | None:
        return None if self.terms else self.constant

    def plus(self, other: "Linear", times: int = 1) -> "Linear":
        terms = dict(self.terms)
        for register, factor in other.terms.items():
            terms[register] = terms.get(register, 0) + times * factor
        remaining = {register: factor for register, factor in terms.items() if factor}
        return Linear(self.constant + times * other.constant, remaining)


def unknown(register: str) -> Linear:
    return Linear(0, {register: 1})


class LinearValues:
    """The operands of one function as sums. A register that is set in several places stays an unknown."""

    def __init__(self, dataflow: Dataflow) -> None:
        self._dataflow = dataflow
        self._known = {name: Linear(value) for name, value in _SPECIAL.items()}

    def of(self, operand: str, depth: int = 0) -> Linear:
        if _INTEGER.fullmatch(operand):
            return Linear(int(operand, 0))
        if operand not in self._known:
            self._known[operand] = unknown(operand)
            writers = self._dataflow.writers(operand)
            if len(writers) == 1 and depth < MAX_DEPTH:
                self._known[operand] = self.set_by(writers[0], depth + 1) or unknown(operand)
        return self._known[operand]

    def set_by(self, index: int, depth: int = 0) -> Linear | None:
        """The result of one instruction, or None if it is no sum."""
        instruction = self._dataflow.body[index]
        if instruction.is_float or instruction.address or "hi" in instruction.modifiers:
            return None
        return _result(instruction, [self.of(operand, depth) for operand in instruction.operands[1:]])


def _product(a: Linear, b: Linear) -> Linear | None:
    for factor, other in ((a.value, b), (b.value, a)):
        if factor is not None and abs(factor) < 2**64:
            return Linear().plus(other, factor)
    return None


def _result(instruction: Instruction, sources: list[Linear]) -> Linear | None:
    match instruction.op, sources:
        case (("mov" | "cvt" | "cvta"), [a]):
            return a
        case "add", [a, b]:
            return a.plus(b)
        case "sub", [a, b]:
            return a.plus(b, -1)
        case "neg", [a]:
            return Linear().plus(a, -1)
        case "not", [a]:
            return Linear(-1).plus(a, -1)
        case "mul", [a, b]:
            return _product(a, b)
        case "mad", [a, b, c]:
            product = _product(a, b)
            return product.plus(c) if product else None
        case op, [a, b] if b.value is not None:
            return _by_constant(op, a, b.value)
    return None


def _by_constant(op: str, a: Linear, constant: int) -> Linear | None:
    if op == "shl":
        return Linear().plus(a, 1 << constant % 64)
    if op in ("and", "rem", "min") and 0 < constant <= MAX_SMALL_VALUE and a.value is None:
        return Linear(constant)
    if a.value is None:
        return None
    match op:
        case "shr":
            return Linear(a.value >> constant % 64)
        case "div" if constant:
            return Linear(a.value // constant)
        case "rem" if constant:
            return Linear(a.value % constant)
        case "and":
            return Linear(a.value & constant)
        case "or":
            return Linear(a.value | constant)
        case "min":
            return Linear(min(a.value, constant))
        case "max":
            return Linear(max(a.value, constant))
    return None

"""How much each register differs between neighbouring lanes: an affine analysis in %tid.x.

It takes a warp to be 32 consecutive values of threadIdx.x, and ignores control flow: a register that is set in
several places has a stride only if all agree.
"""

import re
from collections import Counter
from enum import Enum, auto
from typing import NamedTuple

from kbtool.profiles.static.dataflow import results
from kbtool.profiles.static.ptx import Function, Instruction

WARP_THREADS = 32
MAX_PASSES = 20  # a value changes at most a few times for each level of loop nesting


class Lanes(Enum):
    """How a register differs between lanes, where that is no known number."""

    RUNTIME = auto()
    """The lane times a value that is the same for the warp, but not known: a matrix's width."""
    VARYING = auto()
    """Depends on the lane in some other way."""
    UNKNOWN = auto()


Stride = int | Lanes


class LaneValue(NamedTuple):
    """What is known of a register: its stride between lanes, and its value if that is constant."""

    stride: Stride
    constant: int | None = None


_UNIFORM, _UNKNOWN = LaneValue(0), LaneValue(Lanes.UNKNOWN)
_INTEGER = re.compile(r"-?(?:0|[1-9]\d{0,19}|0x[0-9a-fA-F]{1,16})")
_OPAQUE = frozenset({"atom", "shfl", "vote", "match", "redux", "activemask", "elect"})


def analyse(function: Function, *, merges: bool = True) -> dict[str, Stride]:
    """Without `merges`, a register set in several places is unknown: lanes may have come by different branches."""
    steps = [(instruction, results(instruction)) for instruction in function.body if results(instruction)]
    writes = Counter(register for _, registers in steps for register in registers)
    written = set(writes)
    values: dict[str, LaneValue] = {"%tid.x": LaneValue(1), "%laneid": LaneValue(1)}
    if not merges:
        values |= {register: _UNKNOWN for register, count in writes.items() if count > 1}
    for _ in range(MAX_PASSES):
        before = dict(values)
        for instruction, registers in steps:
            sources = [_operand(text, values, written) for text in _sources(instruction)]
            if None in sources:
                continue  # set further down; the next pass has it
            value = _result(instruction, [source for source in sources if source], function.is_kernel)
            for register in registers:
                own = value if len(registers) == 1 else _other([value])
                values[register] = _join(values.get(register, own), own)
        if values == before:
            return {register: value.stride for register, value in values.items()}
    return {}


def stride_of(access: Instruction, strides: dict[str, Stride]) -> Stride:
    """Of the address of a load, a store or an atomic."""
    address = access.address or ""
    return strides.get(address, Lanes.UNKNOWN if address.startswith("%") else 0)  # a symbol is the same for all


def _sources(instruction: Instruction) -> list[str]:
    if address := instruction.address:
        return [address]
    return [part.strip("{}! ") for operand in instruction.operands[1:] for part in operand.split(",")]


def _operand(text: str, values: dict[str, LaneValue], written: set[str]) -> LaneValue | None:
    if text in values or text in written:
        return values.get(text)
    if _INTEGER.fullmatch(text):
        return LaneValue(0, int(text, 0))
    return LaneValue(Lanes.VARYING) if text.startswith("%lanemask") else _UNIFORM


def _join(a: LaneValue, b: LaneValue) -> LaneValue:
    if a.stride == b.stride:
        return a if a == b else LaneValue(a.stride)
    return _other([a, b])


def _other(sources: list[LaneValue]) -> LaneValue:
    """The result of an operation that is not affine."""
    if any(source.stride is Lanes.UNKNOWN for source in sources):
        return _UNKNOWN
    return _UNIFORM if all(source.stride == 0 for source in sources) else LaneValue(Lanes.VARYING)


def _add(a: LaneValue, b: LaneValue, sign: int = 1) -> LaneValue:
    if isinstance(a.stride, int) and isinstance(b.stride, int):
        return LaneValue(a.stride + sign * b.stride)
    if Lanes.RUNTIME in (a.stride, b.stride) and (isinstance(a.stride, int) or isinstance(b.stride, int)):
        return LaneValue(Lanes.RUNTIME)
    return _other([a, b])


def _multiply(a: LaneValue, b: LaneValue) -> LaneValue:
    lane, factor = (b, a) if a.stride == 0 else (a, b)
    if factor.stride != 0 or lane.stride in (0, Lanes.VARYING, Lanes.UNKNOWN):
        return _other([a, b])
    if isinstance(lane.stride, int) and factor.constant is not None:
        return LaneValue(lane.stride * factor.constant)
    return LaneValue(Lanes.RUNTIME)


def _by_constant(op: str, stride: int, constant: int) -> LaneValue | None:
    """Masks, shifts and divisions that take a thread's index apart into its lane and its warp."""
    if stride <= 0 or stride & (stride - 1):
        return None
    warp_span = stride * WARP_THREADS
    lane_bits = warp_span - stride
    if op == "and" and constant & lane_bits in (0, lane_bits):
        return LaneValue(stride if constant & lane_bits else 0)
    divisor = 1 << constant if op == "shr" and 0 <= constant < 64 else constant
    if op in ("shr", "div", "rem") and divisor > 0 and divisor % warp_span == 0:
        return LaneValue(stride if op == "rem" else 0)
    if op == "shr" and divisor > 0 and stride % divisor == 0:
        return LaneValue(stride // divisor)
    return None


def _result(instruction: Instruction, sources: list[LaneValue], is_kernel: bool) -> LaneValue:
    op, modifiers = instruction.op, instruction.modifiers
    if op in _OPAQUE or not sources:
        return _UNKNOWN
    if instruction.address:
        # A kernel's parameters are the same for all lanes; a function's, a call's result and local memory are not.
        own_parameter = is_kernel and "_param_" in instruction.address
        private = instruction.space == "local" or (instruction.space == "param" and not own_parameter)
        return _UNKNOWN if private else _other(sources)
    if "hi" in modifiers or any(modifier.startswith(("f", "bf")) for modifier in modifiers):
        return _other(sources)
    match op, sources:
        case (("mov" | "cvt" | "cvta"), [a]):
            return a
        case (("add" | "sub"), [a, b]):
            return _add(a, b, -1 if op == "sub" else 1)
        case "or", [a, b] if a.stride == 0 or b.stride == 0:  # the compiler's add where no bits are shared
            return _add(a, b)
        case (("neg" | "not"), [a]):
            return _add(_UNIFORM, a, -1)
        case "mul", [a, b]:
            return _multiply(a, b)
        case "mad", [a, b, c]:
            return _add(_multiply(a, b), c)
        case "shl", [a, b] if b.stride == 0:
            return _multiply(a, LaneValue(0, None if b.constant is None else 1 << b.constant % 64))
        case (("min" | "max"), [a, b]) if a.stride == 0 or b.stride == 0:  # a clamp at the array's edge
            return _add(a, b)
        case "selp", [a, b, choice] if a.stride == b.stride and (choice.stride == 0 or a.stride != 0):
            return LaneValue(a.stride)
        case _, [LaneValue(int(stride)), LaneValue(0, int(constant))]:
            return _by_constant(op, stride, constant) or _other(sources)
    return _other(sources)

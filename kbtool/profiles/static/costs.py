"""What one warp's instruction costs, and how much of that a known cause is to blame for.

Costs are in issue slots: an FP32 FMA costs 1, and an SM has four slots per clock. They are round figures for an H100.
"""

import math
import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from kbtool.profiles.static.ptx import Instruction
from kbtool.profiles.static.strides import WARP_THREADS, Lanes, Stride

SECTOR_BYTES = 32  # from this stride on, every lane needs a sector of its own
BANKS = 32
BANK_BYTES = 4
LINE_BYTES = BANKS * BANK_BYTES

L1_PASS = 4  # one line of L1, or one word of each shared memory bank, per clock
SECTOR = 6  # between L2's rate and DRAM's
SPECIAL_FUNCTION = 4  # 8 on a unit of its own, beside which other instructions issue
DIVISION_32, DIVISION_64 = 20, 70
PRECISE_DIVISION = 16
FP64_CONVERSION = 8
FULL_RATE_FP64, LOW_RATE_FP64 = 2, 64
FP64_DIVISION_STEPS, FP64_LIBRARY_STEPS = 12, 80  # in FP64 instructions
LIBRARY_FUNCTION, POWER_FUNCTION = 18, 40  # the instructions that an intrinsic saves
DIVERGENT_CONSTANT = 16 * L1_PASS  # one pass per address, with half of the lanes taken to differ
SCATTERED_ATOMIC = 2 * SECTOR * WARP_THREADS  # each lane reads and writes a sector
SAME_ADDRESS_ATOMIC = 8 * SCATTERED_ATOMIC  # all SMs wait for one unit
TENSOR_FMAS_PER_SLOT = 512
SHAPELESS_MMA = 4096  # tcgen05, which one thread issues for the block

POWER_SPLIT = "-1060439283"  # the bit pattern with which powf and log2f split their argument
_FULL_RATE_FP64_TARGETS = frozenset({"sm_60", "sm_70", "sm_80", "sm_90", "sm_100"})
_SPECIAL_FUNCTIONS = frozenset({"ex2", "lg2", "sin", "cos", "tanh", "rcp", "rsqrt", "sqrt", "div"})
_FOLDED = frozenset({"mov", "cvta"})  # ptxas leaves few of these


class Cost(NamedTuple):
    """Slots on each of the three parts of the card that work at the same time."""

    math: float = 0
    l1: float = 0
    memory: float = 0

    def plus(self, other: "Cost", times: float = 1) -> "Cost":
        return Cost(self.math + times * other.math, self.l1 + times * other.l1, self.memory + times * other.memory)

    @property
    def time(self) -> float:
        """Between the largest part and the sum of all, as they overlap but never fully."""
        return math.hypot(*(max(0, part) for part in self))


class Price(NamedTuple):
    """An instruction's cost, and the part of it that would go if `cause` were fixed."""

    cost: Cost
    cause: str | None = None
    avoidable: Cost = Cost()


def conflict_ways(stride: int, width: int) -> int:
    """How many turns the busiest bank takes. Wide accesses go a half or a quarter of the warp at a time."""
    lanes = min(WARP_THREADS, BANKS * BANK_BYTES // width)
    words = {(lane * stride + byte) // BANK_BYTES for lane in range(lanes) for byte in range(0, width, BANK_BYTES)}
    return max(Counter(word % BANKS for word in words).values())


def fp64_slots(target: str | None) -> int:
    return FULL_RATE_FP64 if (target or "sm_90").rstrip("af") in _FULL_RATE_FP64_TARGETS else LOW_RATE_FP64


def _blame(cause: str, cost: Cost, fixed: Cost) -> Price:
    return Price(cost, cause, cost.plus(fixed, -1))


def _coalesced(width: int) -> Cost:
    warp_bytes = WARP_THREADS * width
    return Cost(1, L1_PASS * max(1, warp_bytes / LINE_BYTES), SECTOR * warp_bytes / SECTOR_BYTES)


def of_access(instruction: Instruction, stride: Stride, bytes_used: int) -> Price:
    """A load or a store. `bytes_used` is what the lane's loads take, together, from around this address."""
    width = instruction.width_bytes
    match instruction.space:
        case "param":
            return Price(Cost())
        case "const" if stride in (0, Lanes.UNKNOWN):
            return Price(Cost(1))
        case "const":
            return _blame("divergent_constant", Cost(1, DIVERGENT_CONSTANT), Cost(1, L1_PASS))
        case "local":
            return _blame("local_array", _coalesced(width), Cost(1))
        case "shared":
            return _of_shared(stride, width)
        case "global":
            return _of_global(instruction, stride, bytes_used)
    return Price(_coalesced(width))


def _of_shared(stride: Stride, width: int) -> Price:
    passes = 1 if stride == 0 else max(1, width // BANK_BYTES)
    ways = conflict_ways(stride, width) if isinstance(stride, int) else 1
    if ways == 1:
        return Price(Cost(1, L1_PASS * passes))
    return _blame("bank_conflict", Cost(1, L1_PASS * passes * ways), Cost(1, L1_PASS * passes))


def _of_global(instruction: Instruction, stride: Stride, bytes_used: int) -> Price:
    width = instruction.width_bytes
    if stride == 0:
        return Price(Cost(1, L1_PASS))
    if stride is Lanes.RUNTIME:
        apart = LINE_BYTES
    elif isinstance(stride, int):
        apart = abs(stride)
    else:
        return Price(_coalesced(max(width, BANK_BYTES)))
    if apart <= width and width < BANK_BYTES:  # a narrow request takes as long as one of whole words
        return _blame("narrow_access", _coalesced(BANK_BYTES), _coalesced(width))
    if apart <= width:
        return Price(_coalesced(width))
    ideal = _coalesced(width)
    lines = max(1, WARP_THREADS * min(apart, LINE_BYTES) / LINE_BYTES)
    waste = max(1, min(apart, SECTOR_BYTES) / bytes_used)
    cost = Cost(1, L1_PASS * lines, ideal.memory * waste)
    pattern = "gapped" if apart < SECTOR_BYTES else "strided"
    return _blame(f"{pattern}_{'store' if instruction.op == 'st' else 'load'}", cost, ideal)


def of_atomic(instruction: Instruction, is_contended: bool, is_same_address: bool) -> Price:
    if instruction.space == "shared":
        return Price(Cost(1, 2 * L1_PASS))
    uncontended = Cost().plus(_coalesced(instruction.width_bytes), 2)
    if not is_contended:
        return Price(uncontended)
    slots = SAME_ADDRESS_ATOMIC if is_same_address else SCATTERED_ATOMIC
    return _blame("contended_atomic", Cost(1, L1_PASS, slots), uncontended)


def of_operation(instruction: Instruction, kinds: Collection[str], fp64: int, has_double_data: bool) -> Price:
    """Any other instruction, by the kinds under which it is counted. `fp64` is the cost of a double FMA."""
    if "fp64_conversions" in kinds:
        return _blame("fp64", Cost(max(FP64_CONVERSION, fp64)), Cost())
    if "fp64_arithmetic" in kinds or ("slow_math" in kinds and instruction.op == "call"):
        steps = (
            FP64_LIBRARY_STEPS if "slow_math" in kinds else FP64_DIVISION_STEPS if "precise_div_sqrt" in kinds else 1
        )
        return Price(Cost(steps * fp64)) if has_double_data else _blame("fp64", Cost(steps * fp64), Cost(steps))
    if "integer_divisions" in kinds:
        return _blame("division", Cost(DIVISION_64 if "integer_divisions_64" in kinds else DIVISION_32), Cost(2))
    if "precise_div_sqrt" in kinds:
        return _blame("precise_math", Cost(PRECISE_DIVISION), Cost(SPECIAL_FUNCTION))
    if "slow_math" in kinds:  # it stands for an inlined function, whose other instructions have their own costs
        saved = POWER_FUNCTION if POWER_SPLIT in instruction.operands else LIBRARY_FUNCTION
        return Price(Cost(1), "precise_math", Cost(saved))
    return Price(_of_plain(instruction, kinds))


def _of_plain(instruction: Instruction, kinds: Collection[str]) -> Cost:
    op = instruction.op
    if "mma" in kinds:
        return Cost(_mma_slots(instruction))
    if op in ("ldmatrix", "stmatrix", "wmma"):
        return Cost(1, 4 * L1_PASS)
    if "shuffles" in kinds:
        return Cost(1, L1_PASS)
    if "async_copies" in kinds or op in ("tex", "tld4", "suld", "sust"):
        return _coalesced(16 if op == "cp" else BANK_BYTES)
    if op in _SPECIAL_FUNCTIONS:
        return Cost(SPECIAL_FUNCTION)
    return Cost() if op in _FOLDED else Cost(1)


def _mma_slots(instruction: Instruction) -> float:
    for modifier in instruction.modifiers:
        if shape := re.fullmatch(r"m(\d{1,3})n(\d{1,3})k(\d{1,3})", modifier):
            warps = 4 if instruction.op == "wgmma" else 1
            return math.prod(map(int, shape.groups())) / warps / TENSOR_FMAS_PER_SLOT
    return SHAPELESS_MMA

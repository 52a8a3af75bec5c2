"""How often each loop of a PTX function goes round, and whether it is the kind of loop that does a kernel's work."""

import math
from collections import Counter
from enum import Enum, auto
from typing import NamedTuple

from kbtool.profiles.static.dataflow import Dataflow, inputs
from kbtool.profiles.static.flow import Loop
from kbtool.profiles.static.linear import Linear, LinearValues, unknown
from kbtool.profiles.static.ptx import Instruction

RUNTIME_TRIPS = 256  # stands for a size that is only known at the launch
FEW_TRIPS = 8  # the steps of a tree over a block, or each thread's share of a tile
MAX_TRIPS = 2**20  # a larger constant is a limit that is not meant to be reached
COMPILER_UNROLL = 4  # the copies that nvcc makes of a small loop of run-time length

_ACCESSES = frozenset({"ld", "ldu", "st", "atom", "red", "cp"})
_FILLS = [{"st.shared"}, {"st.local"}]
_TILE_COPIES = [
    {"ld.global", "st.shared"},
    {"cp.shared"},
    {"ld.shared", "st.global"},
    {"ld.shared", "atom.global"},
    {"ld.shared", "red.global"},
]


class Length(Enum):
    """What kind of trip count a loop has."""

    SHORT = auto()
    """A wait, a retry, a remainder, a tree or the filling of a tile: never the reason for the code around it."""
    CONSTANT = auto()
    RUNTIME = auto()
    """Grows with the problem, so the code around it does not matter."""


class Trips(NamedTuple):
    """An estimate of how often a loop runs."""

    times: float
    length: Length


class TripCounter:
    """Estimates the trips of one function's loops from the tests that end them."""

    def __init__(self, dataflow: Dataflow) -> None:
        self._dataflow = dataflow
        self._body = dataflow.body
        self._values = LinearValues(dataflow)

    def of(self, loop: Loop) -> Trips:
        guards = [self._body[index].guard for index in loop.exits]
        predicates = [guard.lstrip("!") for guard in guards if guard]
        deciding = self._dataflow.origins(predicates, loop.members)
        if self._waits(loop, deciding):
            return Trips(1, Length.SHORT)
        accesses = self._accesses_if_only_copying(loop)
        counts = [count for predicate in predicates if (count := self._constant_trips(loop, predicate))]
        if counts:
            is_short = min(counts) <= FEW_TRIPS or accesses in _FILLS + _TILE_COPIES
            return Trips(min(counts), Length.SHORT if is_short else Length.CONSTANT)
        is_shared_out = self._dataflow.reads(predicates, "%tid")
        if accesses in _FILLS or (accesses in _TILE_COPIES and is_shared_out):
            return Trips(FEW_TRIPS / self._copies(loop), Length.SHORT)
        if any(self._halves_or_doubles(loop, index) for index in deciding):
            return Trips(FEW_TRIPS, Length.SHORT)
        return Trips(RUNTIME_TRIPS / self._copies(loop), Length.RUNTIME)

    def _waits(self, loop: Loop, deciding: set[int]) -> bool:
        """Whether the loop retries a compare-and-swap, or does nothing but poll a barrier or a flag."""
        polls = {index for index in deciding if _polls(self._body[index])}
        if not polls or self._has_counted_exit(loop, polls):
            return False
        if any(self._body[index].op == "mbarrier" or "cas" in self._body[index].modifiers for index in polls):
            return True
        return not loop.inner and not any(self._body[index].op in _ACCESSES for index in loop.members - polls)

    def _has_counted_exit(self, loop: Loop, polls: set[int]) -> bool:
        """Whether a loop that holds other loops also ends in a way that no poll decides."""
        guards = [(self._body[index].guard or "").lstrip("!") for index in loop.exits]
        return bool(loop.inner) and any(not polls & self._dataflow.origins([guard], loop.members) for guard in guards)

    def _constant_trips(self, loop: Loop, predicate: str) -> int | None:
        """The distance between the two sides of an exit test, over the step by which a trip closes it."""
        tests = [self._body[index] for index in self._dataflow.writers(predicate) if index in loop.members]
        if len(tests) != 1 or tests[0].op != "setp" or len(tests[0].operands) != 3:
            return None
        _, left, right = tests[0].operands
        gap = self._values.of(left).plus(self._values.of(right), -1)
        distance, step = Linear(gap.constant), Linear()
        for register, factor in gap.terms.items():
            course = self._start_and_step(loop, register)
            if course is None:
                return None
            distance = distance.plus(course[0], factor)
            step = step.plus(course[1], factor)
        if distance.value is None or not step.value:
            return None
        trips = max(1, -(-abs(distance.value) // abs(step.value)))
        return trips if trips <= MAX_TRIPS else None

    def _start_and_step(self, loop: Loop, register: str) -> tuple[Linear, Linear] | None:
        writers = self._dataflow.writers(register)
        inside = [index for index in writers if index in loop.members]
        outside = [index for index in writers if index not in loop.members]
        if not inside:
            return unknown(register), Linear()
        if len(inside) != 1 or len(outside) != 1:
            return None
        start = self._values.set_by(outside[0])
        following = self._values.set_by(inside[0])
        if start is None or following is None:
            return None
        return start, following.plus(unknown(register), -1)

    def _halves_or_doubles(self, loop: Loop, index: int) -> bool:
        """Whether an instruction shifts its own result of the trip before."""
        instruction = self._body[index]
        if instruction.op not in ("shr", "shl"):
            return False
        return index in self._dataflow.origins(inputs(instruction), loop.members)

    def _accesses_if_only_copying(self, loop: Loop) -> set[str]:
        instructions = [self._body[index] for index in loop.members]
        if loop.inner or any(each.op in ("bar", "barrier", "call") or _computes(each) for each in instructions):
            return set()
        return {f"{each.op}.{each.space}" for each in instructions if each.op in _ACCESSES and each.space != "param"}

    def _copies(self, loop: Loop) -> int:
        """How often the body seems to be unrolled. Without this, one pass over a row would outweigh the next."""
        if loop.inner:
            return 1
        instructions = [self._body[index] for index in loop.members]
        repeats = Counter((each.op, each.space) for each in instructions if each.op in _ACCESSES or _computes(each))
        return math.gcd(COMPILER_UNROLL, *repeats.values())


def _computes(instruction: Instruction) -> bool:
    return instruction.is_float and instruction.op not in _ACCESSES and instruction.op not in ("mov", "cvt", "selp")


def _polls(instruction: Instruction) -> bool:
    if instruction.op == "ld":
        return bool({"volatile", "acquire", "relaxed"} & set(instruction.modifiers))
    return instruction.op in ("mbarrier", "atom")

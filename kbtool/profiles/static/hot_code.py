"""Finds the code in which a kernel spends its time, and the share of that time that each cause costs.

A phase is the body of one loop without the loops inside it, or the code outside all loops. A phase that only
surrounds a loop that does the work is dropped. The others are weighed against each other by their cost.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kbtool.profiles.static.costs import Cost, Price
from kbtool.profiles.static.flow import Loop
from kbtool.profiles.static.strides import WARP_THREADS
from kbtool.profiles.static.trips import RUNTIME_TRIPS, Length, Trips

ONE_LANE_RUNS = 1 / WARP_THREADS
LEAST_PHASE_SHARE = 0.05  # of the time of all phases
MAX_CALL_DEPTH = 32

Place = tuple[str, int]
"""A function's symbol, and an instruction's index in it."""
Phase = dict[Place, float]
"""How often a thread runs each instruction."""


class PricedFunction(NamedTuple):
    """What weighing needs to know of one function. Instructions that never run have no price."""

    prices: dict[int, Price]
    lines: list[str | None]
    callees: dict[int, list[str]]
    one_lane: set[int]
    alternatives: list[range]
    global_writes: set[int]
    loops: list[Loop]
    trips: Callable[[Loop], Trips]

    def runs(self, index: int) -> float:
        """How often a thread runs an instruction in one trip of the loop around it."""
        choices = sum(index in both_arms for both_arms in self.alternatives)
        lanes = ONE_LANE_RUNS if index in self.one_lane else 1
        return lanes * 0.5**choices


class Share(NamedTuple):
    """The part of the hot code's time that fixing a cause would save, and the line that costs the most."""

    pct: float
    line: str | None


@dataclass
class _Region:
    """One run of a function or of a loop's body, with all that it calls."""

    own: Phase = field(default_factory=dict)
    loops: dict[Place, Phase] = field(default_factory=dict)
    work_time: float = 0
    """Of the loops inside that are not short."""
    grows: bool = False
    """Whether one of them has a run-time length."""

    def add_loops_of(self, other: "_Region", times: float) -> None:
        for header, phase in other.loops.items():
            _add(self.loops.setdefault(header, {}), phase, times)
        self.work_time += times * other.work_time
        self.grows |= other.grows and times > ONE_LANE_RUNS


class _WeighedLoop(NamedTuple):
    header: Place
    body: _Region
    trips: Trips
    grows: bool
    writes_global: bool

    def is_beside_the_work_of(self, other: "_WeighedLoop") -> bool:
        """Whether this loop is an epilogue of its sibling, or the compiler's copy of it for an empty inner loop."""
        if self.body.grows:
            return False
        if other.body.grows and other.trips.length is self.trips.length:
            return True
        is_epilogue = self.writes_global and not self.grows and self.trips.times < RUNTIME_TRIPS
        return is_epilogue and other.grows


def _add(phase: Phase, other: Phase, times: float) -> None:
    for place, runs in other.items():
        phase[place] = phase.get(place, 0) + times * runs


class Weigher:
    """Weighs the functions of one module, each once."""

    def __init__(self, outline: Callable[[str], PricedFunction]) -> None:
        self._outline = outline
        self._functions: dict[str, _Region] = {}

    def hot_phases(self, kernel: str) -> list[Phase]:
        region = self._function(kernel, 0)
        phases = list(region.loops.values())
        if not self._only_surrounds_work(region):
            phases.append(region.own)
        times = [self._cost(phase).time for phase in phases]
        least = min(LEAST_PHASE_SHARE * sum(times), max(times, default=0) / 2)
        return [phase for phase, time in zip(phases, times, strict=True) if time >= least]

    def shares(self, phases: Iterable[Phase]) -> Mapping[str, Share]:
        """Of each cause that the phases have."""
        total = 0.0
        saved: dict[str, float] = defaultdict(float)
        by_line: dict[str, dict[str | None, float]] = defaultdict(lambda: defaultdict(float))
        for phase in phases:
            cost = self._cost(phase)
            total += cost.time
            fixed: dict[str, Cost] = {}
            for (symbol, index), runs in phase.items():
                outline = self._outline(symbol)
                _, cause, avoidable = outline.prices[index]
                if cause:
                    fixed[cause] = fixed.get(cause, cost).plus(avoidable, -runs)
                    by_line[cause][outline.lines[index]] += runs * avoidable.time
            for cause, rest in fixed.items():
                saved[cause] += cost.time - rest.time
        lines = {cause: Counter(costs).most_common(1)[0][0] for cause, costs in by_line.items()}
        return {cause: Share(100 * time / total, lines[cause]) for cause, time in saved.items()}

    def _cost(self, phase: Phase) -> Cost:
        total = Cost()
        for (symbol, index), runs in phase.items():
            total = total.plus(self._outline(symbol).prices[index].cost, runs)
        return total

    def _only_surrounds_work(self, region: _Region) -> bool:
        return region.grows or region.work_time > self._cost(region.own).time

    def _function(self, symbol: str, depth: int) -> _Region:
        if symbol not in self._functions:
            self._functions[symbol] = _Region()  # what a recursive call finds
            if depth < MAX_CALL_DEPTH:
                outline = self._outline(symbol)
                self._functions[symbol] = self._region(symbol, set(outline.prices), outline.loops, depth)
        return self._functions[symbol]

    def _region(self, symbol: str, members: set[int], loops: list[Loop], depth: int) -> _Region:
        outline = self._outline(symbol)
        region = _Region()
        for index in sorted(members.difference(*(loop.members for loop in loops))):
            runs = outline.runs(index)
            _add(region.own, {(symbol, index): 1}, runs)
            for name in outline.callees.get(index, []):
                callee = self._function(name, depth + 1)
                _add(region.own, callee.own, runs)
                region.add_loops_of(callee, runs)
        weighed = [self._loop(symbol, loop, members, depth) for loop in loops]
        for each in weighed:
            if not any(each.is_beside_the_work_of(other) for other in weighed):
                self._add_loop(region, each)
        return region

    def _loop(self, symbol: str, loop: Loop, members: set[int], depth: int) -> _WeighedLoop:
        outline = self._outline(symbol)
        body = self._region(symbol, loop.members & members, loop.inner, depth)
        trips = outline.trips(loop)
        grows = trips.length is Length.RUNTIME and bool(body.own) and loop.header not in outline.one_lane
        writes = not loop.members.isdisjoint(outline.global_writes)
        return _WeighedLoop((symbol, loop.header), body, trips, grows, writes)

    def _add_loop(self, region: _Region, loop: _WeighedLoop) -> None:
        body, times = loop.body, loop.trips.times
        region.add_loops_of(body, times)
        if times == 1:  # a wait or a retry belongs to the code around it
            _add(region.own, body.own, 1)
        elif not self._only_surrounds_work(body):
            _add(region.loops.setdefault(loop.header, {}), body.own, times)
        if loop.trips.length is not Length.SHORT:
            region.work_time += times * self._cost(body.own).time
        region.grows |= loop.grows

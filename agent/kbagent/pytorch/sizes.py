"""Finds small sizes at which a model still runs, by shrinking its extents one step at a time."""

import random
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

Values = dict[str, Any]
MAX_ELEMENTS = 2**15  # of any one tensor: Triton's interpreter then takes about a second a kernel
HOPELESS_ELEMENTS = 2**21  # a model that cannot shrink below this has no small size
MIN_EXTENT = 3  # smaller numbers are axes, or extents with a meaning, such as 1 to broadcast
SMALLEST_TILE = 16
RAGGED_TRIES = 6  # for each extent: two odd draws, then multiples of what may have to divide it

_SETTING = re.compile(r"kernel|stride|pad|dilat|pool|window|axis|axes|factor|^k_?size|seed", re.IGNORECASE)
_DIVISOR = re.compile(r"groups?$|heads?$|^n(um)?_?(group|head)", re.IGNORECASE)
_BATCH = re.compile(r"batch|^bs?$", re.IGNORECASE)


def _numbers(value: Any) -> list[int]:
    return [each for each in (value if isinstance(value, list) else [value]) if type(each) is int and each > MIN_EXTENT]


def may_be_extent(name: str, value: Any) -> bool:
    return bool(_numbers(value)) and not _SETTING.search(name)


def is_divisor(name: str) -> bool:
    return bool(_DIVISOR.search(name))


class Shrinker:
    """Extents that are equal stay equal, so a plan maps each old number to its new one.

    `measure` gives the elements of the largest tensor, or None where the model does not run.
    """

    def __init__(self, values: Values, extents: Collection[str], measure: Callable[[Values], int | None]) -> None:
        self.values, self.extents, self.measure = values, extents, measure
        self.numbers = {number: number for name in extents for number in _numbers(values[name])}
        self.divisors = self._named(_DIVISOR)
        others = {number for name in extents if not _BATCH.search(name) for number in _numbers(values[name])}
        self.batches = self._named(_BATCH) - others
        self._measured: dict[tuple[int, ...], int | None] = {}

    def _named(self, pattern: re.Pattern[str]) -> set[int]:
        return {number for name in self.extents if pattern.search(name) for number in _numbers(self.values[name])}

    def apply(self, plan: Mapping[int, int]) -> Values:
        def new(value: Any) -> Any:
            return [*map(new, value)] if isinstance(value, list) else plan.get(value, value)

        return {name: new(value) if name in self.extents else value for name, value in self.values.items()}

    def elements(self, plan: Mapping[int, int]) -> int | None:
        if (key := tuple(plan.values())) not in self._measured:
            self._measured[key] = self.measure(self.apply(plan))
        return self._measured[key]

    def small(self, *, long: bool = False) -> dict[int, int] | None:
        """Evenly small, or with `long`, as much as fits of the longest extent: a row that takes several tiles."""
        plan = dict(self.numbers)
        longest = max(plan, default=0)
        if (self.elements(plan) or 0) > MAX_ELEMENTS:
            for old in [*self.divisors, *self.batches]:
                if not (long and old == longest) and self.elements(plan | {old: 4}):
                    plan[old] = 4
        while (self.elements(plan) or 0) > MAX_ELEMENTS:
            order = sorted(plan, key=lambda old: (long and old == longest, -plan[old], old))
            now = self.elements(plan) or 0
            steps = [plan | {old: new} for old in order for new in _smaller(plan[old], now)]
            smaller = (each for each in steps if 0 < (self.elements(each) or 0) < now)
            # Two tensors may be equally large, so that no one step makes the largest smaller.
            if not (step := next(smaller, None) or next(filter(self.elements, steps), None)):
                break
            plan = step
        return plan if 0 < (self.elements(plan) or 0) <= HOPELESS_ELEMENTS else None

    def ragged(self, plan: dict[int, int], rng: random.Random) -> dict[int, int]:
        """Moves each extent off the multiples of a tile, where the model allows."""
        limit = 2 * max(self.elements(plan) or 0, MAX_ELEMENTS)
        for old in sorted(plan, key=lambda old: -plan[old]):
            if old in self.divisors:
                continue
            settings = [each for each in self.apply(plan).values() if type(each) is int and 1 < each < plan[old]]
            steps = [1, 1, *sorted({*(plan[each] for each in self.divisors), *settings, 2, 4, 8})]
            for step in steps[: RAGGED_TRIES + len(self.divisors)]:
                near = range(max(plan[old] * 3 // 4 // step, 1), plan[old] * 5 // 4 // step + 2)
                fits = [new for count in near if count % 2 and (new := count * step) % SMALLEST_TILE and new > 2]
                if fits and 0 < (self.elements(moved := plan | {old: rng.choice(fits)}) or 0) <= limit:
                    plan = moved
                    break
        return plan


def _smaller(extent: int, elements: int) -> list[int]:
    """The power of two below, else half. Far from the goal a longer stride comes first: each step runs the model."""
    power = 1 << (extent - 1).bit_length() - 1
    far = [power // 4] if extent > 1024 and elements > 64 * MAX_ELEMENTS else []
    return [new for new in dict.fromkeys([*far, power, extent // 2]) if new > MIN_EXTENT]

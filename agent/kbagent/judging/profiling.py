"""From the profiler's child to the readings that are stored with an attempt."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

from kbagent.outcome import Profiled
from kbtool.execution.children import Child
from kbtool.metrics.chips import is_used
from kbtool.probing.counters import REPORT_FILE, add_listings, details_page
from kbtool.profiles.model import KernelRun, total_ns
from kbtool.profiles.names import function_name
from kbtool.profiles.readers import read_profile

OwnPlace = Callable[[str], str | None]
"""Gives the candidate's line for a line of a file that was generated from it."""


def without_folders(launch: KernelRun, own_place: OwnPlace = lambda _: None) -> KernelRun:
    """A candidate is compiled in a temporary folder, which says nothing of where its lines are."""

    @cache
    def short(place: str) -> str:
        return own_place(place) or Path(place).name

    loop = launch.hot_loop
    return replace(
        launch,
        lines={name: short(place) for name, place in launch.lines.items()},
        hot_lines=[
            replace(each, line=short(each.line), awaited_line=each.awaited_line and short(each.awaited_line))
            for each in launch.hot_lines
        ],
        hot_loop=replace(loop, line=short(loop.line)) if loop and loop.line else loop,
    )


def _longest_place(launches: list[KernelRun], is_own: Callable[[str], bool]) -> int:
    own = [at for at, launch in enumerate(launches) if is_own(launch.name)]
    return max(own or range(len(launches)), key=lambda at: total_ns(launches[at]))


def longest_of(
    launches: list[KernelRun], is_own: Callable[[str], bool], own_place: OwnPlace = lambda _: None
) -> Profiled:
    """The longest of the candidate's own kernels, or a library's if it launches none."""
    longest = launches[_longest_place(launches, is_own)]
    all_ns = sum(map(total_ns, launches)) or 1
    profiled = Profiled.of(without_folders(longest, own_place))
    profiled.is_library = not is_own(longest.name)
    profiled.share_pct = 100 * total_ns(longest) / all_ns
    for launch in launches:
        if not is_own(launch.name):
            name = function_name(launch.name)
            profiled.library_pct[name] = profiled.library_pct.get(name, 0) + 100 * total_ns(launch) / all_ns
    return profiled


class NcuReport:
    """The report of an ncu that has ended. Reading it takes over a second, which can pass while the judge times."""

    def __init__(self, ncu: Child, seems_own: Callable[[str], bool], stack: ExitStack) -> None:
        """Starts reading. Only the judge's answer tells for certain which kernels are the candidate's own."""
        self._ncu, self._listed = ncu, set[int]()
        self._reading = stack.enter_context(ThreadPoolExecutor(1)).submit(self._read, seems_own)

    def _read(self, is_own: Callable[[str], bool]) -> list[KernelRun]:
        launches = read_profile(self._ncu.path("log"), keep=is_used).launches
        self._list_longest(launches, is_own)
        return launches

    def _list_longest(self, launches: list[KernelRun], is_own: Callable[[str], bool]) -> None:
        longest = _longest_place(launches, is_own)
        if longest not in self._listed:
            add_listings([launches[longest]], self._ncu.folder / REPORT_FILE, skipped=longest)
            self._listed.add(longest)

    def longest_launch(self, is_own: Callable[[str], bool], own_place: OwnPlace, *, with_details: bool) -> Profiled:
        """As `longest_of`, with that kernel's source lines."""
        launches = self._reading.result()
        self._list_longest(launches, is_own)
        profiled = longest_of(launches, is_own, own_place)
        if with_details:
            profiled.details = details_page(self._ncu.folder / REPORT_FILE, skipped=_longest_place(launches, is_own))
        return profiled

"""A kernel's SASS, instruction by instruction, and what it says of where the time goes.

Nsight Compute's listings come with executed counts and stall samples. nvdisasm's has neither, so there the nesting
of the loops has to say what is hot.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from kbtool.metrics.sass_counters import KERNEL_PATTERNS, PATTERNS
from kbtool.profiles.model import HotLine, HotLoop, KernelRun
from kbtool.profiles.sass_loops import SassLoop, find_loops, opcode_of
from kbtool.profiles.scoreboard import awaited

SHOWN_LINES = 5
LEAST_LINE_PCT = 3
LEAST_SAMPLES = 50  # with fewer, a line's share is mostly chance
LEAST_LOOP_SHARE = 0.25  # of the kernel's time; under it, the kernel as a whole is described
ASSUMED_TRIPS = 16  # of each loop, where nothing was counted
MATRIX_INSTRUCTION_COST = 32  # in ordinary instructions, where nothing was sampled
_PADDING = "NOP"


@dataclass(slots=True)
class SassLine:
    """One machine instruction, with what the profiler read at it."""

    address: int
    text: str
    line: str | None = None
    """As `file:line`, where the kernel was built with line information."""
    executed: float | None = None
    samples: float = 0
    stalls: dict[str, float] = field(default_factory=dict)
    """The samples by stall reason, where the report splits them."""
    is_line_guessed: bool = False
    """Library code whose caller is unknown has the line of the instruction before it."""


def describe(launch: KernelRun, listing: Iterable[SassLine]) -> None:
    """Gives the launch its hottest lines, its hot loop, and the `hot__` counters that detectors read."""
    code = sorted(listing, key=lambda each: each.address)
    if not code:
        return
    is_sampled = sum(each.samples for each in code) >= LEAST_SAMPLES
    loops = find_loops([each.address for each in code], [each.text for each in code])
    weights = [each.samples for each in code] if is_sampled else _estimated_weights(code, loops)
    loop = _hottest(loops, weights)
    places = sorted(loop.body) if loop else range(len(code))
    counts = _counts_per_pass(code, places, loop.header if loop else 0)
    share_pct = None
    if is_sampled:
        launch.hot_lines = _hot_lines(code)
        share_pct = round(100 * sum(weights[at] for at in places) / sum(weights), 1)
    mix = Counter[str]()
    for at, count in counts.items():
        mix[opcode_of(code[at].text)] += count  # type: ignore[assignment]
    del mix[_PADDING]
    launch.hot_loop = HotLoop(
        is_loop=loop is not None,
        share_pct=share_pct,
        line=_commonest_line(code, places, weights),
        mix={opcode: round(count, 1) for opcode, count in mix.most_common() if count >= 0.05},
    )
    launch.counters["hot__instructions"] = sum(mix.values())
    launch.counters["hot__is_loop"] = float(loop is not None)
    if share_pct is not None:
        launch.counters["hot__share_pct"] = share_pct
    for name, pattern in KERNEL_PATTERNS.items():
        launch.counters[f"listing__{name}"] = sum(bool(re.search(pattern, each.text)) for each in code)
    for name, pattern in PATTERNS.items():
        matching = [at for at in counts if re.search(pattern, code[at].text)]
        launch.counters[f"hot__{name}"] = sum(counts[at] for at in matching)
        if line := _commonest_line(code, matching, weights):
            launch.lines[f"hot__{name}"] = line


def _estimated_weights(code: Sequence[SassLine], loops: Sequence[SassLoop]) -> list[float]:
    """Time by instruction, from how often it ran or, failing that, from how deep in loops it lies."""
    depths = Counter(at for loop in loops for at in loop.body)
    weights = []
    for at, each in enumerate(code):
        runs = ASSUMED_TRIPS ** min(depths[at], 8) if each.executed is None else each.executed
        weights.append(runs * (MATRIX_INSTRUCTION_COST if opcode_of(each.text).endswith("MMA") else 1))
    return weights


def _hottest(loops: Sequence[SassLoop], weights: Sequence[float]) -> SassLoop | None:
    """The loop whose own instructions, without those of loops inside it, take the most time."""
    innermost: dict[int, int] = {}
    for loop in sorted(loops, key=lambda each: -len(each.body)):
        innermost |= dict.fromkeys(loop.body, loop.header)
    own: dict[int, float] = defaultdict(float)
    for at, header in innermost.items():
        own[header] += weights[at]
    hottest = max(loops, key=lambda each: own[each.header], default=None)
    if hottest and sum(weights[at] for at in hottest.body) > LEAST_LOOP_SHARE * sum(weights):
        return hottest
    return None


def _counts_per_pass(code: Sequence[SassLine], places: Iterable[int], start: int) -> dict[int, float]:
    """How often each instruction runs for each time that the first one does."""
    passes = code[start].executed
    if not passes:
        return dict.fromkeys(places, 1.0)
    return {at: executed / passes for at in places if (executed := code[at].executed)}


def _commonest_line(code: Sequence[SassLine], places: Iterable[int], weights: Sequence[float]) -> str | None:
    totals: dict[str, float] = defaultdict(float)
    for at in places:
        if line := code[at].line:
            totals[line] += weights[at]
    return max(totals, key=totals.__getitem__, default=None)


def _hot_lines(code: Sequence[SassLine]) -> list[HotLine]:
    """By source line or, with no line information, by instruction."""
    members: dict[str, list[int]] = defaultdict(list)
    for at, each in enumerate(code):
        members[each.line or f"SASS +{each.address - code[0].address:#x}"].append(at)
    total = sum(each.samples for each in code)
    shares_pct = {line: 100 * sum(code[at].samples for at in places) / total for line, places in members.items()}
    hottest = sorted(shares_pct, key=lambda line: -shares_pct[line])[:SHOWN_LINES]
    return [
        _hot_line(code, line, members[line], shares_pct[line]) for line in hottest if shares_pct[line] >= LEAST_LINE_PCT
    ]


def _hot_line(code: Sequence[SassLine], line: str, places: Sequence[int], share_pct: float) -> HotLine:
    stalls = Counter[str]()
    for at in places:
        stalls.update(code[at].stalls)
    stall = max(stalls, key=stalls.__getitem__, default=None)
    hottest = max(places, key=lambda at: code[at].samples)
    hot = HotLine(line, round(share_pct, 1), stall, opcode_of(code[hottest].text))
    waiting = max(places, key=lambda at: code[at].stalls.get(stall or "", 0))
    cause = awaited([each.text for each in code], [each.executed or 0 for each in code], waiting, stall)
    if cause is None:
        return hot
    return replace(hot, awaited_opcode=opcode_of(code[cause].text), awaited_line=code[cause].line)

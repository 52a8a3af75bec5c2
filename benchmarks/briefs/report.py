"""The tables and the chart of one half of the benchmark."""

import math
from collections.abc import Sequence
from statistics import mean

from benchmarks.briefs.results import RunResult, advantage, by_task, estimate, mean_speedup, speedups
from benchmarks.briefs.runs import ARMS, ROUNDS
from kbagent.trials.folder import BriefKind

FAILED = ("rejected", "compile-error", "unusable")
SPEEDUP_ROWS = {f"Speedup after round {at}": at for at in range(1, ROUNDS + 1)}
COLOURS = {"wiki": "#0072b2", "plain": "#d55e00"}
LEFT, TOP, STEP, HEIGHT = 60, 30, 110, 240
MOST_TICKS = 10


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])


def _share_of_library(results: Sequence[RunResult], arm: BriefKind) -> str:
    with_library = [each for each in results if each.library_us]
    shares = by_task(with_library, arm, lambda each: (each.library_us or 0) / each.best_us[-1])
    return f"{estimate(list(shares.values()))}, on {len(shares)} tasks" if shares else "unknown"


def _arm_column(results: Sequence[RunResult], arm: BriefKind) -> dict[str, str]:
    own = [each for each in results if each.arm == arm]
    verdicts = [verdict for each in own for verdict in each.verdicts if verdict != "stopped"]
    about = "about " if any(each.tokens_are_estimated for each in own) else ""
    column = {name: str(mean_speedup(results, arm, at)) for name, at in SPEEDUP_ROWS.items()}
    return column | {
        "Speed as a multiple of the baseline's": _share_of_library(results, arm),
        "Replies that failed": f"{sum(each in FAILED for each in verdicts)} of {len(verdicts)}",
        "Prompt tokens per run": f"{about}{mean(each.prompt_tokens for each in own):,.0f}",
        "Reply tokens per run": f"{about}{mean(each.reply_tokens for each in own):,.0f}",
    }


def _comparison(results: Sequence[RunResult]) -> str:
    at_the_end, in_half_the_rounds = advantage(results, ROUNDS, ROUNDS), advantage(results, ROUNDS // 2, ROUNDS)
    return (
        f"after {ROUNDS} rounds the wiki's kernels are {at_the_end} as fast as the plain arm's."
        f" After {ROUNDS // 2} they are {in_half_the_rounds} as fast as the plain arm's after {ROUNDS}."
    )


def tables(results: Sequence[RunResult]) -> str:
    wiki, plain = (_arm_column(results, arm) for arm in ARMS)
    quoted = {each.task: ", ".join(each.recipes) for each in results if each.recipes}
    last = [speedups(results, arm, ROUNDS) for arm in ARMS]
    tasks = [[task, *(f"{each[task]:.2f}×" for each in last), quoted.get(task, "")] for task in last[0]]
    paired = {name: str(advantage(results, at, at)) for name, at in SPEEDUP_ROWS.items()}
    rows = [[name, wiki[name], plain[name], paired.get(name, "")] for name in wiki]
    parts = [
        _table(["", *ARMS, "wiki over plain"], rows),
        _table(["Task", *ARMS, "Recipe in a prompt"], tasks),
        f"On all {len(tasks)} tasks, {_comparison(results)}",
    ]
    unaided = [each for each in results if each.task not in quoted]
    if quoted and unaided:
        parts.append(f"On the {len(tasks) - len(quoted)} with no recipe in a prompt, {_comparison(unaided)}")
    return "\n\n".join(parts)


def chart(results: Sequence[RunResult]) -> str:
    """An SVG of each arm's speedup by round, with its interval as a band."""
    series = {arm: [mean_speedup(results, arm, at) for at in range(ROUNDS + 1)] for arm in ARMS}
    highest = max(each.high for line in series.values() for each in line)
    tick_step = max(1, math.ceil((highest - 1) / MOST_TICKS))
    ticks = range(1, max(2, math.ceil(highest)) + tick_step, tick_step)
    top = ticks[-1]
    right, bottom = LEFT + STEP * ROUNDS, TOP + HEIGHT

    def y(speedup: float) -> float:
        return round(bottom - HEIGHT * (speedup - 1) / (top - 1), 1)

    def points(values: Sequence[float]) -> list[str]:
        return [f"{LEFT + STEP * at},{y(value)}" for at, value in enumerate(values)]

    shapes = ['<rect width="100%" height="100%" fill="white"/>']
    shapes.append(f'<text x="{LEFT}" y="16">Speedup over the original, with 95% intervals</text>')
    for tick in ticks:
        shapes.append(f'<path d="M{LEFT} {y(tick)}H{right}" stroke="#ccc"/>')
        shapes.append(f'<text x="{LEFT - 8}" y="{y(tick) + 4}" text-anchor="end">{tick:g}×</text>')
    for at in range(ROUNDS + 1):
        label = f"round {at}" if at else "start"
        shapes.append(f'<text x="{LEFT + STEP * at}" y="{bottom + 20}" text-anchor="middle">{label}</text>')
    for place, (arm, line) in enumerate(series.items()):
        band = [*points([each.high for each in line]), *reversed(points([each.low for each in line]))]
        means = " ".join(points([each.mean for each in line]))
        shapes.append(f'<polygon points="{" ".join(band)}" fill="{COLOURS[arm]}" opacity="0.15"/>')
        shapes.append(f'<polyline points="{means}" fill="none" stroke="{COLOURS[arm]}" stroke-width="2"/>')
        shapes.append(f'<text x="{right + 10}" y="{TOP + 20 * place + 4}" fill="{COLOURS[arm]}">{arm}</text>')
    size = f'width="{right + 60}" height="{bottom + 30}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])

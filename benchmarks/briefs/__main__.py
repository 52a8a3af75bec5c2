"""Measures what the wiki's briefs are worth to a model, beside plain ones. From the clone's root:

    python -m benchmarks.briefs run FOLDER --split test --model NAME

`run` takes every step. To collect the replies in another way, take `start` and then `submit` once per round: each
writes the next prompt.md of every run, and expects a reply.md beside it.
"""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter

from benchmarks.briefs import steps
from benchmarks.briefs.report import chart, tables
from benchmarks.briefs.results import RunResult, collect
from benchmarks.briefs.runs import ARMS, HERE, ROUNDS, Run, splits, started_runs
from kbagent.cli.optimize import REPLY_SECONDS
from kbagent.proposers.asking import AskingProposer
from kbagent.proposers.command import CommandProposer
from kbagent.proposers.model import ModelOptions, ModelProposer
from kbagent.trials.engine import Engine
from kbagent.trials.folder import read_trial
from kbtool.cli.common import say
from kbtool.errors import KbError
from kbtool.execution.gpu_lock import MOST_SEATS
from kbtool.execution.scope import side_by_side
from kbtool.files import write_atomic
from kbtool.pages.folder import bundled_wiki


def take_all(work: dict[str, Callable[[], None]]) -> None:
    """One run's failure does not stop the others.

    Runs go in waves, since one that joined late would keep the others from timing while it compiled.
    """
    failed, names = [], list(work)

    def take(name: str) -> None:
        try:
            work[name]()
        except KbError as error:
            failed.append(f"{name}: {error}")

    for first in range(0, len(names), MOST_SEATS):
        wave = names[first : first + MOST_SEATS]
        list(side_by_side([partial(take, name) for name in wave], MOST_SEATS))
    if failed:
        raise KbError("\n".join([*failed, "The other runs are saved, and the same command resumes."]))


def for_each_run(root: Path, step: Callable[[Run], None]) -> None:
    runs = started_runs(root)
    if not runs:
        raise KbError(f"{root} has no runs. Take the step `start` first.")
    runs.sort(key=lambda run: read_trial(run.trial).task.spec.kind)  # so that a wave's runs take about as long
    take_all({f"{run.task}/{run.folder.name}": partial(step, run) for run in runs})


def start(engine: Engine, root: Path, tasks: Sequence[str], repeats: int) -> None:
    def start_arm(runs: list[Run]) -> None:
        steps.start(engine, HERE / "tasks" / runs[0].task, runs)
        for run in runs:
            steps.prompt(engine, run)

    arms = [[Run(root, task, arm, repeat) for repeat in range(1, repeats + 1)] for task in tasks for arm in ARMS]
    take_all({f"{runs[0].task}/{runs[0].arm}": partial(start_arm, runs) for runs in arms})


def submit(engine: Engine, run: Run) -> None:
    steps.submit(engine, run)
    steps.prompt(engine, run)


def proposer(options: argparse.Namespace) -> AskingProposer:
    if bool(options.model) == bool(options.command):
        raise KbError("Give either --model or --command.")
    if options.command:
        return CommandProposer(options.command, options.timeout, say)
    key = os.environ.pop("OPENAI_API_KEY", "").strip()  # so that no candidate inherits it
    settings = ModelOptions(options.model, options.base_url, options.reply_tokens, options.effort)
    return ModelProposer(settings, key, options.timeout, say)


def report(root: Path) -> None:
    """A task counts once all its runs have ended."""
    runs, split_of = started_runs(root), splits()
    unfinished = {run.task for run in runs if run.open_round()}
    unfinished |= {run.task for run in runs if len({each.arm for each in runs if each.task == run.task}) < len(ARMS)}
    results = [collect(run, split_of[run.task]) for run in runs if run.task not in unfinished]
    if not results:
        raise KbError(f"No task in {root} has had its {ROUNDS} rounds in both arms.")
    write_atomic(root / "results.json", TypeAdapter(list[RunResult]).dump_json(results, indent=1).decode() + "\n")
    for split in sorted({each.split for each in results}):
        half = [each for each in results if each.split == split]
        write_atomic(root / f"{split}.svg", chart(half))
        print(f"## The {split} half\n\n{tables(half)}\n")
    if unfinished:
        print(f"Left out, because they have not ended: {', '.join(sorted(unfinished))}.")


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=["run", "start", "ask", "submit", "report"])
    parser.add_argument("folder", type=Path, help="where the runs, results.json and the charts go")
    parser.add_argument("--split", choices=["dev", "test"], default="dev", help="the half to start")
    parser.add_argument("--tasks", nargs="+", choices=splits(), metavar="TASK", help="start these instead")
    parser.add_argument("--repeats", type=int, choices=range(1, 11), default=2, metavar="N")
    for name in ("--model", "--effort", "--command"):
        parser.add_argument(name, help="as for `kbtool optimize`")
    parser.add_argument("--base-url", default=os.environ.get("OPENAI_BASE_URL"))
    parser.add_argument("--reply-tokens", type=int)
    parser.add_argument("--timeout", type=float, default=REPLY_SECONDS)
    parser.add_argument("--on", default=os.environ.get("KBTOOL_ON"), help="the machine that has the GPU")
    return parser.parse_args()


def main() -> None:
    options = read_options()
    root, engine = options.folder.resolve(), Engine(bundled_wiki(), lambda _: None, on=options.on)
    model = proposer(options) if options.step in ("run", "ask") else None
    if options.step in ("run", "start"):
        tasks = options.tasks or [task for task, split in splits().items() if split == options.split]
        start(engine, root, tasks, options.repeats)
    for _ in range(ROUNDS if options.step == "run" else 1):
        if model:
            for_each_run(root, partial(steps.ask, model))
        if options.step in ("run", "submit"):
            for_each_run(root, partial(submit, engine))
    if options.step in ("run", "report"):
        report(root)


if __name__ == "__main__":
    try:
        main()
    except KbError as error:
        say(f"error: {error}")
        sys.exit(2)

"""The steps of a run. Only `start` and `submit` need the GPU, and only `ask` needs the model."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.briefs.runs import ROUNDS, Round, RoundResult, Run
from kbagent.backends.kinds import find_task, read_task
from kbagent.proposers.asking import AskingProposer
from kbagent.proposers.directions import plan_round
from kbagent.proposers.prompts import write_prompt
from kbagent.proposers.replies import Unusable
from kbagent.trials.engine import Engine
from kbagent.trials.folder import Settings, Trial, read_trial
from kbtool.files import read_text, write_atomic


class StoredReply(AskingProposer):
    """Reads a reply as `kbtool optimize` would, but gives no second try."""

    bare_code = True

    def __init__(self, reply: str) -> None:
        super().__init__("the stored reply", lambda _: None)
        self._replies = iter([reply])

    def ask(self, prompt: str, trial: Trial) -> str | None:
        return next(self._replies, None)


def start(engine: Engine, task_folder: Path, repeats: Sequence[Run]) -> None:
    """The repeats of one arm share one measurement of the original."""
    first = repeats[0]
    if not first.trial.exists():
        engine.start(read_task(find_task(str(task_folder))), first.trial, Settings(rounds=ROUNDS, brief=first.arm))
    for run in repeats[1:]:
        if run.trial.exists():
            continue
        if len(read_trial(first.trial).state.attempts) == 1:
            shutil.copytree(first.trial, run.trial)
        else:
            start(engine, task_folder, [run])


def _close(run: Run, this_round: Round, verdict: str, recipe: str | None = None) -> None:
    best = read_trial(run.trial).best
    assert best.time_us
    library_us = min(best.baselines_us.values(), default=None)
    result = RoundResult(verdict=verdict, best_us=best.time_us, library_us=library_us, recipe=recipe)
    write_atomic(this_round.result, result.model_dump_json())


def prompt(engine: Engine, run: Run) -> None:
    """Small gains stop neither arm. The prompt does not name the run's folder, which would tell the arm."""
    this_round = run.open_round()
    if not this_round or this_round.prompt.exists():
        return
    brief = engine.resume(run.trial, {})
    if brief.stop:
        for unused in run.rounds[run.rounds.index(this_round) :]:
            _close(run, unused, "stopped")
        return
    trial = read_trial(run.trial)
    [direction] = plan_round(trial, engine.catalog(), width=1)
    write_atomic(this_round.prompt, write_prompt(trial, brief, direction).replace(str(trial.folder), "trial"))


def ask(proposer: AskingProposer, run: Run) -> None:
    this_round = run.open_round()
    if not this_round or not this_round.prompt.exists() or this_round.reply.exists():
        return
    try:
        reply = proposer.ask(read_text(this_round.prompt), read_trial(run.trial))
    except Unusable:
        reply = None
    write_atomic(this_round.reply, reply or "")


def submit(engine: Engine, run: Run) -> None:
    this_round = run.open_round()
    if not this_round or not this_round.reply.exists():
        return
    trial, brief = read_trial(run.trial), engine.status(run.trial)
    directions = plan_round(trial, engine.catalog(), width=1)
    submissions = StoredReply(read_text(this_round.reply)).propose(trial, brief, directions)
    if this_round == run.rounds[-1]:
        engine = replace(engine, counters=False)  # no prompt follows
    verdict = engine.submit(run.trial, submissions).last.verdict if submissions else "unusable"
    is_quoted = brief.recipe_source and brief.recipe_source in read_text(this_round.prompt)
    _close(run, this_round, verdict, brief.recipes[0] if is_quoted else None)

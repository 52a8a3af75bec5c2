"""The steps of a trial. The command line, the MCP server and `optimize` all drive these."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kbagent.backend import Backend, Context
from kbagent.backends.kinds import backend_class
from kbagent.outcome import Outcome
from kbagent.tasks.spec import Files, Task, inside
from kbagent.trials import DEFAULT_TOKENS
from kbagent.trials.brief import Brief, write_brief
from kbagent.trials.evaluation import evaluate
from kbagent.trials.folder import (
    Attempt,
    BriefKind,
    Settings,
    State,
    Trial,
    clear_killed_start,
    create_trial,
    editing,
)
from kbagent.trials.stopping import next_round
from kbagent.trials.submitting import MAX_BATCH, Submission, add_attempt, completed, find_repeat, now
from kbagent.trials.targets import check_target
from kbtool.compiled.cache import load_catalog
from kbtool.compiled.catalog import Catalog
from kbtool.errors import KbError
from kbtool.execution.address import open_runner
from kbtool.execution.job import Report
from kbtool.execution.scope import raise_if_cancelled
from kbtool.files import read_text
from kbtool.wording import counted


@dataclass
class Engine:
    """Takes trials through their steps. It holds a trial's lock only to change it, never while a candidate runs."""

    wiki: Path
    report: Report
    counters: bool = True
    tokens: int = DEFAULT_TOKENS
    private: bool = True
    """Whether briefs may hold pages that did not come with kbtool."""
    on: str | None = None
    """The address of the machine that has the GPU. None is this one."""
    verbose: bool = False
    """Whether the children's logs are reported."""
    brief: BriefKind | None = None
    """The kind of brief from this step on. None keeps the trial's own."""

    @contextmanager
    def _editing(self, folder: Path) -> Iterator[Trial]:
        with editing(folder) as trial:
            trial.state.settings.brief = self.brief or trial.state.settings.brief
            yield trial

    def catalog(self) -> Catalog:
        return load_catalog(self.wiki, private=self.private)

    def _evaluate(self, backend: Backend[Any], batch: list[Files], rival: Files | None) -> list[tuple[Outcome, str]]:
        return evaluate(backend, open_runner(self.on), batch, rival, verbose=self.verbose)

    def _brief(self, trial: Trial, *, whole: bool) -> Brief:
        return write_brief(trial, self.catalog(), whole=whole, tokens=self.tokens)

    def start(self, task: Task, folder: Path | None, settings: Settings) -> Brief:
        """Checks the reference against itself, and measures and diagnoses the original."""
        started = time.monotonic()
        spec, folder = task.spec, (folder or Path(f"{task.name}.trial")).resolve()
        clear_killed_start(folder)
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise KbError(f"{folder} exists. Resume it with `kbtool trial status`, or name another with --trial.")
        check_target(settings.target, spec)
        if spec.operator:
            self.catalog().vocabulary.require("operators", spec.operator)
        origin = spec.origin(task.folder)
        files = {each: read_text(inside(origin, each)) for each in spec.editable()}
        self.report("Checking and measuring the original")
        settings = settings.model_copy(update={"brief": self.brief or settings.brief})
        context = Context(task.folder, origin, files, self.report, self.counters, full_profile=settings.is_plain)
        [(outcome, log)] = self._evaluate(backend_class(spec.kind)(spec, context), [files], None)
        if outcome.status != "verified":
            errors = "".join(f"\n{each.file or ''}:{each.line or ''}: {each.message}" for each in outcome.errors)
            raise KbError(f"The original does not pass its own task. Mend it or its spec. {outcome.message}{errors}")
        cost = round(time.monotonic() - started, 1)
        first = Attempt(
            number=0,
            parent=None,
            round=0,
            date=now(),
            files=list(files),
            verdict="original",
            speedup=1,
            cost_seconds=cost,
            outcome=outcome,
        )
        state = State(name=task.name, origin=str(origin), settings=settings, attempts=[])
        raise_if_cancelled()
        create_trial(Trial(folder, state, task), first, files, log)
        return self.status(folder)

    def status(self, folder: Path) -> Brief:
        with self._editing(folder) as trial:
            return self._brief(trial, whole=True)

    def resume(self, folder: Path, given: Mapping[str, object]) -> Brief:
        """Goes on past a stop: `given` replaces settings, and the small gains so far no longer count."""
        with self._editing(folder) as trial:
            state = trial.state
            state.settings = Settings.model_validate({**state.settings.model_dump(), **given})
            check_target(state.settings.target, trial.task.spec)
            state.counted_from = state.attempts[-1].round
            return self._brief(trial, whole=True)

    def submit(self, folder: Path, submissions: Sequence[Submission], *, again: bool = False) -> Brief:
        """One round, however many candidates. A source that has a verdict already keeps it, unless `again`."""
        if not 1 <= len(submissions) <= MAX_BATCH:
            raise KbError(f"A round takes 1 to {MAX_BATCH} candidates, and these are {len(submissions)}.")
        started, catalog = time.monotonic(), self.catalog()
        with self._editing(folder) as before:  # a folder that cannot be written is refused now, not after the run
            submissions = [completed(each, before, catalog) for each in submissions]
        first_counted = len(before.state.attempts) if again else 1

        def repeat(submission: Submission, trial: Trial) -> Attempt | None:
            trusted = [each for each in trial.state.attempts[first_counted:] if not each.outcome.disturbed]
            return find_repeat(submission.files, trial, trusted)

        fresh: list[Files] = []
        for each in submissions:
            if each.files not in fresh and not repeat(each, before):
                fresh.append(each.files)
        results = []
        if fresh:
            what = f" {counted(len(fresh), 'candidate')}" if len(fresh) > 1 else ""
            self.report(f"Round {next_round(before)}: compiling, verifying and timing{what}")
            backend = before.backend(self.report, counters=self.counters)
            results = self._evaluate(backend, fresh, before.files(before.best.number))
        cost = round((time.monotonic() - started) / max(len(fresh), 1), 1)

        with self._editing(folder) as trial:
            raise_if_cancelled()
            this_round, first_new, attempts = next_round(trial), len(trial.state.attempts), []
            for each in submissions:
                attempt = repeat(each, trial)  # another caller may have added it meanwhile
                if attempt is None:
                    outcome, log = results[fresh.index(each.files)]
                    attempt = add_attempt(
                        trial, each, outcome, before.best, log=log, round=this_round, cost_seconds=cost
                    )
                attempts.append(attempt)
            trial.save()
            return write_brief(trial, catalog, whole=False, tokens=self.tokens, answered=attempts, first_new=first_new)

    def _choose(self, trial: Trial, number: int) -> Brief:
        if trial.attempt(number).outcome.status != "verified":
            raise KbError(f"Attempt {number} was not verified, so it cannot be accepted. Choose one that was.")
        trial.state.best, trial.state.counted_from = number, trial.state.attempts[-1].round
        return self._brief(trial, whole=False)

    def accept(self, folder: Path, number: int) -> Brief:
        """Makes a verified attempt the best, whatever its time."""
        with self._editing(folder) as trial:
            return self._choose(trial, number)

    def revert(self, folder: Path) -> Brief:
        """Goes back to the attempt that the best one was timed against."""
        with self._editing(folder) as trial:
            if trial.best.rival is None:
                raise KbError("The best attempt is the original, so there is nothing to revert.")
            return self._choose(trial, trial.best.rival)

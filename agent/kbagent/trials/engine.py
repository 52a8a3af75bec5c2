"""The steps of a trial. The command line, the MCP server and `optimize` all drive these."""

import datetime
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kbagent.backend import Context
from kbagent.backends.kinds import backend_class
from kbagent.outcome import Outcome
from kbagent.tasks.spec import Files, Task, inside
from kbagent.trials.brief import DEFAULT_TOKENS, Brief, write_brief
from kbagent.trials.folder import Attempt, Settings, State, Trial, Verdict, clear_killed_start, create_trial, editing
from kbagent.trials.stopping import next_round, parse_target
from kbtool.compiled.cache import load_catalog
from kbtool.compiled.catalog import Catalog
from kbtool.errors import KbError
from kbtool.evidence.statistics import median, uncertainty
from kbtool.files import read_text


def compare(outcome: Outcome) -> tuple[Verdict, float | None]:
    """Faster or slower only where the two medians lie further apart than their uncertainties together."""
    if outcome.status != "verified":
        return outcome.status, None
    gain = median(outcome.rival_samples_us) / median(outcome.samples_us)
    margin = 1 + uncertainty(outcome.samples_us) + uncertainty(outcome.rival_samples_us)
    if outcome.disturbed or 1 / margin <= gain <= margin:
        return "no-clear-change", gain
    return "faster" if gain > 1 else "slower", gain


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def _valid(text: str) -> str:
    """Arguments and JSON can hold lone surrogates, which no file can."""
    return text.encode(errors="replace").decode()


@dataclass
class Engine:
    wiki: Path
    report: Callable[[str], None]
    """Takes a line of progress."""
    counters: bool = True
    tokens: int = DEFAULT_TOKENS
    private: bool = True
    """Whether briefs may hold pages that did not come with kbtool."""

    def catalog(self) -> Catalog:
        return load_catalog(self.wiki, private=self.private)

    def _evaluate(self, task: Task, origin: Path, original: Files, files: Files, rival: Files | None) -> Outcome:
        context = Context(task.folder, origin, original, self.report, self.counters)
        return backend_class(task.spec.kind)(task.spec, context).evaluate(files, rival)

    def _brief(self, trial: Trial, *, whole: bool) -> Brief:
        return write_brief(trial, self.catalog(), whole=whole, tokens=self.tokens)

    def start(self, task: Task, folder: Path | None, settings: Settings) -> Brief:
        """Checks the reference against itself, and measures and diagnoses the original."""
        started = time.monotonic()
        spec, folder = task.spec, (folder or Path(f"{task.name}.trial")).resolve()
        clear_killed_start(folder)
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise KbError(f"{folder} exists. Resume it with `kbtool trial status`, or name another with --trial.")
        self._check_target(task, settings.target)
        if spec.operator:
            self.catalog().vocabulary.require("operators", spec.operator)
        origin = spec.origin(task.folder)
        files = {each: read_text(inside(origin, each)) for each in spec.editable()}
        self.report("Checking and measuring the original")
        outcome = self._evaluate(task, origin, files, files, None)
        if outcome.status != "verified":
            errors = "".join(f"\n{each.file or ''}:{each.line or ''}: {each.message}" for each in outcome.errors)
            raise KbError(f"The original does not pass its own task. Mend it or its spec. {outcome.message}{errors}")
        cost = round(time.monotonic() - started, 1)
        first = Attempt(
            number=0,
            parent=None,
            round=0,
            date=_now(),
            files=list(files),
            verdict="original",
            speedup=1,
            cost_seconds=cost,
            outcome=outcome,
        )
        state = State(name=task.name, origin=str(origin), settings=settings, attempts=[])
        create_trial(Trial(folder, state, task), first, files)
        return self.status(folder)

    @staticmethod
    def _check_target(task: Task, text: str | None) -> None:
        needs: dict[str, list[Literal["bytes", "flop"]]]
        needs = {"bandwidth": ["bytes"], "compute": ["flop"], "ceiling": ["bytes", "flop"]}
        keys = needs.get(parse_target(text).kind, []) if text else []
        if keys and not any(map(task.spec.counts, keys)):
            raise KbError(
                f"The target '{text}' needs `{keys[0]}` in a kernel task. Add it, or aim at a time or a speedup."
            )

    def status(self, folder: Path) -> Brief:
        with editing(folder) as trial:
            return self._brief(trial, whole=True)

    def resume(self, folder: Path, given: Mapping[str, object]) -> Brief:
        """Goes on past a stop: `given` replaces settings, and the small gains so far no longer count."""
        with editing(folder) as trial:
            state = trial.state
            state.settings = Settings.model_validate({**state.settings.model_dump(), **given})
            self._check_target(trial.task, state.settings.target)
            state.counted_from = state.attempts[-1].round
            return self._brief(trial, whole=True)

    def submit(
        self, folder: Path, changed: Files, note: str = "", pitfalls: Sequence[str] = (), parent: int | None = None
    ) -> Brief:
        """`changed` replaces files of the parent, which is the lead unless another is named."""
        with editing(folder) as trial:
            started, state, best, catalog = time.monotonic(), trial.state, trial.best, self.catalog()
            parent = trial.lead.number if parent is None else parent
            files = trial.files(parent)
            if unknown := sorted(changed.keys() - files.keys()):
                raise KbError(f"'{unknown[0]}' is not an editable file of this task. Those are: {', '.join(files)}.")
            followed = [catalog.entry(id).id for id in pitfalls]
            files |= {name: _valid(text) for name, text in changed.items()}
            self.report(f"Round {next_round(trial)}: compiling, verifying and timing")
            outcome = self._evaluate(trial.task, Path(state.origin), trial.files(0), files, trial.files(best.number))
            verdict, gain = compare(outcome)
            attempt = Attempt(
                number=len(state.attempts),
                parent=parent,
                round=next_round(trial),
                date=_now(),
                note=" ".join(_valid(note).split()),
                pitfalls=followed,
                files=list(files),
                verdict=verdict,
                rival=best.number if gain else None,
                gain=gain,
                speedup=gain and gain * (best.speedup or 1),
                cost_seconds=round(time.monotonic() - started, 1),
                outcome=outcome,
            )
            trial.add(attempt, files)
            state.best = attempt.number if verdict == "faster" else state.best
            trial.save()
            return self._brief(trial, whole=False)

    def _choose(self, trial: Trial, number: int) -> Brief:
        if trial.attempt(number).outcome.status != "verified":
            raise KbError(f"Attempt {number} was not verified, so it cannot be accepted. Choose one that was.")
        trial.state.best, trial.state.counted_from = number, trial.state.attempts[-1].round
        return self._brief(trial, whole=False)

    def accept(self, folder: Path, number: int) -> Brief:
        """Makes a verified attempt the best, whatever its time."""
        with editing(folder) as trial:
            return self._choose(trial, number)

    def revert(self, folder: Path) -> Brief:
        """Goes back to the attempt that the best one was timed against."""
        with editing(folder) as trial:
            if trial.best.rival is None:
                raise KbError("The best attempt is the original, so there is nothing to revert.")
            return self._choose(trial, trial.best.rival)

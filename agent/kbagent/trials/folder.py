"""A trial folder: the task, every attempt's files, and the tree that joins them. It can move between machines.

trial.json     the state, written atomically after every step
task/          the task as it was at the start
attempts/N/    each attempt's files, and in kbtool.log what its processes printed; 0 is the original
"""

import glob
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import BaseModel, PositiveInt, ValidationError

from kbagent.backend import Backend, Context
from kbagent.backends.kinds import backend_class, read_task
from kbagent.outcome import Outcome
from kbagent.tasks.spec import TASK_FILE, Files, Task, inside, needed_paths
from kbtool.errors import KbError
from kbtool.evidence.statistics import median
from kbtool.files import read_text, remove_partials, write_atomic
from kbtool.hardware.card import Math

FORMAT = 1
STATE_FILE = "trial.json"
LOG_FILE = "kbtool.log"
_STARTING = ".starting"
MAX_STATE_BYTES = 256 * 2**20  # an attempt takes about 10 KB

Verdict = Literal["original", "faster", "no-clear-change", "slower", "rejected", "compile-error"]
Focus = Literal["memory", "compute", "latency"]
BriefKind = Literal["wiki", "plain"]


class Attempt(BaseModel):
    """One candidate in the tree, with its verdict."""

    number: int
    parent: int | None
    round: int
    date: str
    note: str = ""
    pitfalls: list[str] = []
    """The pages that the change follows."""
    files: list[str]
    verdict: Verdict
    rival: int | None = None
    """The best attempt at the time, which it was timed against."""
    gain: float | None = None
    """How many times as fast as the rival."""
    speedup: float | None = None
    """How many times as fast as the original: the gains multiplied, so it survives a change of card."""
    cost_seconds: float
    outcome: Outcome

    @property
    def time_us(self) -> float | None:
        """With several shapes, their weighted mean."""
        return self.outcome.weighted_us(lambda shape: shape.samples_us)

    @property
    def main_time_us(self) -> float | None:
        """At the first shape, which the profile and the needed bytes and FLOP are of."""
        return median(self.outcome.samples_us) if self.outcome.samples_us else None

    @property
    def baselines_us(self) -> dict[str, float]:
        """Those that were timed at every shape."""
        times_us = {name: self._baseline_us(name) for name in self.outcome.baselines_us}
        return {name: time_us for name, time_us in times_us.items() if time_us}

    def _baseline_us(self, name: str) -> float | None:
        return self.outcome.weighted_us(lambda shape: shape.baselines_us.get(name))


class Settings(BaseModel):
    """The user's choices for a trial: when it stops, and what its briefs stress."""

    rounds: PositiveInt = 5
    target: str | None = None
    focus: Focus | None = None
    brief: BriefKind = "wiki"

    @property
    def is_plain(self) -> bool:
        return self.brief == "plain"


class Tokens(BaseModel):
    """What a model has been sent, and has written, in this trial."""

    prompt: int = 0
    completion: int = 0


class State(BaseModel):
    """The content of trial.json."""

    format: Literal[1] = 1
    name: str
    origin: str
    """The folder that the editable files came from. Only `finish --apply` and a project's commands use it."""
    origin_from_here: str | None = None
    """The same from the trial folder, which finds it when the two have moved together."""
    applied: list[int] = []
    """The attempts that were written over the user's files."""
    settings: Settings
    attempts: list[Attempt]
    best: int = 0
    counted_from: int = 0
    """Rounds up to this one do not count towards stopping for small gains: the user chose to go on."""
    sent_pages: list[str] = []
    tokens: Tokens = Tokens()


@dataclass
class Trial:
    """An open trial folder: its state, its task and its attempts' files."""

    folder: Path
    state: State
    task: Task

    @property
    def best(self) -> Attempt:
        return self.state.attempts[self.state.best]

    @property
    def lead(self) -> Attempt:
        """What the next change should start from. While the best has no kernel to profile, the fastest that has one."""
        profiled = [each for each in self.state.attempts if each.outcome.profiled and each.speedup]
        return (
            self.best if self.best.outcome.profiled else max(profiled, key=lambda e: e.speedup or 0, default=self.best)
        )

    def attempt(self, number: int) -> Attempt:
        if not 0 <= number < len(self.state.attempts):
            raise KbError(f"There is no attempt {number}. This trial has 0 to {len(self.state.attempts) - 1}.")
        return self.state.attempts[number]

    def math(self, attempt: Attempt) -> Math | None:
        """The kind of arithmetic whose rate the task's FLOP are held against."""
        return attempt.outcome.math or getattr(self.task.spec, "math", None)

    def attempt_folder(self, number: int) -> Path:
        return self.folder / "attempts" / str(number)

    def files(self, number: int) -> Files:
        return {name: read_text(inside(self.attempt_folder(number), name)) for name in self.attempt(number).files}

    def backend(self, report: Callable[[str], None] = lambda _: None, *, counters: bool = True) -> Backend[Any]:
        origin, is_plain = Path(self.state.origin), self.state.settings.is_plain
        context = Context(self.task.folder, origin, self.files(0), report, counters, full_profile=is_plain)
        return backend_class(self.task.spec.kind)(self.task.spec, context)

    def add(self, attempt: Attempt, files: Files, log: str = "") -> None:
        """The files first: the state never names what is not there."""
        (self.attempt_folder(attempt.number) / LOG_FILE).unlink(missing_ok=True)  # of a step that was killed
        for name, text in (({LOG_FILE: log} if log else {}) | files).items():
            write_atomic(inside(self.attempt_folder(attempt.number), name), text)
        self.state.attempts.append(attempt)

    def log(self, number: int) -> str:
        path = self.attempt_folder(number) / LOG_FILE
        return read_text(path) if path.is_file() else ""

    def round_attempts(self, round: int) -> list[Attempt]:
        return [each for each in self.state.attempts if each.round == round]

    def is_origin(self, folder: Path) -> bool:
        return all(os.path.isfile(folder / name) for name in self.attempt(0).files)  # noqa: PTH113 - it never raises

    def save(self) -> None:
        if self.is_origin(Path(self.state.origin)):
            with suppress(ValueError):  # on another drive
                self.state.origin_from_here = os.path.relpath(self.state.origin, self.folder)
        write_atomic(self.folder / STATE_FILE, self.state.model_dump_json(indent=1))


def _copy_task(task: Task, target: Path) -> None:
    write_atomic(target / TASK_FILE, task.text)
    for name in needed_paths(task.spec, task.folder):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(task.folder / name, target / name)


def clear_killed_start(folder: Path) -> None:
    """Removes what a killed `create_trial` left beside the folder, and what it had already moved into it."""
    for partial in folder.parent.glob(f".{glob.escape(folder.name)}.{'[0-9a-f]' * 8}{_STARTING}"):
        if (partial / STATE_FILE).exists() and not (folder / STATE_FILE).exists():
            for name in ("attempts", "task"):
                if not (partial / name).exists():
                    with suppress(OSError):
                        (folder / name).rename(partial / name)
        with suppress(OSError):
            (partial / STATE_FILE).unlink()  # first, so that a kill in here cannot pass for one while moving
        shutil.rmtree(partial, ignore_errors=True)


def create_trial(trial: Trial, first: Attempt, files: Files, log: str = "") -> None:
    """Built beside its place and then renamed, so that a killed start leaves no half trial."""
    folder = trial.folder
    partial = Trial(folder.with_name(f".{folder.name}.{os.urandom(4).hex()}{_STARTING}"), trial.state, trial.task)
    try:
        _copy_task(trial.task, partial.folder / "task")
        partial.add(first, files, log)
        partial.save()
        if folder.is_dir():  # an empty one may be someone's current folder, so it is filled, not replaced
            for name in ("attempts", "task", STATE_FILE):
                (partial.folder / name).rename(folder / name)
        else:
            partial.folder.rename(folder)
    except OSError as error:
        raise KbError(f"Cannot make {folder}: {error.strerror}. Name another folder with --trial.") from error
    finally:
        shutil.rmtree(partial.folder, ignore_errors=True)


def read_trial(folder: Path) -> Trial:
    path = folder / STATE_FILE
    if not path.is_file():
        raise KbError(
            f"{folder} is no trial folder. Start one with `kbtool trial start TASK`, or name it with --trial."
        )
    try:
        data = json.loads(read_text(path, MAX_STATE_BYTES))
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise KbError(f"{path} has format {data['format']}, and this kbtool reads {FORMAT}. Upgrade kbtool.")
        state = State.model_validate(data)
        if [each.number for each in state.attempts] != list(range(len(state.attempts))) or not 0 <= state.best < len(
            state.attempts
        ):
            raise ValueError("its attempts are out of order")
    except (ValueError, ValidationError, RecursionError) as error:
        raise KbError(
            f"{path} is damaged. Restore it, or start again from a kernel in {folder / 'attempts'}."
        ) from error
    trial = Trial(folder.resolve(), state, read_task(folder.resolve() / "task" / TASK_FILE))
    if state.origin_from_here and trial.is_origin(beside := trial.folder / state.origin_from_here):
        state.origin = str(beside.resolve())
    return trial


@contextmanager
def editing(folder: Path) -> Iterator[Trial]:
    """One step at a time, saved if it ends well."""
    read_trial(folder)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire()
    except OSError as error:
        raise KbError(f"Cannot write in {folder}: {error.strerror}. Copy the trial to a folder of your own.") from error
    try:
        trial = read_trial(folder)
        unsaved = trial.attempt_folder(len(trial.state.attempts))
        for top in (folder, folder / "best", unsaved):  # where a killed step was writing
            for place in {top, *(inside(top, name).parent for name in trial.best.files if top != folder)}:
                remove_partials(place)
        yield trial
        trial.save()
    finally:
        lock.release()

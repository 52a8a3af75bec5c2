"""Runs a task's trials in child processes, so that a hang or a fault costs one trial and nothing else.

The judge, the sanitizers and ncu start side by side, since starting is most of their time. The judge times only
once the others are done or idle, and ncu profiles only after that. Each child is `python -m MODULE ROLE FOLDER`, and
they keep step through files in that folder.
"""

import json
import re
import sys
import tempfile
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from subprocess import Popen
from typing import ClassVar

from pydantic import BaseModel

from kbagent.backend import Backend, Spec
from kbagent.judging.child import POLL_SECONDS
from kbagent.outcome import Outcome, Profiled
from kbagent.processes import running
from kbagent.tasks.spec import Files
from kbtool.errors import KbError
from kbtool.gpu.turns import gpu_turn
from kbtool.metrics.counters import COLLECTED, is_used
from kbtool.probing.counters import REPORT_FILE, add_listings, ncu_command
from kbtool.profiles.grouping import total_ns
from kbtool.profiles.model import KernelRun as Launch
from kbtool.profiles.names import function_name
from kbtool.profiles.readers import read_profile
from kbtool.toolchain.finding import find_tool, require_driver

_SANITIZERS = {"memcheck": r"Invalid __\w+__|Misaligned|[Oo]ut-of-range|out of bounds", "racecheck": r"Race reported"}
_QUIET = ["--report-api-errors", "no"]
# Allocations can lie back to back, and without padding a read past one is a valid read of the next.
_OPTIONS = {"memcheck": [*_QUIET, "--padding", "512"], "racecheck": _QUIET}
_PROFILED = [*COLLECTED, "--launch-count", "32"]  # each launch takes up to a second
_SHOWN_LINES = 4


def _until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def _ended(process: Popen[bytes] | None) -> bool:
    return process is None or process.poll() is not None


def _sanitizer_fault(tool: str, folder: Path) -> str | None:
    lines = [line.strip("= ") for line in (folder / f"{tool}.log").read_text(errors="replace").splitlines()]
    at = next((at for at, line in enumerate(lines) if re.search(_SANITIZERS[tool], line)), None)
    return None if at is None else f"compute-sanitizer {tool}: {' '.join(lines[at : at + _SHOWN_LINES])[:600]}"


def _without_folders(launch: Launch) -> Launch:
    """A candidate is compiled in a temporary folder, which says nothing of where its lines are."""

    def short(place: str) -> str:
        return Path(place).name

    loop = launch.hot_loop
    return replace(
        launch,
        lines={name: short(place) for name, place in launch.lines.items()},
        hot_lines=[replace(each, line=short(each.line)) for each in launch.hot_lines],
        hot_loop=replace(loop, line=short(loop.line)) if loop and loop.line else loop,
    )


class ChildBackend(Backend[Spec]):
    child: ClassVar[str]
    sanitizers: ClassVar[tuple[str, ...]]
    _ncu: tuple[Popen[bytes], Path, Files] | None = None

    @abstractmethod
    def job(self, candidates: Sequence[Files], rival: Files | None) -> BaseModel:
        """What the children read from job.json."""

    def environment(self, role: str) -> dict[str, str] | None:
        return None

    def inspects(self, files: Files) -> bool:
        """Whether it has kernels of its own, for the sanitizers and the profiler."""
        return True

    def defines(self, files: Files, kernel: str) -> bool:
        """Whether a profiled kernel is the candidate's own, and no library's."""
        return True

    @contextmanager
    def _folder(self, job: BaseModel) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as name:
            Path(name, "job.json").write_text(job.model_dump_json(exclude_unset=True), encoding="utf-8")
            yield Path(name)

    @contextmanager
    def _on_gpu(self, candidates: Sequence[Files], rival: Files | None) -> Iterator[Path]:
        require_driver()
        with gpu_turn(self.context.report), self._folder(self.job(candidates, rival)) as folder:
            yield folder

    def _start(self, stack: ExitStack, role: str, folder: Path, wrapper: Sequence[str] = ()) -> Popen[bytes]:
        # -P keeps the user's own files, such as a random.py, from shadowing modules.
        command = [*wrapper, sys.executable, "-P", "-m", self.child, role, str(folder)]
        return stack.enter_context(running(command, folder / f"{role}.log", env=self.environment(role)))

    @staticmethod
    def _refuse_fault(role: str, folder: Path) -> None:
        if (fault := folder / f"{role}.fault").exists():
            raise KbError(fault.read_text(encoding="utf-8"))
        if not (folder / f"{role}.started").exists():
            said = (folder / f"{role}.log").read_text(errors="replace").strip()[-400:]
            raise KbError(f"The process that runs it did not start. Run `kbtool doctor`. {said}")

    def _answer(self, role: str, child: Popen[bytes], folder: Path, seconds: float) -> Outcome:
        """Does not wait for the child to end: letting go of the GPU takes it up to a second."""
        answer = folder / "outcome.json"
        finished = _until(lambda: _ended(child) or answer.exists(), seconds)
        self._refuse_fault(role, folder)
        if answer.exists():
            return Outcome.model_validate_json(answer.read_bytes())
        crashed = f"Its process crashed: {(folder / f'{role}.log').read_text(errors='replace')[-400:]}"
        hung = f"It did not end within the task's {self.spec.seconds:g} s. Look for a hang, or raise `seconds`."
        return Outcome(status="rejected", message=crashed if finished else hung)

    def run(self, files: Files, rival: Files | None, held: ExitStack) -> Outcome:
        seconds, folder = self.spec.seconds, held.enter_context(self._on_gpu([files], rival))
        judge, sanitizer = self._start(held, "judge", folder), find_tool("compute-sanitizer")
        tools = self.sanitizers if self.inspects(files) else ()
        with ExitStack() as early:
            sanitizers = {
                tool: self._start(early, tool, folder, [sanitizer, "--tool", tool, *_OPTIONS[tool]])
                for tool in tools
                if sanitizer
            }
            ncu = None
            if self.context.counters and self.inspects(files) and find_tool("ncu"):
                ncu = self._start(held, "profile", folder, ncu_command(_PROFILED, folder / REPORT_FILE))
            self._ncu = (ncu, folder, files) if ncu else None

            def is_quiet() -> bool:
                return all(map(_ended, sanitizers.values())) and (_ended(ncu) or (folder / "profile.ready").exists())

            started = time.monotonic()
            _until(lambda: _ended(judge) or is_quiet(), seconds / 2)
            unfinished = [tool for tool, process in sanitizers.items() if not _ended(process)]
        (folder / "time.go").touch()
        outcome = self._answer("judge", judge, folder, started + seconds - time.monotonic())
        if outcome.status != "verified":
            return outcome
        for tool in tools:
            if tool in sanitizers and (fault := _sanitizer_fault(tool, folder)):
                return Outcome(status="rejected", message=fault)
            if tool in unfinished:
                advice = "Raise the task's `seconds`, or test smaller sizes."
                return Outcome(status="rejected", message=f"compute-sanitizer {tool} did not finish. {advice}")
            if (folder / f"{tool}.done").exists():
                outcome.checks.append(f"compute-sanitizer {tool}")
            else:
                why = "cannot run here" if sanitizer else "is not installed"
                outcome.notes.append(f"compute-sanitizer {tool} {why}.")
        return outcome

    def profile(self, outcome: Outcome) -> Profiled | None:
        if not self._ncu:
            return None
        ncu, folder, files = self._ncu
        (folder / "profile.go").touch()
        _until(lambda: _ended(ncu), self.spec.seconds)
        try:
            launches = read_profile(folder / "profile.log", keep=is_used).launches
        except KbError as error:
            outcome.notes.append(f"No counters were read, so the diagnosis is from the compiler's output. {error}")
            return None
        times_ns = [total_ns(launch) for launch in launches]
        own = [at for at, launch in enumerate(launches) if self.defines(files, launch.name)]
        longest = max(own or range(len(launches)), key=times_ns.__getitem__)
        add_listings([launches[longest]], folder / REPORT_FILE, skipped=longest)
        profiled = Profiled.of(_without_folders(launches[longest]))
        profiled.is_library = not own
        for at, launch in enumerate(launches):
            share_pct = 100 * times_ns[at] / (sum(times_ns) or 1)
            if at not in own:
                name = function_name(launch.name)
                profiled.library_pct[name] = profiled.library_pct.get(name, 0) + share_pct
            if at == longest:
                profiled.share_pct = share_pct
        return profiled

    def screen(self, candidates: Sequence[Files]) -> list[float | None]:
        times: list[float | None] = []
        while len(times) < len(candidates):
            left = candidates[len(times) :]
            with self._on_gpu(left, left[0]) as folder, ExitStack() as stack:
                child = self._start(stack, "screen", folder)
                finished = _until(lambda: _ended(child), self.spec.seconds)  # noqa: B023
                self._refuse_fault("screen", folder)
                done = json.loads((folder / "times.json").read_bytes()) if (folder / "times.json").exists() else []
            # After a hang or a crash, the candidate that was running is the one to leave out.
            times += done if done and finished and child.returncode == 0 else [*done, None][: len(left)]
        return times

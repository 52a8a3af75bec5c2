"""The parent's side of judging: it starts the children, gives them their turns, and holds them to the time limit.

The judge, the sanitizers and ncu start side by side, since starting is most of their time. Once all are done or idle,
ncu profiles, and then the judge times while ncu's report is read.
"""

import json
import random
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, ClassVar

from kbagent.backend import Backend, Spec
from kbagent.judging.profiling import NcuReport
from kbagent.judging.request import JudgeRequest
from kbagent.outcome import SHARED_GPU, Outcome, Profiled
from kbagent.tasks.spec import Files
from kbtool.errors import KbError, OutOfGpuMemory
from kbtool.execution.children import Child, Children
from kbtool.execution.gpu_lock import MOST_SEATS, GpuTurn, gpu_turn
from kbtool.execution.processes import kill
from kbtool.execution.scope import current_scope, wait_until
from kbtool.probing.counter_selection import FULL_SET, this_machines_arch
from kbtool.probing.counters import REPORT_FILE, ncu_command, selection_for
from kbtool.profiles.names import function_name
from kbtool.toolchain.finding import find_tool, require_driver
from kbtool.toolchain.sanitizer import read_reports

_SANITIZERS = {"memcheck": r"Invalid __\w+__|Misaligned|[Oo]ut-of-range|out of bounds", "racecheck": r"Race reported"}
_QUIET = ["--report-api-errors", "no"]
# Allocations can lie back to back, and without padding a read past one is a valid read of the next.
_OPTIONS = {"memcheck": [*_QUIET, "--padding", "512"], "racecheck": _QUIET}
_NO_ADVICE = ["--apply-rules", "no"]
_PROFILED = ["--launch-count", "32"]  # each launch takes up to a second


def _sanitizer_fault(sanitizer: Child) -> str | None:
    reports = read_reports(sanitizer.path("log").read_text(errors="replace"))
    return next((each.text[:600] for each in reports if re.search(_SANITIZERS[sanitizer.role], each.text)), None)


def _refuse_unstarted(child: Child) -> None:
    child.raise_fault()
    if not child.has("started"):
        error = OutOfGpuMemory if current_scope().in_batch else KbError  # even a context needs room
        raise error(f"The process that runs it did not start. Run `kbtool doctor`. {child.last_output()}")


class ChildBackend(Backend[Spec]):
    """A back end for tasks whose candidates are judged in child processes."""

    child: ClassVar[str]
    """The module that the children run."""
    sanitizers: ClassVar[tuple[str, ...]]
    jobs_per_gpu = MOST_SEATS
    _ncu: Child | None = None
    _report: NcuReport | None = None
    _files: Files
    _turn: GpuTurn
    beside: dict[str, str] | None = None
    """See `JudgeRequest`."""

    def environment(self, role: str) -> Mapping[str, str | None]:
        """What the child of this role needs set, or with None unset."""
        return {}

    def require_device(self) -> None:
        """Raises KbError if this machine cannot run the task."""
        require_driver()

    def has_kernels(self, files: Files) -> bool:
        """Whether there is anything for the sanitizers and the profiler."""
        return True

    def defines(self, files: Files, kernel: str) -> bool:
        """Whether a profiled kernel is the candidate's own, and no library's."""
        return True

    def own_place(self, files: Files, place: str) -> str | None:
        """The candidate's `file:line` for one in a file that was generated from it."""
        return None

    def build_meanwhile(self, files: Files, rival: Files | None) -> Outcome | None:
        """As `build`, for a slow compiler that can work while the children start. The task's time does not run."""
        return None

    def chosen_sanitizers(self) -> Sequence[str]:
        """Those that this task's candidates must pass."""
        return self.sanitizers

    def as_text(self, files: Files) -> str:
        """A candidate as the children's bench takes it."""
        [name] = self.spec.editable()
        return files[name]

    def request(self, candidates: Sequence[Files], rival: Files | None, **settings: Any) -> JudgeRequest[Any]:
        return JudgeRequest[Any](
            folder=self.context.folder,
            spec=self.spec.model_dump(exclude_unset=True),
            original=self.as_text(self.context.original),
            candidates=[self.as_text(files) for files in candidates],
            rival=self.as_text(rival) if rival else None,
            seed=random.getrandbits(31),
            beside=self.beside,
            **settings,
        )

    def _children(self, request: JudgeRequest[Any], stack: ExitStack, environment: Mapping[str, str] = {}) -> Children:
        return Children(self.child, request.model_dump_json(), stack, environment)

    def _start(self, children: Children, role: str, wrapper: Sequence[str] = ()) -> Child:
        return children.start(role, wrapper, self.environment(role))

    def _answer(self, child: Child, seconds: float) -> Outcome:
        finished = wait_until(child.is_over, seconds)
        try:
            _refuse_unstarted(child)
        except OutOfGpuMemory as error:
            if current_scope().in_batch:
                raise  # the runner tries it again, alone
            return Outcome(status="rejected", message=str(error))
        if answer := child.read("answer"):
            return Outcome.model_validate_json(answer)
        hung = f"It did not end within the task's {self.spec.seconds:g} s. Look for a hang, or raise `seconds`."
        return Outcome(status="rejected", message=f"Its process crashed: {child.last_output()}" if finished else hung)

    def _start_sanitizers(self, children: Children) -> list[Child]:
        program = find_tool("compute-sanitizer")
        if not program:
            return []
        tools = self.chosen_sanitizers()
        return [self._start(children, tool, [program, "--tool", tool, *_OPTIONS[tool]]) for tool in tools]

    def _start_inspectors(self, children: Children, files: Files) -> list[Child]:
        """The sanitizers and ncu, as far as they are installed."""
        if not self.has_kernels(files):
            return []
        started = self._start_sanitizers(children)
        return started + self.start_profiler(children, files) if self.context.counters else started

    def start_profiler(self, children: Children, files: Files) -> list[Child]:
        """None where it is not installed. It waits until the candidate has the card to itself."""
        if not find_tool("ncu"):
            return []
        options = FULL_SET if self.context.full_profile else [*selection_for(this_machines_arch()), *_NO_ADVICE]
        options = [*options, *_PROFILED]
        self._ncu = self._start(children, "profile", ncu_command(options, children.folder / REPORT_FILE))
        return [self._ncu]

    def _run_profiler(self, ncu: Child, held: ExitStack) -> None:
        ncu.post("go")
        wait_until(ncu.is_over, self.spec.seconds)
        kill(ncu.process)
        self._report = NcuReport(ncu, partial(self.defines, self._files), held)

    def _verdict(self, judge: Child, inspectors: list[Child], held: ExitStack) -> Outcome:
        """Time spent waiting for the GPU does not count against the candidate."""
        deadline = time.monotonic() + self.spec.seconds
        wait_until(lambda: judge.is_over() or all(each.is_idle() for each in inspectors), self.spec.seconds / 2)
        for late in (each for each in inspectors if not each.is_idle()):
            late.post("late")
            kill(late.process)
        wait_until(judge.is_idle, deadline - time.monotonic())
        seconds_left = deadline - time.monotonic()
        if judge.has("ready"):
            self._turn.have_alone()
            if self._ncu:
                self._run_profiler(self._ncu, held)
            judge.post("go")
        return self._answer(judge, seconds_left)

    def _with_sanitizers(self, outcome: Outcome, sanitizers: dict[str, Child]) -> Outcome:
        for tool in self.chosen_sanitizers():
            name, child = f"compute-sanitizer {tool}", sanitizers.get(tool)
            if child is None:
                outcome.notes.append(f"{name} is not installed.")
            elif fault := _sanitizer_fault(child):
                return Outcome(status="rejected", message=f"{name}: {fault}")
            elif child.has("late"):
                advice = "Raise the task's `seconds`, or test smaller sizes."
                return Outcome(status="rejected", message=f"{name} did not finish. {advice}")
            elif child.has("done"):
                outcome.checks.append(name)
            elif child.has("skipped"):
                outcome.notes.append(f"{name} was left out: {child.read('skipped')}")
            elif child.has("out-of-memory") and current_scope().in_batch:
                child.raise_fault()
            else:
                outcome.notes.append(f"{name} cannot run here.")
        return outcome

    def sanitizer_faults(self, files: Files) -> dict[str, str]:
        """What each sanitizer finds, with no other test."""
        with gpu_turn(self.context.report) as turn, ExitStack() as stack:
            started = self._start_sanitizers(self._children(self.request([files], None), stack, turn.environment))
            wait_until(lambda: all(each.is_over() for each in started), self.spec.seconds)
            faults = {each.role: _sanitizer_fault(each) for each in started}
        return {tool: fault for tool, fault in faults.items() if fault}

    def run(self, files: Files, rival: Files | None, held: ExitStack) -> Outcome:
        self.require_device()
        self._ncu, self._report, self._files = None, None, files
        turn = self._turn = held.enter_context(gpu_turn(self.context.report))
        children = self._children(self.request([files], rival), held, turn.environment)
        judge = self._start(children, "judge")
        inspectors = self._start_inspectors(children, files)
        outcome = self.build_meanwhile(files, rival) or self._verdict(judge, inspectors, held)
        if outcome.status == "verified" and self.has_kernels(files):
            outcome = self._with_sanitizers(outcome, {each.role: each for each in inspectors})
        if turn.has_other_users:
            outcome.warnings.append(SHARED_GPU)
        return outcome

    def is_own(self, outcome: Outcome, files: Files, kernel: str) -> bool:
        return function_name(kernel) in outcome.own_kernels or self.defines(files, kernel)

    def profile(self, outcome: Outcome) -> Profiled | None:
        if not self._report:
            return None
        self._turn.end()
        try:
            is_own, own_place = partial(self.is_own, outcome, self._files), partial(self.own_place, self._files)
            return self._report.longest_launch(is_own, own_place, with_details=self.context.full_profile)
        except KbError as error:
            outcome.notes.append(f"No counters were read, so the diagnosis is from the compiler's output. {error}")
            return None

    def screen(self, candidates: Sequence[Files]) -> list[float | None]:
        self.require_device()
        times: list[float | None] = []
        while len(times) < len(candidates):
            left = candidates[len(times) :]
            with gpu_turn(self.context.report) as turn, ExitStack() as stack:
                turn.have_alone()
                child = self._start(self._children(self.request(left, left[0]), stack, turn.environment), "screen")
                wait_until(child.is_over, self.spec.seconds)
                _refuse_unstarted(child)
                done = json.loads(child.read("times") or "[]")
                # After a hang or a crash, the candidate that was running is the one to leave out.
                times += done if done and child.has("answer") else [*done, None][: len(left)]
        return times

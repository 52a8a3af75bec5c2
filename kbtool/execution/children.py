"""Work on the GPU runs in child processes, so that a hang or a fault costs one job and nothing else.

A child is `python -m MODULE ROLE FOLDER`, perhaps under a profiler. Parent and children keep step through files in
that folder: request.json, and for each role its ROLE.log and its notes, such as ROLE.answer.
"""

import os
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from kbtool.errors import KbError, OutOfGpuMemory
from kbtool.execution.processes import Process, has_ended, log_tail, running, without_secrets
from kbtool.execution.scope import current_scope, wait_until

KEPT_LOG_BYTES = 2**15
SHOWN_LOG_BYTES = 400
_FAULTS = {"out-of-memory": OutOfGpuMemory, "fault": KbError}


@dataclass(frozen=True)
class Mailbox:
    """The notes between the parent and the child of one role."""

    folder: Path
    role: str

    def path(self, note: str) -> Path:
        return self.folder / f"{self.role}.{note}"

    def post(self, note: str, text: str = "") -> None:
        self.path("partial-" + note).write_text(text, encoding="utf-8", errors="replace")
        self.path("partial-" + note).replace(self.path(note))

    def has(self, note: str) -> bool:
        return self.path(note).exists()

    def read(self, note: str) -> str | None:
        return self.path(note).read_text(encoding="utf-8") if self.has(note) else None

    def request(self) -> bytes:
        return (self.folder / "request.json").read_bytes()

    def wait_for_go(self) -> None:
        """In the child: says that it is ready and idle, and waits until it has the GPU to itself."""
        self.post("ready")
        wait_until(lambda: self.has("go"))


@dataclass(frozen=True)
class Child(Mailbox):
    """A child process, as its parent sees it."""

    process: Process

    def is_over(self) -> bool:
        """A child that has answered need not be waited for: letting go of the GPU takes it up to a second."""
        return has_ended(self.process) or self.has("answer")

    def is_idle(self) -> bool:
        return self.is_over() or self.has("ready")

    def last_output(self) -> str:
        return log_tail(self.path("log"), SHOWN_LOG_BYTES).strip()

    def raise_fault(self) -> None:
        """Raises the error that the child raised, if any."""
        for note, error in _FAULTS.items():
            if self.has(note):
                raise error(self.read(note))


class Children:
    """The children of one job. They end when `stack` closes, and their logs go to the job's result."""

    def __init__(self, module: str, request: str, stack: ExitStack, environment: Mapping[str, str] = {}) -> None:
        self._module, self._stack, self._environment = module, stack, without_secrets() | dict(environment)
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        stack.enter_context(FileLock(self.folder / "parent.lock"))
        (self.folder / "request.json").write_text(request, encoding="utf-8")

    def start(self, role: str, wrapper: Sequence[str] = (), environment: Mapping[str, str | None] = {}) -> Child:
        """A variable that is None in `environment` is unset."""
        # -P keeps the user's own files, such as a random.py, from shadowing modules.
        command = [*wrapper, sys.executable, "-P", "-m", self._module, role, str(self.folder)]
        log = self.folder / f"{role}.log"
        self._stack.callback(keep_log, role, log)
        variables = {name: value for name, value in {**self._environment, **environment}.items() if value is not None}
        process = self._stack.enter_context(running(command, log, env=variables))
        return Child(self.folder, role, process)


def keep_log(name: str, log: Path) -> None:
    """Adds the end of a process's output to the running job's result."""
    text = log_tail(log, KEPT_LOG_BYTES).strip() if log.exists() else ""
    if text:
        current_scope().logs.append(f"--- {name} ---\n{text}\n")


def _end_with_parent(folder: Path) -> None:
    """A profiler may put its program in another process group, where the parent's kill does not reach."""
    try:
        FileLock(folder / "parent.lock").acquire(poll_interval=0.2)
    finally:
        os._exit(1)


@contextmanager
def as_child() -> Iterator[Mailbox]:
    """The whole life of a child process. A KbError goes to the parent."""
    mailbox = Mailbox(Path(sys.argv[2]), sys.argv[1])
    threading.Thread(target=_end_with_parent, args=[mailbox.folder], daemon=True).start()
    try:
        yield mailbox
    except KbError as error:
        mailbox.post(next(note for note, kind in _FAULTS.items() if isinstance(error, kind)), str(error))

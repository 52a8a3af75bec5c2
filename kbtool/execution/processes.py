"""Child processes that end with kbtool, together with all that they started."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

Process = subprocess.Popen[bytes]
_SECRET = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_|$)", re.IGNORECASE)


def _tied(command: Sequence[str] | str, stack: ExitStack) -> dict[str, Any]:
    """Popen's arguments. The command's process group ends when a pipe from us closes, which even a kill causes."""
    if os.name != "posix":
        return {"args": command, "shell": isinstance(command, str)}
    theirs, ours = os.pipe()
    stack.callback(os.close, theirs)
    stack.callback(os.close, ours)
    # In a subshell that ends at once, so that a program which waits for all its children does not wait for the watcher.
    script = f'({{ read _; kill -KILL 0; }} >/dev/null 2>&1 </dev/fd/{theirs} &); exec "$@"'
    words = ["/bin/sh", "-c", command] if isinstance(command, str) else command
    return {"args": ["/bin/sh", "-c", script, "kbtool", *words], "pass_fds": [theirs]}


@contextmanager
def running(command: Sequence[str] | str, log: Path, **options: Any) -> Iterator[Process]:
    """Runs a program, or a string as a shell command, until the block ends. Its output goes to `log`."""
    with ExitStack() as stack:
        with log.open("wb") as output:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.STDOUT}
            process = subprocess.Popen(start_new_session=True, **_tied(command, stack) | streams | options)
        try:
            yield process
        finally:
            kill(process)


def kill(process: Process) -> None:
    """Ends a process from `running`, and all that it started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
    process.wait()


def has_ended(process: Process) -> bool:
    return process.poll() is not None


def log_tail(log: Path, most_bytes: int) -> str:
    """The end of a process's output, where its errors are."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - most_bytes))
        return file.read(most_bytes).decode(errors="replace")


def without_secrets() -> dict[str, str]:
    """The environment for a process that runs a model's code, or that reaches another machine."""
    return {name: value for name, value in os.environ.items() if not _SECRET.search(name)}

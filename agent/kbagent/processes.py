"""Child processes that can be ended together with all that they started."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_SECRET = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_|$)", re.IGNORECASE)


@contextmanager
def _tied(command: Sequence[str] | str) -> Iterator[dict[str, Any]]:
    """A shell command ends its process group when a pipe from this process closes, which even a kill brings about.

    kbtool's own children watch their parent by themselves.
    """
    if not isinstance(command, str) or os.name != "posix":
        yield {"args": command, "shell": isinstance(command, str)}
        return
    theirs, ours = os.pipe()
    try:
        script = f'{{ read _; kill -KILL 0; }} 2>/dev/null </dev/fd/{theirs} & exec /bin/sh -c "$0"'
        yield {"args": ["/bin/sh", "-c", script, command], "pass_fds": [theirs]}
    finally:
        os.close(theirs)
        os.close(ours)


@contextmanager
def running(command: Sequence[str] | str, log: Path, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Output goes to `log`. A string is a shell command."""
    with _tied(command) as how:
        with log.open("wb") as output:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.STDOUT}
            process = subprocess.Popen(start_new_session=True, **how | streams | options)
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
            process.wait()


def without_secrets() -> dict[str, str]:
    """For a process that runs code which a model wrote, and whose output goes back to that model."""
    return {name: value for name, value in os.environ.items() if not _SECRET.search(name)}

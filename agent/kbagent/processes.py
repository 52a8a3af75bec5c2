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
def running(command: Sequence[str] | str, log: Path, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Output goes to `log`. A string is a shell command."""
    with log.open("wb") as output:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.STDOUT}
        process = subprocess.Popen(command, shell=isinstance(command, str), start_new_session=True, **streams | options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
        process.wait()


def without_secrets() -> dict[str, str]:
    """For a process that runs code which a model wrote, and whose output goes back to that model."""
    return {name: value for name, value in os.environ.items() if not _SECRET.search(name)}

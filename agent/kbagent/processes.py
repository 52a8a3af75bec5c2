"""Child processes that can be ended together with all that they started."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

POLL_SECONDS = 0.01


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


def wait_for(path: Path, parent: int) -> None:
    """For a child. It ends if the parent has gone, so that a killed trial leaves nothing on the GPU."""
    while not path.exists():
        try:
            os.kill(parent, 0)
        except OSError:
            raise SystemExit(1) from None
        time.sleep(POLL_SECONDS)

"""How long work tells its caller where it is."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

HEARTBEAT_SECONDS = 4

Progress = Callable[[str, int, int], None]
"""Takes the step's name, how much is done, and how much there is."""


def silent(step: str, done: int, total: int) -> None:
    """For callers that show no progress."""


@contextmanager
def heartbeat(report: Callable[[str], None]) -> Iterator[None]:
    """Reports every few seconds that the block is still running, so that no caller takes it for a hang."""
    started, ended = time.monotonic(), Event()

    def beat() -> None:
        while not ended.wait(HEARTBEAT_SECONDS):
            report(f"Still running, {time.monotonic() - started:.0f} s")

    beating = Thread(target=beat, daemon=True)
    beating.start()
    try:
        yield
    finally:
        ended.set()
        beating.join()

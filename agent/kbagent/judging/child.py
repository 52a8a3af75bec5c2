"""A child process's side of `kbagent.judging.children`."""

import json
import time
from pathlib import Path
from types import TracebackType
from typing import Self

from kbagent.outcome import Outcome
from kbtool.errors import KbError
from kbtool.files import write_atomic
from kbtool.gpu.orphans import end_with

POLL_SECONDS = 0.01


class Child:
    """As a context, it hands a KbError to the parent."""

    def __init__(self, role: str, folder: Path, parent: int) -> None:
        self.role, self._folder, self._times_us = role, folder, list[float | None]()
        end_with(parent)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        if isinstance(error, KbError):
            write_atomic(self._folder / f"{self.role}.fault", str(error))
        return isinstance(error, KbError)

    def mark(self, stage: str) -> None:
        (self._folder / f"{self.role}.{stage}").touch()

    def _wait_for(self, name: str) -> None:
        while not (self._folder / name).exists():
            time.sleep(POLL_SECONDS)

    def wait_to_time(self) -> None:
        self._wait_for("time.go")

    def wait_to_profile(self) -> None:
        """The profiler starts up beside the other children, and launches only once the timing is over."""
        self.mark("ready")
        self._wait_for("profile.go")

    def answer(self, outcome: Outcome) -> None:
        write_atomic(self._folder / "outcome.json", outcome.model_dump_json())

    def screened(self, time_us: float | None) -> None:
        self._times_us.append(time_us)
        write_atomic(self._folder / "times.json", json.dumps(self._times_us))

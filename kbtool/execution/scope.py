"""What the code of a running job can learn of its surroundings, and how it is cancelled."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from queue import SimpleQueue
from threading import Event, Semaphore, Thread
from typing import Any, TypeVar

POLL_SECONDS = 0.01
STOPPING_SECONDS = 2  # for cancelled calls to clean up. One that is blocked in a library is then left behind
T = TypeVar("T")


class Cancelled(BaseException):
    """The caller no longer wants the result. Like KeyboardInterrupt, it passes the handlers of errors."""


@dataclass(frozen=True)
class JobScope:
    """The surroundings of the job that this thread runs."""

    stop_events: tuple[Event, ...] = ()
    logs: list[str] = field(default_factory=list)
    in_batch: bool = False
    """Whether other jobs of the same caller run beside it."""
    owns_gpu: bool = False
    """Whether a scheduler gave it a GPU of its own, so that it need not take turns."""


_current = ContextVar[JobScope]("job_scope")


def current_scope() -> JobScope:
    return _current.get(None) or JobScope()


@contextmanager
def job_scope(stop: Event | None = None, **changes: Any) -> Iterator[JobScope]:
    """The current scope with these changes. Setting `stop` cancels whatever runs in it."""
    scope = replace(current_scope(), **changes)
    if stop:
        scope = replace(scope, stop_events=(*scope.stop_events, stop))
    token = _current.set(scope)
    try:
        yield scope
    finally:
        _current.reset(token)


def raise_if_cancelled() -> None:
    if any(event.is_set() for event in current_scope().stop_events):
        raise Cancelled


def wait_until(condition: Callable[[], object], seconds: float = math.inf) -> bool:
    """Whether the condition came true in time. A job does all its waiting here, so that it can be cancelled."""
    deadline = time.monotonic() + seconds
    while not condition():
        raise_if_cancelled()
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def side_by_side(calls: Sequence[Callable[[], T]], most: int) -> Iterator[tuple[int, T]]:
    """Each call's index and result as it ends, with up to `most` running. An error or an interrupt cancels the rest."""
    ended, stop, running = SimpleQueue[tuple[int, Any, BaseException | None]](), Event(), Semaphore(most)

    def run(index: int) -> None:
        with running, job_scope(stop):
            try:
                raise_if_cancelled()
                ended.put((index, calls[index](), None))
            except BaseException as error:
                ended.put((index, None, error))

    threads = [Thread(target=copy_context().run, args=[run, index], daemon=True) for index in range(len(calls))]
    for thread in threads:
        thread.start()
    try:
        for _ in threads:
            wait_until(lambda: not ended.empty())
            index, result, error = ended.get()
            if error:
                raise error
            yield index, result
    finally:
        stop.set()
        deadline = time.monotonic() + STOPPING_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))

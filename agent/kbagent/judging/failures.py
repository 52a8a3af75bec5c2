"""The ways in which judging a candidate fails. Any other KbError counts as a Rejection."""

from collections.abc import Iterator
from contextlib import contextmanager

from kbagent.outcome import CompileProblem
from kbtool.errors import KbError, OutOfGpuMemory


class TaskFault(KbError):
    """The task, its reference or the best attempt so far is at fault, not the candidate."""


class Untestable(KbError):
    """This one test cannot be made, as when the reference overflows on its inputs. The others go on."""


class ReferenceRefuses(Untestable):
    """The reference raises an error for these inputs."""


class Rejection(KbError):
    """The candidate ran, and did something wrong. `page` is the id of the pitfall that usually causes it."""

    def __init__(self, message: str, page: str | None = None) -> None:
        super().__init__(message)
        self.page = page


class WrongValues(Rejection):
    """An output differs from the reference's."""

    def __init__(self, message: str, *, lost_nan: bool = False) -> None:
        super().__init__(message)
        self.lost_nan = lost_nan
        """Whether the first wrong element should have been NaN."""


class CandidateError(KbError):
    """The candidate did not compile, or its own code raised an error."""

    def __init__(self, problems: list[CompileProblem], *, is_compilers: bool) -> None:
        super().__init__("; ".join(map(str, problems)))
        self.problems, self.is_compilers = problems, is_compilers


NOT_THE_CANDIDATES = (TaskFault, Untestable, OutOfGpuMemory)


@contextmanager
def blaming(who: str, advice: str = "") -> Iterator[None]:
    """For another source than the candidate's."""
    try:
        yield
    except NOT_THE_CANDIDATES:
        raise
    except KbError as error:
        raise TaskFault(f"{who} fails here: {error} {advice}".rstrip()) from error


@contextmanager
def blaming_task(failure: type[KbError] = TaskFault) -> Iterator[None]:
    """For the task's own code, whose errors name it already."""
    try:
        yield
    except NOT_THE_CANDIDATES:
        raise
    except KbError as error:
        raise failure(str(error)) from error

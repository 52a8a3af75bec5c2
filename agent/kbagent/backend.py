"""The seam between the loop and one kind of task. A package adds a kind through the entry point `kbtool.backends`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from kbagent.outcome import CompileProblem, Outcome, Profiled
from kbagent.tasks.spec import Files, TaskSpec
from kbtool.errors import KbError
from kbtool.evidence.statistics import median

__all__ = [
    "Backend",
    "CompileProblem",
    "Context",
    "Files",
    "Outcome",
    "Profiled",
    "SearchSpace",
    "TaskSpec",
    "Variation",
]

Spec = TypeVar("Spec", bound=TaskSpec)


@dataclass(frozen=True)
class Context:
    """Where a back end finds its task, and how it reports."""

    folder: Path
    """The task's, or its copy in the trial."""
    origin: Path
    """Where the editable files came from."""
    original: Files
    report: Callable[[str], None]
    """Takes a line of progress."""
    counters: bool = True
    origin_id: str = ""
    """The same for one origin in every round, even where a copy of it stands in on another machine."""
    full_profile: bool = False
    """Whether to keep the profiler's own text too, with all its sections and advice."""


@dataclass(frozen=True)
class Variation:
    """A change that can be tried with no model."""

    note: str
    files: Files
    remedy: str | None = None
    """The word under `remedies` in the pages that ask for this change."""


@dataclass(frozen=True)
class SearchSpace:
    """Whole numbers that can be tuned together with no model."""

    choices: Mapping[str, Sequence[int]]
    """The values of each, in rising order, with its present one among them."""
    present: Mapping[str, int]
    variation: Callable[[Mapping[str, int]], Variation | None]
    """The candidate with these values, or nothing where they cannot work."""


class Backend(ABC, Generic[Spec]):
    """Verifies and times the candidates of one kind of task.

    Only `spec_model` and `run` are required. Raise KbError only where the task or the machine is at fault.
    """

    spec_model: ClassVar[type[TaskSpec]]
    languages: ClassVar[tuple[str, ...]] = ("cuda",)
    """Which of the wiki's pages go into a brief."""
    caveat: ClassVar[str] = ""
    """Said beside a result that kbtool did not verify itself."""
    needs_gpu: ClassVar[bool] = True
    """Whether a cluster with no GPU must refuse its jobs."""
    jobs_per_gpu: ClassVar[int] = 0
    """Internal. With 0, the candidates of a batch are evaluated one after another."""

    def __init__(self, spec: Spec, context: Context) -> None:
        self.spec, self.context = spec, context

    def build(self, files: Files) -> Outcome | None:
        """Whatever can refuse a candidate before it takes the device. Nothing means that it may run."""
        return None

    @abstractmethod
    def run(self, files: Files, rival: Files | None, held: ExitStack) -> Outcome:
        """Verifies, and times in turn with the rival; with none, `files` are the original.

        What is put on `held` lasts until `profile` has ended.
        """

    def profile(self, outcome: Outcome) -> Profiled | None:
        """Readings of the candidate that has just passed `run`. It may add to the outcome's notes."""
        return None

    def evaluate(self, files: Files, rival: Files | None) -> Outcome:
        with ExitStack() as held:
            outcome = self.build(files) or self.run(files, rival, held)
            if outcome.status == "verified":
                outcome.profiled = self.profile(outcome) or outcome.profiled
            return outcome

    def screen(self, candidates: Sequence[Files]) -> list[float | None]:
        """A quick time in microseconds for each, or nothing where it fails. It proves nothing."""
        outcomes = (self.evaluate(files, self.context.original) for files in candidates)
        return [median(each.samples_us) if each.status == "verified" else None for each in outcomes]

    def origin_entries(self) -> Iterable[tuple[str, str | None]]:
        """What another machine needs of the origin: each path from it, with a target if it is a link."""
        return [(name, None) for name in self.spec.editable() if (self.context.origin / name).is_file()]

    def languages_of(self, files: Files, kernel: str) -> tuple[str, ...]:
        """Internal. As `languages`, for one kernel of a candidate that may mix several."""
        return self.languages

    def describe(self) -> list[str]:
        """The brief's lines on the task, and on what a candidate is."""
        return [f"A candidate is the whole new text of any of: {', '.join(self.spec.editable())}."]

    def variations(self, files: Files, remedies: Sequence[str], hottest: str) -> Iterator[Variation]:
        """Changes to try with no model, given the retrieved pitfalls' remedies and the kernel that takes longest."""
        raise KbError(f"A {self.spec.kind} task has no launches or knobs to vary. Pass --model or --command.")

    def search_space(self, files: Files, hottest: str) -> SearchSpace | None:
        """What to tune with no model, beside the `variations`."""
        return None

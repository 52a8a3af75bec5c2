"""Whatever makes the next candidate: a model, a program, or the pitfalls' own remedies."""

from dataclasses import dataclass, field
from typing import Protocol

from kbagent.tasks.spec import Files
from kbagent.trials.brief import Brief
from kbagent.trials.folder import Trial
from kbtool.errors import KbError


class ProposerError(KbError):
    """The proposer cannot go on. The trial is sound, and can be resumed."""


@dataclass(frozen=True)
class Proposal:
    files: Files
    note: str
    pitfalls: list[str] = field(default_factory=list)


class Proposer(Protocol):
    def propose(self, trial: Trial, brief: Brief) -> Proposal | None:
        """Nothing means that it has no more to try."""

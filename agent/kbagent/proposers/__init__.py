"""Whatever makes the next candidate: a model, a program, or the pitfalls' own remedies."""

from typing import Protocol

from kbagent.proposers.directions import Direction
from kbagent.trials.brief import Brief
from kbagent.trials.folder import Trial
from kbagent.trials.submitting import Submission
from kbtool.errors import KbError


class ProposerError(KbError):
    """The proposer cannot go on. The trial is sound, and can be resumed."""


class Proposer(Protocol):
    """The source of a round's candidates."""

    def propose(self, trial: Trial, brief: Brief, directions: list[Direction]) -> list[Submission]:
        """At most one candidate per direction. None at all means that it has no more to try."""

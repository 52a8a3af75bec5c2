"""What a model and a command share: a prompt goes out, and a reply that cannot be used is asked for again."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from kbagent.proposers import Proposal, ProposerError
from kbagent.proposers.prompts import ask_again, write_prompt
from kbagent.proposers.replies import Unusable, read_reply
from kbagent.tasks.spec import Files
from kbagent.trials.brief import Brief
from kbagent.trials.folder import Trial

MAX_ASKS = 3  # whoever ignores two corrections will ignore a third, and each costs a whole prompt


def _tried_as(trial: Trial, files: Files) -> int | None:
    def trimmed(texts: Files) -> Files:
        return {name: text.strip() for name, text in texts.items()}

    numbers = range(len(trial.state.attempts))
    return next((number for number in numbers if trimmed(trial.files(number)) == trimmed(files)), None)


class AskingProposer(ABC):
    bare_code = False
    """Whether a reply with no fence is taken for code. From a model it is nearly always prose."""

    def __init__(self, name: str, report: Callable[[str], None]) -> None:
        self._name, self._report = name, report

    @abstractmethod
    def _ask(self, prompt: str, trial: Trial) -> str | None:
        """The reply, or nothing where there is no more to try. Raises Unusable or ProposerError."""

    def propose(self, trial: Trial, brief: Brief) -> Proposal | None:
        last = trial.state.attempts[-1]
        broken = last if last.round == brief.next_round else None
        base = trial.files((broken or trial.lead).number)
        first = prompt = write_prompt(trial, brief, broken)
        self._report(f"Round {brief.next_round}: asking {self._name} for a {'repair' if broken else 'change'}")
        for _ in range(MAX_ASKS):
            repeated = None
            try:
                if (reply := self._ask(prompt, trial)) is None:
                    return None
                found = read_reply(reply, list(base), brief.pages, bare_code=self.bare_code)
                if (repeated := _tried_as(trial, base | found.files)) is not None:
                    raise Unusable(f"it is the same as attempt {repeated}")
            except Unusable as error:
                problem = str(error)
                self._report(f"Round {brief.next_round}: cannot use the reply: {problem}")
                prompt = ask_again(first, problem)
                continue
            if broken:
                # The round is about the change, not about its repair.
                return Proposal(base | found.files, broken.note or found.note, broken.pitfalls or found.pitfalls)
            return found
        if repeated is not None:
            return None
        raise ProposerError(
            f"None of {MAX_ASKS} replies from {self._name} could be used; as for the last, {problem}."
            " Try a stronger model, or give it more room to reply."
        )

"""With no model: the remedies that the retrieved pitfalls declare, and the task's own knobs."""

from kbagent.proposers.directions import Direction
from kbagent.trials.advice import advise
from kbagent.trials.brief import Brief
from kbagent.trials.engine import Engine
from kbagent.trials.evaluation import screen
from kbagent.trials.folder import Trial
from kbagent.trials.submitting import Submission
from kbtool.compiled.catalog import Catalog
from kbtool.execution.address import open_runner
from kbtool.wording import counted

LEAST_GAIN = 1.02  # what a trial needs to call a candidate faster


def proposals(trial: Trial, catalog: Catalog) -> list[Submission]:
    """Every one-step change of the leading kernel that has not been submitted yet."""
    advice, asked_by = advise(trial, catalog), dict[str, str]()
    for page in [*advice.pages, *advice.more]:
        for remedy in page.remedies:
            asked_by.setdefault(remedy, page.id)
    seen, fresh = [trial.files(each.number) for each in trial.state.attempts], []
    hottest = advice.report.name if advice.report else ""
    for each in trial.backend().variations(trial.files(trial.lead.number), list(asked_by), hottest):
        if each.files not in seen:
            seen.append(each.files)
            fresh.append(Submission(each.files, each.note, [asked_by[each.remedy]] if each.remedy in asked_by else []))
    return fresh


class MechanicalProposer:
    """Screens all of them quickly, and proposes the fastest for a full trial."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def propose(self, trial: Trial, brief: Brief, directions: list[Direction]) -> list[Submission]:
        found = proposals(trial, self._engine.catalog())
        if not found:
            return []
        self._engine.report(f"Screening {counted(len(found), 'change')}")
        candidates = [trial.files(trial.lead.number), *(each.files for each in found)]
        now_us, *times_us = screen(trial.backend(self._engine.report), open_runner(self._engine.on), candidates)
        gains = {at: now_us / time_us for at, time_us in enumerate(times_us) if now_us and time_us}
        ranked = sorted(gains, key=lambda at: -gains[at])
        return [found[at] for at in ranked[: len(directions)] if gains[at] > LEAST_GAIN]

"""With no model: the remedies that the retrieved pitfalls declare, and the task's own knobs."""

from kbagent.proposers import Proposal
from kbagent.trials.advice import advise
from kbagent.trials.brief import Brief
from kbagent.trials.engine import Engine
from kbagent.trials.folder import Trial
from kbtool.compiled.catalog import Catalog
from kbtool.wording import counted

LEAST_GAIN = 1.02  # what a trial needs to call a candidate faster


def proposals(trial: Trial, catalog: Catalog) -> list[Proposal]:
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
            fresh.append(Proposal(each.files, each.note, [asked_by[each.remedy]] if each.remedy in asked_by else []))
    return fresh


class MechanicalProposer:
    """Screens all of them quickly, and proposes the fastest for a full trial."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def propose(self, trial: Trial, brief: Brief) -> Proposal | None:
        if not (found := proposals(trial, self._engine.catalog())):
            return None
        self._engine.report(f"Screening {counted(len(found), 'change')}")
        backend = trial.backend(self._engine.report)
        now_us, *times_us = backend.screen([trial.files(trial.lead.number), *(each.files for each in found)])
        gains = {at: now_us / time_us for at, time_us in enumerate(times_us) if now_us and time_us}
        best = max(gains, key=gains.__getitem__, default=None)
        return found[best] if best is not None and gains[best] > LEAST_GAIN else None

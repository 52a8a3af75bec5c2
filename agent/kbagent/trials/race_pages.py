"""The pages on races that fit a candidate's source. No profile shows a race, so its instructions decide."""

import re
from collections.abc import Sequence

from kbagent.outcome import Outcome
from kbagent.tasks.spec import Files

MOST_RACED_SHARE = 0.5  # of an output's elements. Past it, a wrong formula or index is likelier
_WRONG_COUNT = re.compile(r"(\d[\d,]*) of (\d[\d,]*) elements differ")
_BULK_LOAD = r"cp\.async\.bulk\S*\.shared::\w+\.global"
_RACES = {
    "missing-proxy-fence": [r"cp\.async\.bulk|wgmma\.mma_async"],
    "stage-released-early": [r"wgmma\.mma_async", _BULK_LOAD],
    "tma-store-wait": [r"cp\.async\.bulk\S*\.global\.shared"],
    "wait-group-count": [r"cp\.async\.wait_group|__pipeline_wait_prior"],
    "shared-buffer-reuse": [r"__shared__", r"__syncthreads"],
}
"""By page id, what a source must hold for that race to be possible. The hardest to see come first."""


def _holds(files: Files, patterns: list[str]) -> bool:
    return all(any(re.search(pattern, text) for text in files.values()) for pattern in patterns)


def suspected_races(outcome: Outcome, files: Files) -> list[str]:
    """For a rejection in which most elements were right."""
    count = _WRONG_COUNT.search(outcome.message)
    if outcome.status != "rejected" or outcome.page or not count:
        return []
    wrong, total = (int(each.replace(",", "")) for each in count.groups())
    if wrong > MOST_RACED_SHARE * total:
        return []
    return [id for id, patterns in _RACES.items() if _holds(files, patterns)]


def latent_races(files: Files, findings: Sequence[str]) -> list[str]:
    """Those that the next change is likely to bring.

    A kernel that reads TMA's stages with `ldmatrix` may pass by its timing alone, and so may a first one with wgmma.
    """
    is_at_risk = "mma-sync-on-hopper" in findings or _holds(files, [_BULK_LOAD, "ldmatrix"])
    return ["missing-proxy-fence"] if is_at_risk else []

"""How near a trial is to the hardware's ceiling, and when it should stop."""

from typing import Literal

from kbagent.trials.folder import Attempt, Trial
from kbagent.trials.targets import parse_target
from kbtool.compiled.catalog import Catalog
from kbtool.hardware.datasheets import is_same_card
from kbtool.metrics.reading import Metrics

AT_THE_LIMIT_PCT = 97  # of a measured ceiling: what is left is about the noise of the two measurements
SMALL_GAIN = 1.05
SMALL_GAINS_TO_STOP = 2
MAX_REPAIRS = 3

Stop = Literal["target-met", "hardware-limit", "small-gains", "round-limit"]
_CEILING_VALUES = {"fp32": "fp32_tflops", "fp64": "fp64_tflops", "tensor16": "tensor_tflops"}


def shares(trial: Trial, attempt: Attempt, catalog: Catalog) -> dict[str, float]:
    """The attempt's share of each ceiling that holds for it. A kernel on tensor cores is not held to the FP32 rate."""
    found, profiled = _shares_as_stated(trial, attempt, catalog), attempt.outcome.profiled
    uses_tensor_cores = profiled and Metrics(profiled.counters).holds("uses_tensor_cores")
    if uses_tensor_cores and trial.math(attempt) not in ("tensor16", "tensor8"):
        found.pop("compute", None)
    return found


def _shares_as_stated(trial: Trial, attempt: Attempt, catalog: Catalog) -> dict[str, float]:
    """Needed bytes and FLOP, in percent of the copy timed beside the attempt and of the wiki's measured math rate."""
    outcome, time_us, found = attempt.outcome, attempt.main_time_us, {}
    if not (time_us and outcome.card):
        return {}
    math = trial.math(attempt) or ""
    if outcome.needed_bytes and outcome.copy_gbs:
        found["bandwidth"] = 100 * outcome.needed_bytes / time_us / 1e3 / outcome.copy_gbs
    for run in catalog.runs.get("ceilings-compute", []) if outcome.needed_flop else ():
        same = is_same_card(run.card, outcome.card.name) and run.sm_count == outcome.card.sm_count
        if same and outcome.needed_flop and (tflops := run.numbers.get(_CEILING_VALUES.get(math, ""))):
            found["compute"] = 100 * outcome.needed_flop / time_us / 1e6 / tflops
    return found


def next_round(trial: Trial) -> int:
    """A round in which nothing compiled may be repaired."""
    last_round = trial.state.attempts[-1].round
    tries = trial.round_attempts(last_round)
    may_repair = len(tries) <= MAX_REPAIRS and all(each.verdict == "compile-error" for each in tries)
    return last_round if may_repair else last_round + 1


def stop_reason(trial: Trial, catalog: Catalog) -> Stop | None:
    state, stated = trial.state, _shares_as_stated(trial, trial.best, catalog)
    if state.settings.target and parse_target(state.settings.target, trial.task.spec).is_met(trial.best, stated):
        return "target-met"
    reached = shares(trial, trial.best, catalog)
    # The shares are of the first shape, and say nothing of what the others have left to gain.
    if max(reached.values(), default=0) >= AT_THE_LIMIT_PCT and not trial.best.outcome.shapes:
        return "hardware-limit"
    # A rejected candidate says nothing of what is left to gain.
    round_gains: dict[int, float] = {}
    for attempt in state.attempts:
        if attempt.gain and attempt.round > state.counted_from:
            round_gains[attempt.round] = max(attempt.gain, round_gains.get(attempt.round, 0))
    gains = list(round_gains.values())[-SMALL_GAINS_TO_STOP:]
    if len(gains) == SMALL_GAINS_TO_STOP and max(gains) < SMALL_GAIN:
        return "small-gains"
    return "round-limit" if next_round(trial) > state.settings.rounds else None

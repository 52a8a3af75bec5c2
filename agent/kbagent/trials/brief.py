"""What every step returns: where the trial stands, and what the next round needs to know."""

import sys
from collections.abc import Sequence

from pydantic import BaseModel, Field

from kbagent.outcome import CompileProblem, Outcome
from kbagent.trials import DEFAULT_TOKENS
from kbagent.trials.advice import Advice, advise
from kbagent.trials.brief_diagnosis import NO_PROFILE, diagnosis_lines, loss_lines
from kbagent.trials.brief_pages import fit_pages
from kbagent.trials.brief_places import located
from kbagent.trials.brief_plain import profiler_lines, without_pages
from kbagent.trials.brief_readings import launch_sentence, traffic_sentence
from kbagent.trials.brief_recipes import quoted_recipe, recipe_lines
from kbagent.trials.folder import Attempt, Trial, Verdict
from kbagent.trials.stopping import Stop, next_round, shares, stop_reason
from kbagent.trials.targets import parse_target
from kbagent.trials.verdicts import ShapeResult, is_mixed, shape_results
from kbtool.compiled.catalog import Catalog
from kbtool.profiles.summary import detail_lines
from kbtool.wording import number

CHARS_PER_TOKEN = 3.4  # prose with code in it
SHOWN_TRIES = 8
NOTE_CHARS = 360  # a model's one sentence on a rewrite is about this long
_FIRST_PAGE_CHARS = 700
_CITING = "Also relevant (`kbtool show ID`): "
_STOPS = {
    "target-met": "the target is met",
    "hardware-limit": "the kernel is at the hardware limit",
    "small-gains": "two rounds running gained under 5%",
    "round-limit": "the round limit is reached",
}


class Summary(BaseModel):
    """One attempt, as a brief shows it."""

    number: int
    round: int
    verdict: Verdict
    message: str
    errors: list[CompileProblem]
    time_us: float | None
    speedup: float | None
    """Over the original."""
    folder: str
    warnings: list[CompileProblem] = []
    baselines_us: dict[str, float] = {}
    """Other ways to do the task, such as `eager` and `torch.compile`, timed in the same run."""
    shapes: list[ShapeResult] = []
    """Of a task that is timed at several. The times above are then their weighted means."""
    mixed: bool = False
    """Whether it is faster than its rival at one shape and slower at another."""


class Brief(BaseModel):
    """The state of a trial, as fields and as `text` for a reader."""

    trial: str
    last: Summary
    best: Summary
    ceiling_pct: dict[str, float]
    """The best's needed bytes (`bandwidth`) and FLOP (`compute`) over the measured ceilings."""
    bottleneck: str | None
    pages: list[str]
    next_round: int
    stop: Stop | None
    text: str
    findings: list[str] = []
    """The pitfalls that were found in the leading attempt, the likeliest cause first."""
    batch: list[Summary] = []
    """After a submit, the attempt of each candidate in the order given. `last` is the last of them."""
    recipes: list[str] = []
    """The ids of complete kernels for this operator and card."""
    recipe_source: str = Field("", exclude=True)
    """Internal. What a prompt quotes of them."""


def _summary(trial: Trial, attempt: Attempt) -> Summary:
    shapes = shape_results(attempt.outcome)
    return Summary(
        **attempt.model_dump(include={"number", "round", "verdict", "speedup"}),
        message=attempt.outcome.message,
        errors=attempt.outcome.errors,
        warnings=attempt.outcome.warnings,
        baselines_us=attempt.baselines_us,
        time_us=attempt.time_us,
        shapes=shapes,
        mixed=is_mixed(shapes),
        folder=str(trial.attempt_folder(attempt.number)),
    )


def _wins_and_losses(shapes: Sequence[ShapeResult]) -> str:
    wins, losses = (
        " and ".join(f"{each.name} ({each.gain:.2f}×)" for each in shapes if each.verdict == verdict)
        for verdict in ("faster", "slower")
    )
    return f"it wins at {wins}, and loses at {losses}"


def result_line(attempt: Attempt) -> str:
    words, shapes = attempt.verdict.replace("-", " "), shape_results(attempt.outcome)
    if is_mixed(shapes):
        words = f"mixed, {words} overall"
    if attempt.time_us:
        words += f", {number(attempt.time_us)} µs"
    if attempt.gain:
        words += f", {attempt.gain:.2f}× as fast as attempt {attempt.rival}"
    if is_mixed(shapes):
        words += f": {_wins_and_losses(shapes)}"
    return words + (f" ({attempt.outcome.disturbed})" if attempt.outcome.disturbed else "")


def baselines_line(timed: Attempt | ShapeResult) -> str:
    """Losses are said as plainly as gains."""
    return "; ".join(
        f"{time_us / (timed.time_us or time_us):.2f}× as fast as {name} ({number(time_us)} µs)"
        for name, time_us in timed.baselines_us.items()
    )


def memory_line(outcome: Outcome) -> str:
    """Empty where it was not measured."""
    if outcome.peak_bytes is None:
        return ""
    others = "".join(f"; {name} {number(size / 2**20)} MiB" for name, size in outcome.baselines_peak_bytes.items())
    return f"Peak memory of one call, beyond inputs and weights: {number(outcome.peak_bytes / 2**20)} MiB{others}."


def shape_lines(attempt: Attempt) -> list[str]:
    """One for each shape of a task that has several."""
    lines = []
    for shape in shape_results(attempt.outcome):
        parts = [f"{number(shape.time_us)} µs"]
        if shape.gain:
            parts.append(f"{shape.verdict.replace('-', ' ')}, {shape.gain:.2f}× as fast as attempt {attempt.rival}")
        if shape.baselines_us:
            parts.append(baselines_line(shape))
        lines.append(f"At {shape.name} (weight {shape.weight:g}): {'; '.join(parts)}.")
    return lines


def _task_lines(trial: Trial) -> list[str]:
    title = trial.task.spec.title or trial.state.name
    return [f"Task: {title}", *trial.attempt(0).outcome.facts, *trial.backend().describe()]


def _attempt_lines(trial: Trial, attempt: Attempt, *, is_repeat: bool) -> list[str]:
    lines = [f"Attempt {attempt.number}: {result_line(attempt)}. {attempt.outcome.message}".strip()]
    if attempt is not trial.best:  # whose shapes follow with the standing
        lines += [f"- {line}" for line in shape_lines(attempt)]
    for error in attempt.outcome.errors:
        is_only_file = list(attempt.files) == [error.file]
        file = f"{error.file}, " if error.file and not is_only_file else ""
        lines.append(f"- {file}{error}")
    lines += [f"- Warning: {warning}" for warning in attempt.outcome.warnings]
    if is_repeat:
        lines.append("- This source was submitted before, so it was not run again and cost no round (see --again).")
    return lines


def _profile_lines(trial: Trial, advice: Advice) -> list[str]:
    if not advice.report:
        return []
    readings = filter(None, (launch_sentence(advice.metrics), traffic_sentence(advice.metrics)))
    return located([*readings, *detail_lines(advice.report)], trial, trial.lead)


def _loser_lines(trial: Trial, catalog: Catalog, advice: Advice, latest: Sequence[Attempt]) -> list[str]:
    """Of the round's fastest attempt, if none of the round took the lead."""
    timed = [each for each in latest if each.gain]
    if not timed or any(each.number == trial.lead.number for each in latest):
        return []
    loser = max(timed, key=lambda each: each.gain or 0)
    return located(loss_lines(loser, advise(trial, catalog, base=loser), trial.lead, advice), trial, loser)


def _status_lines(trial: Trial, reached: dict[str, float]) -> list[str]:
    best = trial.best
    ceilings = "".join(
        f", {share:.0f}% of the measured {name} ceiling"
        for name, share in reached.items()
        if share == max(reached.values())
    )
    card = f" on {best.outcome.card.name}" if best.outcome.card else ""
    lines = [
        f"Best: attempt {best.number}, {number(best.time_us or 0)} µs{card},"
        f" {best.speedup:.2f}× the original{ceilings}. Its files are in {trial.attempt_folder(best.number)}."
    ]
    if best.baselines_us:
        lines.append(f"In the same run, the best is {baselines_line(best)}.")
    if memory := memory_line(best.outcome):
        lines.append(memory)
    if best.outcome.shapes:
        main = best.outcome.shapes[0].name
        lines.append(f"Times are weighted means over these shapes. The ceiling and the diagnosis are of {main}.")
        lines += [f"- {line}" for line in shape_lines(best)]
    target = parse_target(trial.state.settings.target, trial.task.spec) if trial.state.settings.target else None
    if target and target.baselines and not target.baseline_us(best):
        lines.append("The target's baseline was not timed beside the best, so whether it is met is unknown.")
    if trial.backend().caveat:
        lines.append(f"Checked by {'; '.join(best.outcome.checks)}.")
    # What the start found out about the task holds for every attempt.
    return lines + [f"Note: {note}" for note in dict.fromkeys([*trial.attempt(0).outcome.notes, *best.outcome.notes])]


def _tried_lines(trial: Trial) -> list[str]:
    tried = [each for each in trial.state.attempts[1:] if each.verdict != "compile-error"][-SHOWN_TRIES:]
    lines = [
        f"- {each.number}: {each.note[:NOTE_CHARS] or 'no note'} → {result_line(each)}."
        f" {each.outcome.message[:120]}".rstrip()
        for each in tried
    ]
    return ["Tried so far:", *lines] if lines else []


def _next_line(trial: Trial, stop: Stop | None) -> str:
    if stop:
        return f"Stop: {_STOPS[stop]}. Finish the trial."
    settings = trial.state.settings
    goal = "".join(
        f" {label}: {value}." for label, value in (("Target", settings.target), ("Focus", settings.focus)) if value
    )
    base = "the best" if trial.lead is trial.best else f"attempt {trial.lead.number}"
    return f"Next: round {next_round(trial)} of {settings.rounds}. Make one change to {base}, and submit it.{goal}"


def _opening(trial: Trial, latest: Sequence[Attempt], *, whole: bool, first_new: int) -> list[str]:
    verdicts = [line for each in latest for line in _attempt_lines(trial, each, is_repeat=each.number < first_new)]
    return [*(_task_lines(trial) if whole else []), *verdicts]


def _with_text(text: str, trial: Trial, answered: Sequence[Attempt], stop: Stop | None) -> Brief:
    """With the fields that need no wiki."""
    return Brief(
        trial=str(trial.folder),
        last=_summary(trial, (answered or trial.state.attempts)[-1]),
        batch=[_summary(trial, each) for each in answered],
        best=_summary(trial, trial.best),
        ceiling_pct={},
        bottleneck=None,
        pages=[],
        next_round=next_round(trial),
        stop=stop,
        text=text,
    )


def _plain_brief(trial: Trial, stop: Stop | None, *, whole: bool, answered: Sequence[Attempt], first_new: int) -> Brief:
    trial = without_pages(trial)
    answered = [trial.attempt(each.number) for each in answered]
    opening = _opening(trial, answered or trial.state.attempts[-1:], whole=whole, first_new=first_new)
    lines = [*opening, *_status_lines(trial, {}), *profiler_lines(trial), *_tried_lines(trial), _next_line(trial, stop)]
    return _with_text("\n".join(lines), trial, answered, stop)


def write_brief(
    trial: Trial,
    catalog: Catalog,
    *,
    whole: bool,
    tokens: int = DEFAULT_TOKENS,
    answered: Sequence[Attempt] = (),
    first_new: int = 0,
) -> Brief:
    """`whole` assumes a reader who knows nothing. Otherwise pages already sent are cited by id.

    After a submit, `answered` has each candidate's attempt. Those below `first_new` were there before.
    """
    state, stop = trial.state, stop_reason(trial, catalog)
    if state.settings.is_plain:
        return _plain_brief(trial, stop, whole=whole, answered=answered, first_new=first_new)
    latest = list(answered) or state.attempts[-1:]
    advice, reached = advise(trial, catalog, latest), shares(trial, trial.best, catalog)
    opening = _opening(trial, latest, whole=whole, first_new=first_new) + _status_lines(trial, reached)
    opening += located(diagnosis_lines(trial, advice.report), trial, trial.lead) if advice.report else [NO_PROFILE]
    offered = [] if stop else [each for each in advice.recipes if whole or each.id not in state.sent_pages]
    closing = [*recipe_lines(offered), *_tried_lines(trial), _next_line(trial, stop)]
    relevant = [] if stop and not whole else advice.pages
    unsent = [entry for entry in relevant if whole or entry.id not in state.sent_pages]

    room_chars = min(tokens, sys.maxsize) * CHARS_PER_TOKEN - len("\n".join(opening + closing))
    room_chars -= len(_CITING) + sum(len(entry.id) + 2 for entry in relevant)
    details = _profile_lines(trial, advice) + _loser_lines(trial, catalog, advice, latest)
    details_chars = sum(len(line) + 1 for line in details)
    # Where room is short, the first finding's fix matters more than the hot lines.
    has_findings = bool(advice.report and advice.report.findings)
    if has_findings and room_chars - details_chars < _FIRST_PAGE_CHARS:
        details, details_chars = [], 0
    texts = fit_pages(unsent, catalog, advice, room_chars - details_chars)
    state.sent_pages += [id for id in (*texts, *(each.id for each in offered)) if id not in state.sent_pages]

    parts = ["\n".join(opening + details + closing), *texts.values()]
    cited = [entry.id for entry in relevant if entry.id not in texts]
    if cited:
        parts.append(_CITING + ", ".join(cited))
    brief = _with_text("\n\n".join(parts), trial, answered, stop)
    brief.ceiling_pct = {name: round(share, 1) for name, share in reached.items()}
    brief.pages = [entry.id for entry in advice.pages]
    brief.recipes = [entry.id for entry in advice.recipes]
    brief.recipe_source = quoted_recipe(advice.recipes, catalog, reached)
    if advice.report:
        brief.bottleneck = advice.report.bottleneck
        brief.findings = [finding.id for finding in advice.report.findings]
    return brief

"""What every step returns: where the trial stands, and what the next round needs to know."""

import re
import sys

from pydantic import BaseModel

from kbagent.advice import Advice, advise
from kbagent.outcome import CompileProblem
from kbagent.stopping import Stop, next_round, shares, stop_reason
from kbagent.trial import Attempt, Trial, Verdict
from kbtool.compiled.catalog import Catalog, Entry
from kbtool.search.passages import plain
from kbtool.wording import number

DEFAULT_TOKENS = 2000
CHARS_PER_TOKEN = 3.4  # prose with code in it
SHOWN_TRIES = 8
_LEFT_OUT_SECTIONS = ("symptom", "detection", "when to use", "when not to use")
_SLOW_CODE = re.compile(r"```(cuda|python)[^\n]* (slow|wrong)\b.*?```", re.DOTALL)  # the reader has it already
_STOPS = {
    "target-met": "the target is met",
    "hardware-limit": "the kernel is at the hardware limit",
    "small-gains": "two rounds running gained under 5%",
    "round-limit": "the round limit is reached",
}


class Summary(BaseModel):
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


class Brief(BaseModel):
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


def _summary(trial: Trial, attempt: Attempt) -> Summary:
    return Summary(
        **attempt.model_dump(include={"number", "round", "verdict", "speedup"}),
        message=attempt.outcome.message,
        errors=attempt.outcome.errors,
        warnings=attempt.outcome.warnings,
        baselines_us=attempt.baselines_us,
        time_us=attempt.time_us,
        folder=str(trial.attempt_folder(attempt.number)),
    )


def result_line(attempt: Attempt) -> str:
    words = attempt.verdict.replace("-", " ")
    if attempt.time_us:
        words += f", {number(attempt.time_us)} µs"
    if attempt.gain:
        words += f", {attempt.gain:.2f}× as fast as attempt {attempt.rival}"
    return words + (f" ({attempt.outcome.disturbed})" if attempt.outcome.disturbed else "")


def baselines_line(attempt: Attempt) -> str:
    """Losses are said as plainly as gains."""
    return "; ".join(
        f"{time_us / (attempt.time_us or time_us):.2f}× as fast as {name} ({number(time_us)} µs)"
        for name, time_us in attempt.baselines_us.items()
    )


def _task_lines(trial: Trial) -> list[str]:
    title = trial.task.spec.title or trial.state.name
    return [f"Task: {title}", *trial.attempt(0).outcome.facts, *trial.backend().describe()]


def _status_lines(trial: Trial, advice: Advice, reached: dict[str, float]) -> list[str]:
    last, best, report = trial.state.attempts[-1], trial.best, advice.report
    lines = [f"Attempt {last.number}: {result_line(last)}. {last.outcome.message}".strip()]
    for error in last.outcome.errors:
        file = f"{error.file}, " if error.file and len(last.files) > 1 else ""
        lines.append(f"- {file}{error}")
    lines += [f"- Warning: {warning}" for warning in last.outcome.warnings]
    ceilings = "".join(
        f", {share:.0f}% of the measured {name} ceiling"
        for name, share in reached.items()
        if share == max(reached.values())
    )
    card = f" on {best.outcome.card.name}" if best.outcome.card else ""
    lines.append(
        f"Best: attempt {best.number}, {number(best.time_us or 0)} µs{card},"
        f" {best.speedup:.2f}× the original{ceilings}. Its files are in {trial.attempt_folder(best.number)}."
    )
    if best.baselines_us:
        lines.append(f"In the same run, the best is {baselines_line(best)}.")
    if trial.backend().caveat:
        lines.append(f"Checked by {'; '.join(best.outcome.checks)}.")
    # What the start found out about the task holds for every attempt.
    lines += [f"Note: {note}" for note in dict.fromkeys([*trial.attempt(0).outcome.notes, *best.outcome.notes])]
    if report:
        bound = " > ".join(filter(None, (report.bottleneck, report.sub_bottleneck))) or "unknown"
        readings = ", ".join(
            f"{name} {number(round(value, 1))}"
            for name, value in report.metrics.items()
            if not name.startswith(("of_", "duration"))
        )
        whose = "" if trial.lead is best else f" of attempt {trial.lead.number}"
        lines.append(
            f"Bottleneck{whose}: {bound}{f', at the {report.limit} limit' if report.limit else ''} ({readings})."
        )
        for finding in report.findings[:3]:
            because = ", ".join(reading.partition(" (")[0] for reading in finding.because[:4])
            place = f" at {finding.source_line}" if finding.source_line else ""
            lines.append(
                f"- {finding.id} ({finding.certainty}, up to {finding.score:.0%} of the time){place}: {because}"
            )
    return lines


def _tried_lines(trial: Trial) -> list[str]:
    tried = [each for each in trial.state.attempts[1:] if each.verdict != "compile-error"][-SHOWN_TRIES:]
    lines = [
        f"- {each.number}: {each.note[:140] or 'no note'} → {result_line(each)}. {each.outcome.message[:120]}".rstrip()
        for each in tried
    ]
    return ["Tried so far:", *lines] if lines else []


def _page_text(entry: Entry, catalog: Catalog, card: str | None, *, short: bool) -> str:
    wanted = [(heading, text) for heading, text in entry.sections if heading.lower() not in _LEFT_OUT_SECTIONS]
    if short:
        wanted = [(heading, text) for heading, text in wanted if heading.lower() in ("fix", "measured")] or wanted[:1]
    body = "\n".join(text.partition("\n")[2] if heading else text for heading, text in wanted)
    body = _SLOW_CODE.sub("", body)
    body = re.sub(r"\n{3,}", "\n\n", plain(catalog.fill(body, card, footnote=False)))
    return f"## {entry.title} ({entry.id}, {entry.evidence_level})\n{body.strip()}"


def write_brief(trial: Trial, catalog: Catalog, *, whole: bool, tokens: int = DEFAULT_TOKENS) -> Brief:
    """`whole` assumes a reader who knows nothing. Otherwise pages already sent are cited by id."""
    advice, state = advise(trial, catalog), trial.state
    reached, stop, upcoming = shares(trial, trial.best, catalog), stop_reason(trial, catalog), next_round(trial)
    lines = [*(_task_lines(trial) if whole else []), *_status_lines(trial, advice, reached), *_tried_lines(trial)]
    goal = "".join(
        f" {label}: {value}."
        for label, value in (("Target", state.settings.target), ("Focus", state.settings.focus))
        if value
    )
    if stop:
        lines.append(f"Stop: {_STOPS[stop]}. Finish the trial.")
    else:
        base = "the best" if trial.lead is trial.best else f"attempt {trial.lead.number}"
        lines.append(
            f"Next: round {upcoming} of {state.settings.rounds}. Make one change to {base}, and submit it.{goal}"
        )
    parts, cited = ["\n".join(lines)], []
    room = (
        min(tokens, sys.maxsize) * CHARS_PER_TOKEN - len(parts[0]) - sum(len(each.id) + 2 for each in advice.pages) - 50
    )
    for entry in [] if stop and not whole else advice.pages:
        texts = (
            []
            if entry.id in state.sent_pages and not whole
            else [_page_text(entry, catalog, advice.card, short=s) for s in (False, True)]
        )
        if text := next((each for each in texts if len(each) + 2 <= room), None):
            parts.append(text)
            room -= len(text) + 2
            state.sent_pages += [entry.id] * (entry.id not in state.sent_pages)
        else:
            cited.append(entry.id)
    if cited:
        parts.append(f"Also relevant (`kbtool show ID`): {', '.join(cited)}")
    return Brief(
        trial=str(trial.folder),
        last=_summary(trial, state.attempts[-1]),
        best=_summary(trial, trial.best),
        ceiling_pct={name: round(share, 1) for name, share in reached.items()},
        bottleneck=advice.report.bottleneck if advice.report else None,
        pages=[entry.id for entry in advice.pages],
        next_round=upcoming,
        stop=stop,
        text="\n\n".join(parts),
    )

"""Whether a claim holds on a record, allowing for noise."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import BaseModel

from kbtool import expressions
from kbtool.errors import KbError
from kbtool.evidence import statistics
from kbtool.evidence.record import Record
from kbtool.evidence.tables import ProbeScope
from kbtool.spec.probe import ProbeSpec

MAX_TIMES_TRIED_FULLY = 5  # covers a ratio of two ratios, and each further time doubles the work
_MAX_MARGIN = 0.9  # keeps a very noisy time above zero

Outcome = Literal["holds", "refuted", "inconclusive"]


class Verdict(BaseModel, frozen=True):
    """The outcome of one claim on one card."""

    claim: str
    says: str
    card: str
    about_this_card: bool
    outcome: Outcome
    reason: str = ""
    """Why it is inconclusive."""


def truth(expression: str, scope: ProbeScope) -> bool | None:
    value = expressions.evaluate(expression, scope)
    if not isinstance(value, bool | None):
        raise KbError(f"`{expression}` is not one true or false. Compare with something, and use all() for many rows.")
    return value


def _directions(count: int) -> Iterator[Sequence[int]]:
    """All ways to push `count` times up or down; of many times, enough that every two meet in all four ways."""
    if count <= MAX_TIMES_TRIED_FULLY:
        yield from itertools.product((-1, 1), repeat=count)
        return
    for bit in range(count.bit_length() + 1):
        signs = [1 if position >> bit & 1 else -1 for position in range(count)]
        yield signs
        yield [-sign for sign in signs]


def _decide(expression: str, spec: ProbeSpec, record: Record) -> tuple[Outcome, str]:
    scope = ProbeScope(spec, record.card, record.rows)
    answer = truth(expression, scope)
    if answer is None:
        return "inconclusive", "not measured on this card"
    timed: list[int] = []
    # Moved times can take `and` and `or` to operands that read further rows, which then have to move too.
    while len(timed) < len(scope.timed):
        timed = sorted(scope.timed)
        if record.shared_gpu:
            return "inconclusive", "another process used the GPU"
        if any(record.rows[at].throttled for at in timed):
            return "inconclusive", "the card was throttled"
        margins = [min(statistics.uncertainty(record.rows[at].samples_us), _MAX_MARGIN) for at in timed]
        for signs in _directions(len(timed)):
            shifts = {at: 1 + sign * margin for at, sign, margin in zip(timed, signs, margins, strict=True)}
            if truth(expression, scope.shifted(shifts)) is not answer:
                return "inconclusive", "within noise"
    return "holds" if answer else "refuted", ""


def judge(spec: ProbeSpec, record: Record) -> list[Verdict]:
    verdicts = []
    for name, claim in spec.claims.items():
        try:
            outcome, reason = _decide(claim.expr, spec, record)
        except KbError as error:
            outcome, reason = "inconclusive", str(error)
        about = any(map(record.card.is_a, claim.cards))
        verdicts.append(
            Verdict(
                claim=name,
                says=claim.says,
                card=record.card.name,
                about_this_card=about,
                outcome=outcome,
                reason=reason,
            )
        )
    return verdicts

"""Bars with their noise, one a row and card. They are inline SVG, so that they follow the page's colours and width."""

import math
from dataclasses import dataclass

from kbtool.publish.markup import attribute
from kbtool.wording import number

BAR_PCT = 76  # of the width, for the longest bar: its figure needs the rest
BAR_PITCH_PX = 18
CARD_COLOURS = 4  # as many as the style sheet has


@dataclass(frozen=True)
class Bar:
    """One card's value in one row of a chart, with the lowest and highest sample."""

    row: str
    card: str
    value: float
    low: float
    high: float


def _bar(bar: Bar, position: int, colour: int, longest: float, unit: str) -> str:
    # One stray sample may not squeeze all the bars, so a whisker stops at the edge.
    width, low, high = (min(BAR_PCT * each / longest, BAR_PCT + 2) for each in (bar.value, bar.low, bar.high))
    y = BAR_PITCH_PX * position
    tip = f"{bar.card}: {number(bar.value)} {unit}, samples from {number(bar.low)} to {number(bar.high)}"
    whisker = "".join(
        f'<line x1="{x1:.2f}%" x2="{x2:.2f}%" y1="{y + y1}" y2="{y + y2}"></line>'
        for x1, x2, y1, y2 in ((low, high, 9, 9), (low, low, 5, 13), (high, high, 5, 13))
    )
    return (
        f'<g><title>{attribute(tip)}</title><rect class="kb-card-{colour}" y="{y + 2}" height="14" rx="2"'
        f' width="{max(width, 0.2):.2f}%"></rect>{whisker if bar.low < bar.high else ""}'
        f'<text x="{high:.2f}%" dx="6" y="{y + 13}">{attribute(f"{number(bar.value)} {unit}")}</text></g>'
    )


def chart(bars: list[Bar], cards: list[str], unit: str, caption: str) -> str:
    rows: dict[str, list[Bar]] = {}
    for bar in bars:
        if math.isfinite(bar.high) and bar.value >= 0:
            rows.setdefault(bar.row, []).append(bar)
    if not (longest := max((bar.value for each in rows.values() for bar in each), default=0)):
        return ""
    colours = {card: at % CARD_COLOURS for at, card in enumerate(cards)}
    keys = "".join(f'<span class="kb-key kb-card-{n}">{attribute(card)}</span> ' for card, n in colours.items())
    lines = "".join(
        f'<span>{attribute(row)}</span><svg width="100%" height="{BAR_PITCH_PX * len(each)}">'
        f"{''.join(_bar(bar, at, colours[bar.card], longest, unit) for at, bar in enumerate(each))}</svg>"
        for row, each in rows.items()
    )
    return (
        f'<div class="kb-chart" data-search-exclude="true"><p>{keys}{attribute(caption)}</p>'
        f'<section class="kb-bars">{lines}</section></div>'
    )

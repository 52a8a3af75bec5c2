"""Dividing a round among several candidates: which attempt each starts from, and which finding it follows."""

from dataclasses import dataclass

from kbagent.trials.advice import advise
from kbagent.trials.brief_pages import page_texts
from kbagent.trials.folder import Attempt, Trial
from kbagent.trials.stopping import next_round
from kbtool.compiled.catalog import Catalog

MOST_PARENTS = 3
LEAST_SHARE = 0.8  # of the leading attempt's speed. One further behind is seldom a single change from the lead


@dataclass(frozen=True)
class Direction:
    """What one candidate of a round is asked to do."""

    base: Attempt
    """The attempt to change, or to repair if it did not compile."""
    page: str | None = None
    """The id of the page that it should follow."""
    request: str = ""
    """The words that set it apart from the others of its round."""


def _parents(trial: Trial, width: int) -> list[Attempt]:
    """The leading attempt, and the fastest others that also gained on the original."""
    least = max(1, LEAST_SHARE * (trial.lead.speedup or 1))
    others = [each for each in trial.state.attempts if each is not trial.lead and (each.speedup or 0) > least]
    others.sort(key=lambda each: -(each.speedup or 0))
    return [trial.lead, *others][: min(MOST_PARENTS, width)]


def _following_pages(trial: Trial, parent: Attempt, catalog: Catalog) -> list[Direction]:
    """One for each page that applies to this attempt. Pages that a child of it has followed come last."""
    if trial.state.settings.is_plain:
        return []
    advice = advise(trial, catalog, base=parent)
    followed = {id for each in trial.state.attempts if each.parent == parent.number for id in each.pitfalls}
    on_speed = [page for page in advice.pages if "races" not in page.bottlenecks[:1]]
    pages = sorted(on_speed, key=lambda page: page.id in followed)
    asked = "Other candidates of this round follow other pages. Make the change that this page asks for:\n\n"
    return [Direction(parent, page.id, asked + page_texts(page, catalog, advice)[1]) for page in pages]


def plan_round(trial: Trial, catalog: Catalog, width: int) -> list[Direction]:
    """No two directions follow the same page. Where the pages run out, the rest are asked for ideas of their own."""
    last = trial.state.attempts[-1]
    if last.round == next_round(trial):
        return [Direction(last)]
    if width == 1:
        return [Direction(trial.lead)]
    parents = _parents(trial, width)
    by_page: dict[str | None, Direction] = {}
    unused = [_following_pages(trial, parent, catalog) for parent in parents]
    for _ in range(width):
        for directions in unused:
            first = next((each for each in directions if each.page not in by_page), None)
            if first:
                by_page[first.page] = first
    planned = list(by_page.values())[:width]
    taken = f", other than following {', '.join(map(str, by_page))}" if by_page else ""
    for rank in range(1, width - len(planned) + 1):
        request = (
            f"This round has several candidates. Think of the {width} most promising different changes{taken}."
            f" Rank them, and make only number {rank}."
        )
        planned.append(Direction(parents[len(planned) % len(parents)], None, request))
    return planned

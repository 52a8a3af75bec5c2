"""One query against the keyword index, and its answer once the nearest passages are known."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from kbtool.compiled.catalog import Entry
from kbtool.search import ranking
from kbtool.search.keywords import KeywordIndex, terms
from kbtool.search.off_topic import is_on_subject

if TYPE_CHECKING:
    from kbtool.search.vectors import Neighbour

PHRASE_WORDS = 3  # fewer stand in a row by chance
COVERING_PAGES = 3


class Matching:
    """Ranks the allowed pages for one query, and looks up its keywords only once."""

    def __init__(
        self, text: str, allowed: Mapping[str, Entry], keywords: KeywordIndex, exact: ranking.ExactMatches
    ) -> None:
        self._text = text
        self._allowed = allowed
        self._keywords = keywords
        self._exact = exact
        self._words = terms(text)
        self._length = len(text.split())

    @cached_property
    def _scores(self) -> dict[str, float]:
        return self._keywords.scores(self._words, self._allowed)

    @cached_property
    def _quoting(self) -> dict[str, float]:
        telling = self._length == 1 or self._length >= PHRASE_WORDS
        return self._keywords.phrase_scores(self._text, self._allowed) if telling else {}

    @cached_property
    def _bonuses(self) -> dict[str, float]:
        bonuses = self._exact.bonuses(self._text, self._allowed)
        if self._length > 1:
            bonuses |= {id: bonuses.get(id, 0) + ranking.LOOKUP_BONUS / 2 for id in self._quoting}
        return bonuses

    def likeliest(self) -> list[str]:
        """The pages that match by words alone, best first."""
        return [*self._bonuses, *self._scores]

    def ranked(self, neighbours: Sequence["Neighbour"], limit: int) -> list[ranking.Ranked]:
        scores = self._scores
        if self._length == 1 and self._quoting:  # a name is looked up: a page that lacks it is no answer
            scores = self._quoting
            neighbours = [each for each in neighbours if each.entry in scores]
        elif not self._bonuses and not is_on_subject(
            neighbours[0].similarity if neighbours else None,
            self._keywords.unknown(self._words),
            partial(self._keywords.coverage, self._words, list(scores)[:COVERING_PAGES]),
            len(self._exact.catalog.by_id),
        ):
            return []
        return ranking.fuse(self._allowed, neighbours, scores, self._bonuses, self._words, limit)

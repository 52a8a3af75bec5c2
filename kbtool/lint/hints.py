"""Spelling hints among many names."""

from collections.abc import Collection

from kbtool.errors import suggest

# A hint compares a word with every name, so a wiki full of broken references would take quadratic time.
MAX_COMPARISONS = 100_000


class Hints:
    """Suggests the name that was meant, within a budget of comparisons."""

    def __init__(self) -> None:
        self._left = MAX_COMPARISONS

    def near(self, word: str, known: Collection[str], otherwise: str) -> str:
        """Once the comparisons are spent, problems come without a hint."""
        if self._left <= 0:
            return otherwise
        self._left -= len(known)
        hint = suggest(word[:200], known)
        return hint if hint.endswith("?") else otherwise

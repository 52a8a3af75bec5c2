"""The one error that kbtool raises for bad input."""

from collections.abc import Iterable
from difflib import get_close_matches


class KbError(Exception):
    """Bad input or a missing tool. The message names the cause and the next step."""


class OutOfGpuMemory(KbError):
    """The card has no room. A job that shared the card may fit when it runs alone."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists some when none is near."""
    choices = sorted(set(known))
    by_lower = {choice.lower(): choice for choice in choices}
    if near := get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean '{by_lower[near[0]]}'?"
    if not choices:
        return "None is defined."
    return f"Known: {', '.join(choices[:12])}{', …' if len(choices) > 12 else '.'}"

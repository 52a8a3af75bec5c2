"""Numbers as the profilers print them in any locale. Only `1,952` and `1.952` need more than their own shape."""

import math
import re
from typing import NamedTuple


class Number(NamedTuple):
    """A parsed number, and what its spelling says about the locale."""

    value: float
    """With the one doubtful separator, if there is one, read as a decimal mark."""
    mark: str = ""
    """The decimal mark that this spelling proves, if any."""
    doubt: str = ""
    """The separator that could be either a decimal mark or a thousands separator."""

    def under(self, mark: str) -> float:
        """The value in a file whose decimal mark is `mark`."""
        return self.value if self.doubt in ("", mark) else self.grouped

    @property
    def grouped(self) -> float:
        return float(round(self.value * 1000))


MAX_NUMBER_CHARS = 64  # a 64-bit count with separators and six decimals is about half of this

# Nearly all cells of a big report: 42, 1,234,567, 95.66, 511,305.59 or 95.660000.
_USUAL = re.compile(
    r"\d{1,20}|([1-9]\d?\d?(?:,\d{3}){2,6}|(?:\d{1,20}|[1-9]\d?\d?(?:,\d{3}){1,6})\.\d\d(?:\d{4})?)", re.A
)
# Spaces of any width, apostrophes, and what a wrong code page makes of them.
_GAP = re.compile(r"(?<=\d)(?:[ ']|[^\x00-\x7f]{1,3} ?)(?=\d{3}(?!\d))")
_DOUBTFUL = re.compile(r"[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_DECIMAL = re.compile(r"\d*([.,])\d+(?:[eE][-+]?\d+)?|\d+(?:[eE][-+]?\d+)?", re.ASCII)
# Groups of two are the Indian system: 12,34,567.
_GROUPED = re.compile(r"([1-9]\d{0,2}([.,])(?:\d{2,3}\2)*\d{3})(?:(?!\2)[.,](\d+))?", re.ASCII)
# What follows a value: {count of instances}, (the instances), (change against a baseline), or a spreadsheet's %.
_TAIL = re.compile(r" ?[({%]")


def parse(text: str) -> Number | None:
    """The number in a cell; None for `n/a`, `no data`, `(!) nan`, words and lists."""
    if found := _USUAL.fullmatch(text):
        return Number(float(text.replace(",", "")), "." if found.lastindex else "")
    text = _TAIL.split(text.strip()[:MAX_NUMBER_CHARS], maxsplit=1)[0].rstrip()
    sign = -1 if text.startswith(("-", "−")) else 1
    text, gaps = _GAP.subn("", text[1:] if text.startswith(("-", "−", "+")) else text)
    if not gaps and (found := _DOUBTFUL.fullmatch(text)):
        return Number(sign * float(text.replace(",", ".")), doubt=found[1])
    if found := _DECIMAL.fullmatch(text):
        value = sign * float(text.replace(",", "."))
        return Number(value, found[1] or "") if math.isfinite(value) else None
    if found := _GROUPED.fullmatch(text):
        value = float(f"{found[1].replace(found[2], '')}.{found[3] or 0}")
        return Number(sign * value, "." if found[2] == "," else ",")
    return None


def settle(number: Number, marks: set[str], unit: str) -> float | None:
    """A number's value, given the decimal marks seen around it. None when it could be either."""
    if not number.doubt:
        return number.value
    if len(marks) == 1:
        return number.under(next(iter(marks)))
    if unit in _WHOLE_UNITS:
        return number.grouped
    return number.value if unit == "%" else None


# Counts of these are whole, or averages printed with one, two or six decimals: never three.
_WHOLE_UNITS = frozenset({"ns", "nsec", "nsecond", "byte", "cycle", "sector", "inst", "thread", "request", "count"})


def dimensions(text: str) -> tuple[int, int, int] | None:
    """A launch shape: `(256, 1, 1)`, `256,1,1`, `  256    1    1` or `1,024, 1, 1`."""
    text = text.strip("() \t")
    for separator in (r"[,;]? +", r"[,;x]"):
        parts = [re.sub(r"[.,']|[^\x00-\x7f]", "", part) for part in re.split(separator, text)]
        if len(parts) == 3 and all(part.isdigit() and len(part) < MAX_NUMBER_CHARS for part in parts):
            x, y, z = map(int, parts)
            return (x, y, z) if x and y and z else None  # a failed launch is printed as (0, 0, 0)
    return None

"""The tables of `nsys stats` in any of its output formats, as rows of named cells."""

import re

from kbtool.profiles.readers import cells, numbers, units
from kbtool.profiles.readers.notes import Notes

_HEADING = re.compile(r"(.*?) ?(?:\(([^()]*)\))?")
_SYNONYMS = {
    "average": "avg",
    "median": "med",
    "maximum": "max",
    "num calls": "calls",
    "kernel name": "name",
    "operation": "name",
    "operations": "count",
    "kern inst": "instances",
    "kavg": "avg",
    "kernel start": "start",
    "kernel dur": "duration",
}
_TEXT_COLUMNS = frozenset({"name", "device", "gridxyz", "blockxyz", "nvtx range", "range"})
# For headers whose columns a paste has run together.
_KNOWN_HEADINGS = re.compile(r"(?:Total Time|Num Calls|Kernel Name|[\w/]+)(?: ?\([^()]*\))?")


class NsysTable:
    """Splits the lines under one header into named cells, and knows each column's unit."""

    def __init__(self, headings: list[str], delimiter: str | None, notes: Notes) -> None:
        self._delimiter = delimiter
        self._notes = notes
        self._spans: list[tuple[int, int]] = []
        self._marks: set[str] = set()
        self.keys: list[str] = []
        self.units: dict[str, str] = {}
        for cell in headings:
            found = _HEADING.fullmatch(" ".join(cell.split()))
            key = cells.heading(found[1] if found else cell)
            key = _SYNONYMS.get(key, key)
            self.keys.append(key)
            self.units[key] = (found and found[2]) or ""

    @classmethod
    def from_header(cls, line: str, notes: Notes) -> "NsysTable":
        if delimiter := cells.delimiter_of(line):
            return cls(cells.split(line, delimiter), delimiter, notes)
        headings = re.split(r"\s{2,}", line.strip())
        return cls(headings if len(headings) > 3 else _KNOWN_HEADINGS.findall(line), None, notes)

    def ruler(self, line: str) -> bool:
        if "--" not in line or line.strip(" -+|:\n"):
            return False
        spans = [found.span() for found in re.finditer("-+", line)]
        self._spans = spans if len(spans) == len(self.keys) else []
        return True

    def is_header(self, line: str) -> bool:
        """Whether a line that is no row of this CSV table begins another."""
        parts = cells.split(line, self._delimiter) if self._delimiter else []
        return len(parts) > 3 and all(part.strip()[:1].isalpha() for part in parts)

    def row(self, line: str) -> dict[str, str] | None:
        parts = cells.split(line, self._delimiter) if self._delimiter else self._columns(line.rstrip())
        if len(parts) < len(self.keys):
            return None
        if self._delimiter and self.keys[-1] == "name":  # a name with commas that lost its quotes
            parts[len(self.keys) - 1] = self._delimiter.join(parts[len(self.keys) - 1 :]).rstrip(self._delimiter)
        return self.cells(parts)

    def cells(self, parts: list[str]) -> dict[str, str]:
        row = dict(zip(self.keys, (part.strip() for part in parts), strict=False))
        if not self._marks:
            found = (numbers.parse(text) for key, text in row.items() if key not in _TEXT_COLUMNS)
            self._marks = {number.mark for number in found if number and number.mark}
        return row

    def _columns(self, line: str) -> list[str]:
        """By position where the row lines up with the ruler, since a trace has empty cells; else by spaces."""
        spans = self._spans
        gaps = (line[end:start] for (_, end), (start, _) in zip(spans, spans[1:], strict=False))  # noqa: RUF007
        if spans and not "".join(gaps).strip():
            parts = [line[start:end] for start, end in spans[:-1]] + [line[spans[-1][0] :]]
            if "start" in self.keys or all(part.strip() for part in parts[-4:]):
                return parts
        if "grdx" in self.keys and len(re.findall(r"\s{2,}", line.strip())) != len(self.keys) - 1:
            return self._sparse(re.split(r"\s{2,}", line.strip()))
        for separator in (r"\s{2,}", r" +"):
            parts = re.split(separator, line.strip(), maxsplit=len(self.keys) - 1)
            if len(parts) == len(self.keys):
                return parts
        return []

    def _sparse(self, parts: list[str]) -> list[str]:
        """A trace row that has lost its alignment: only the first two cells and the last are certain."""
        return [*parts[:2], *[""] * (len(self.keys) - 3), parts[-1]] if len(parts) > 3 else []

    def number(self, row: dict[str, str], key: str, unit: str = "count") -> float | None:
        if not (number := numbers.parse(row.get(key, ""))):
            return None
        value = numbers.settle(number, self._marks, unit)
        if value is None:
            self._notes.add(f"'{row[key]}' ({key}) is ambiguous and was left out. Export again with LC_ALL=C.")
        return value

    def nanoseconds(self, row: dict[str, str], key: str) -> float | None:
        # Before 2021 only the total named its unit, and before 2020 none did: all were nanoseconds.
        unit = self.units.get(key) or self.units.get("total time") or "ns"
        value, factor = self.number(row, key, unit), units.nanoseconds(unit)
        return None if value is None or factor is None else value * factor

"""Finds Nsight Compute's CSV tables among other output, and hands each its rows."""

import re
from typing import Protocol

from kbtool.profiles.readers import cells
from kbtool.profiles.readers.drafts import Drafts
from kbtool.profiles.readers.labels import split_unit
from kbtool.profiles.readers.ncu_source import MendLines, SourceTable
from kbtool.profiles.readers.ncu_tables import NAME_HEADINGS, LongTable, TransposedTable, WideTable

MAX_ROW_LINES = 30  # a rule's description has a few paragraphs

_HEADER = re.compile(
    r"(kernel|function|demangled|metric)[ _]name|^\W*(id|file path)\W*[,;\t]|address\W+source", re.IGNORECASE
)
_ROW_START = re.compile(r'"?\d+"?[,;\t]|"ID"')


class CsvTable(Protocol):
    """Takes the rows of one CSV table, whatever its shape."""

    def take(self, row: list[str]) -> bool:
        """False when the row is not one of this table's."""


class NcuCsv:
    """Reads Nsight Compute's CSV output, line by line."""

    def __init__(self, drafts: Drafts, mend_lines: MendLines | None = None) -> None:
        self._drafts, self._mend_lines = drafts, mend_lines
        self._table: CsvTable | None = None
        self._long: LongTable | None = None
        self._delimiter = ","
        self._open_row: list[str] = []

    def feed(self, line: str) -> bool:
        """Takes a row of the current table."""
        if self._table is None:
            return False
        odd = line.count('"') % 2
        if self._open_row and (_ROW_START.match(line) or len(self._open_row) > MAX_ROW_LINES):
            self._drop_open_row()
        if self._open_row:
            self._open_row.append(line)
            if not odd:
                return True
            line, self._open_row = " ".join(part.rstrip("\n") for part in self._open_row), []
        elif odd and _ROW_START.match(line):
            self._open_row = [line]
            return True
        return self._table.take(cells.split(line, self._delimiter))

    def _drop_open_row(self) -> None:
        """Keeps the cells before the one whose quote never closes."""
        self._drafts.notes.add("A CSV row is cut short, so its launch may lack readings.")
        if self._table:
            self._table.take([*cells.split(self._open_row[0], self._delimiter)[:-1], ""])
        self._open_row = []

    def begin(self, line: str) -> bool:
        """Starts a table if the line is a header."""
        # A program that does not end its last line leaves its output in front of the header.
        before, first_headings, rest = line.partition('"ID","Process ID"')
        if first_headings and not before.endswith('",'):
            line = first_headings + rest
        may_be_header = _HEADER.search(line, 0, cells.HEADER_SAMPLE_CHARS) or ("__" in line and _HEADER.search(line))
        if not may_be_header or not (delimiter := cells.delimiter_of(line)):
            return False
        row = cells.split(line, delimiter)
        if table := self._table_for(row, [cells.heading(split_unit(cell)[0]) for cell in row]):
            self.close()
            self._drafts.notes.saw_ncu = True
            self._table, self._delimiter = table, delimiter
        return table is not None

    def _table_for(self, row: list[str], keys: list[str]) -> CsvTable | None:
        filled = [key for key in keys if key]
        if "metric name" in keys and ("metric value" in keys or "average" in keys):
            self._long = LongTable(self._drafts, keys, self._long)
            return self._long
        if any(key.startswith(("total time", "kavg", "kernel dur", "kernel start")) for key in keys):
            return None  # Nsight Systems also has a Kernel Name column
        if {"address", "source"} <= set(keys) or (len(filled) == 2 and keys[0] in ("kernel name", "file path")):
            source = SourceTable(self._drafts, self._mend_lines)
            source.take(row)
            return source
        if len(filled) > 1 and keys[0] == "id" and all(key.isdigit() for key in filled[1:]):
            return TransposedTable(self._drafts, len(filled) - 1)
        if len(filled) == 2 and keys[0] == "function name":
            transposed = TransposedTable(self._drafts, 1)
            transposed.take(row)
            return transposed
        if any(key in NAME_HEADINGS for key in keys) and WideTable.has_counters(row):
            return WideTable(self._drafts, row, keys)
        return None

    def close(self) -> None:
        if self._open_row:
            self._drop_open_row()
        if isinstance(self._table, SourceTable):
            self._table.close()

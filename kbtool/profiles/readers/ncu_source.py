"""Nsight Compute's source page as CSV: totals, opcode counts and, with `--print-source cuda,sass`, lines."""

import re
from collections.abc import Callable, Sequence

from kbtool.profiles.listing import SassLine
from kbtool.profiles.names import is_library_file
from kbtool.profiles.readers import cells, numbers
from kbtool.profiles.readers.drafts import Draft, Drafts
from kbtool.profiles.readers.hotspots import SAMPLED_STALL, add_listing
from kbtool.profiles.readers.labels import raw_name

MendLines = Callable[[Sequence[SassLine]], None]
"""Corrects the source lines of a kernel's instructions, before their readings are added up by line."""

_ADDRESS = re.compile(r"(0x|0000)[0-9a-fA-F]{1,16}")
_STALLS = {
    "dispatch": "dispatch_stall",
    "imc": "imc_miss",
    "lg": "lg_throttle",
    "long_sb": "long_scoreboard",
    "math": "math_pipe_throttle",
    "mio": "mio_throttle",
    "no_inst": "no_instructions",
    "short_sb": "short_scoreboard",
    "sleep": "sleeping",
    "tex": "tex_throttle",
}


def _counter(label: str) -> str | None:
    """Only columns that can be summed over instructions have a name."""
    if label.startswith("stall_") and " " not in label:
        reason = label.removeprefix("stall_")
        return SAMPLED_STALL + _STALLS.get(reason, reason)
    name = raw_name(label)
    return name if name and not any(word in name for word in ("avg", "nway", "_type", "launch__")) else None


class SourceTable:
    """Reads the rows of the source page into the counters and hot lines of a launch."""

    def __init__(self, drafts: Drafts, mend_lines: MendLines | None = None) -> None:
        self._drafts, self._mend_lines = drafts, mend_lines
        self._draft: Draft | None = None
        self._name = self._file = self._line = ""
        self._files: set[str] = set()
        self._listing: dict[int, SassLine] = {}
        self._readings: dict[int, dict[str, float]] = {}
        self._counters: list[tuple[int, str]] = []
        self._address = self._sass = self._width = 0

    def take(self, row: list[str]) -> bool:
        if len(row) < 2:
            return False
        first = cells.heading(row[0])
        if first == "file path":
            self._file = row[1]
        elif first in ("kernel name", "function name"):
            # A launch has one block for each of its source files.
            if row[1] != self._name or first == "kernel name" or self._file in self._files:
                self.close()
            self._name = row[1]
            self._files.add(self._file)
        elif "Address" in row and "Source" in row:
            self._address, self._width = row.index("Address"), len(row)
            self._sass = len(row) - 1 - row[::-1].index("Source")
            self._counters = [(index, name) for index, label in enumerate(row) if (name := _counter(label))]
        elif not self._width or len(row) < self._width or first == "id":
            return False
        elif _ADDRESS.fullmatch(row[self._address]):
            self._instruction(row)
        elif row[0].isdigit() and self._file:
            self._line = f"{self._file}:{row[0]}"
        return True

    def _instruction(self, row: list[str]) -> None:
        address = int(row[self._address], 16)
        if listed := self._listing.get(address):
            # Inlined code is listed under its caller too, which is the line to show if the code is a library's.
            if self._line and is_library_file(listed.line or "") and not is_library_file(self._line):
                listed.line = self._line
            return
        self._draft = self._draft or self._drafts.start(self._name)
        readings = {}
        for index, name in self._counters:
            if number := numbers.parse(row[index]):
                readings[name] = number.grouped if number.doubt else number.value
        self._readings[address] = readings
        self._listing[address] = SassLine(address, row[self._sass], self._line or None)

    def close(self) -> None:
        if self._draft:
            launch = self._draft.launch
            for readings in self._readings.values():
                for name, value in readings.items():
                    launch.counters[name] = launch.counters.get(name, 0.0) + value
            if self._mend_lines:
                self._mend_lines(list(self._listing.values()))
            add_listing(launch, [(each, self._readings[address]) for address, each in self._listing.items()])
        self._draft, self._line = None, ""
        self._files, self._listing, self._readings = set(), {}, {}

"""The user's lines behind inlined library code, from the cubins that an `.ncu-rep` file holds.

Nsight Compute puts a bfloat16 conversion or a `wmma` call on a line of CUDA's headers. The line table that nvcc writes
also has the chain of calls that leads there. That of Triton 3.6 does not.
"""

import mmap
import re
import struct
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from kbtool.profiles.listing import SassLine
from kbtool.profiles.names import is_library_file
from kbtool.profiles.readers.cubin import MAX_DISASSEMBLED_BYTES, code_sizes, disassemble
from kbtool.profiles.readers.sass_text import INSTRUCTION_BYTES
from kbtool.profiles.sass_loops import opcode_of

MOST_CANDIDATES = 4  # functions of the right size that are disassembled, since each takes a run of nvdisasm
MOST_PADDING = 16  # NOPs at a function's end, which ncu's Python module leaves out

_CUBIN_HEADER = re.compile(rb"\x7fELF\x02\x01.{12}\xbe\x00.{44}", re.DOTALL)
_TABLES = struct.Struct("<32xQQ6xHHHH")  # where the tables of segments and of sections start, and their sizes


def _cubins(report: Path) -> Iterator[bytes]:
    """A report stores each one whole, and a cubin ends with the later of its two tables."""
    with report.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for start, header in [(found.start(), found[0]) for found in _CUBIN_HEADER.finditer(content)]:
            segments_at, sections_at, segment_bytes, segments, section_bytes, sections = _TABLES.unpack_from(header)
            size = max(segments_at + segments * segment_bytes, sections_at + sections * section_bytes)
            if size <= MAX_DISASSEMBLED_BYTES:
                yield content[start : start + size]


def _opcodes(code: Sequence[SassLine]) -> list[str]:
    return [opcode_of(each.text) for each in code]


def _ncu_paths(line_pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    """ncu's spelling of each file's path, by nvdisasm's. Two spellings would split a line's samples in two."""
    return {
        from_cubin.rpartition(":")[0]: from_ncu.rpartition(":")[0]
        for from_ncu, from_cubin in line_pairs
        if Path(from_ncu).name == Path(from_cubin).name
    }


def _take_callers(profiled: Sequence[SassLine], compiled: Sequence[SassLine]) -> None:
    """Gives each profiled instruction in a library's file the line of the same instruction in the cubin."""
    known = [
        (instruction, twin.line)
        for instruction, twin in zip(profiled, compiled, strict=True)
        if twin.line and not twin.is_line_guessed
    ]
    paths = _ncu_paths([(instruction.line or "", caller) for instruction, caller in known])
    for instruction, caller in known:
        if is_library_file(instruction.line or ""):
            path, _, number = caller.rpartition(":")
            instruction.line = f"{paths.get(path, path)}:{number}"


class Callers:
    """Finds a profiled kernel among the report's cubins, by its size and its opcodes."""

    def __init__(self, report: Path) -> None:
        self._report = report
        self._listings: dict[tuple[bytes, str], list[SassLine]] = {}

    @cached_property
    def _lengths(self) -> dict[tuple[bytes, str], int]:
        """In instructions, by cubin and symbol."""
        return {
            (cubin, symbol): size // INSTRUCTION_BYTES
            for cubin in _cubins(self._report)
            for symbol, size in code_sizes(cubin).items()
        }

    def _listing(self, cubin: bytes, symbol: str) -> list[SassLine]:
        if (cubin, symbol) not in self._listings:
            self._listings[cubin, symbol] = disassemble(cubin, symbol).get(symbol, [])
        return self._listings[cubin, symbol]

    def move_library_lines(self, listing: Sequence[SassLine]) -> None:
        """Gives library code the line that calls it. A kernel that is not found keeps the library's lines."""
        if not any(is_library_file(each.line or "") for each in listing):
            return
        code = sorted(listing, key=lambda each: each.address)
        candidates = [function for function, length in self._lengths.items() if 0 <= length - len(code) <= MOST_PADDING]
        for cubin, symbol in candidates[:MOST_CANDIDATES]:
            compiled = self._listing(cubin, symbol)[: len(code)]
            if _opcodes(compiled) == _opcodes(code):
                _take_callers(code, compiled)
                return

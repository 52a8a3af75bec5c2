"""Machine code as text: `cuobjdump -res-usage` and `-sass`, nvdisasm, and Triton's and Compiler Explorer's listings."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from kbtool.profiles.listing import SassLine
from kbtool.profiles.names import file_path, is_library_file

MAX_LINE_CHARS = 20_000  # a mangled name can take thousands
MAX_INSTRUCTION_CHARS = 400
MAX_INSTRUCTIONS = 500_000  # of one function: 8 MB of code
INSTRUCTION_BYTES = 16

_OPERATION = r"((?:@!?U?P\w+ +)?[A-Z][A-Z0-9_.]{1,60}\b[^;/}]*)"
_ADDRESSED = re.compile(rf"/\* ?([0-9a-f]{{4,8}}) ?\*/\s+(?:/\* ?0x[0-9a-f]+ ?\*/\s+)?(?:\{{\s*)?{_OPERATION}")
_UNADDRESSED = re.compile(rf"\s*(?:[-\w]+(?::[-\w]+){{4}}\s+)?{_OPERATION};?\s*$")  # after Triton's control codes
_SETS_STACK_POINTER = re.compile(r"(?:MOV|LDC|IMAD\.MOV\.U32) R1, (?:RZ, RZ, )?c\[0x0\]")  # as each kernel does first
_FUNCTION = re.compile(r"\bFunction ?: ?(\S.*)|(?:^|\s)\.text\.(\S+):$")
_RESOURCES_OF = re.compile(r"\bFunction (\S.*):$")
_RESOURCE = re.compile(r"\b(REG|STACK|SHARED|LOCAL|CONSTANT\[0\]):(\d{1,12})\b")
_REGISTERS = re.compile(r"SHI_REGISTERS=(\d{1,3})")
_ARCH = re.compile(r"(?:arch = sm_|code for sm_|\.target\s+sm_|EF_CUDA_SM)(\d{2,3})")
_LABEL = re.compile(r"(?:^|\s)(\.L\w+|LBB\w+):$")
_PLACE = re.compile(r'//## File "(.*?)", line (\d+)')
_REFERENCE = re.compile(r"`\((\.L\w+)\)|\b(LBB\w+)")
_OWN_WORDS = re.compile(r"Function|REG:|sm_\d|EF_CUDA|\.text\.|Fatbin|has debug info|SHI_|R1, ")
_TRITONS_PTX = ".nv_debug_ptx_txt"


@dataclass
class SassFunction:
    """What one part of the text says of a function. cuobjdump prints its resources and its code far apart."""

    symbol: str
    """Empty in an excerpt that does not name it."""
    arch: str | None
    is_debug: bool = False
    resources: dict[str, int] = field(default_factory=dict)
    """Under cuobjdump's names: REG, STACK, SHARED and so on."""
    listing: list[SassLine] = field(default_factory=list)


def _without_comment(name: str) -> str:
    """People annotate listings."""
    return name.partition("//")[0].rstrip()


class SassParser:
    """Takes the text line by line, and passes on each function as soon as it ends."""

    def __init__(self, take: Callable[[SassFunction], None]) -> None:
        self._take = take
        self._arch: str | None = None
        self._is_debug = self._has_addresses = False
        self._function: SassFunction | None = None
        self._labels: dict[str, int] = {}
        self._places: list[str] = []  # of the next instruction: its own line, then each line that it was inlined at
        self._registers: int | None = None  # nvdisasm prints them before the function's label
        self._previous = ""
        self.saw_fatbin = False

    def feed(self, line: str) -> bool:
        """Whether the line was an instruction, or part of a listing's frame."""
        previous, self._previous = self._previous, line
        if "/*" in line and (found := _ADDRESSED.search(line, 0, MAX_INSTRUCTION_CHARS)):
            self._add(int(found[1], 16), found[2])
            return True
        if not self._function and "//##" not in line and not _OWN_WORDS.search(line):
            return False
        text = line[:MAX_LINE_CHARS].strip()
        if text.startswith("/* 0x"):
            return True  # the second half of an instruction's encoding
        if found := _PLACE.search(text):
            self._places.append(f"{file_path(found[1])}:{found[2]}")
        elif self._function and (found := _LABEL.search(text)):
            self._labels[found[1]] = len(self._function.listing)
        else:
            return self._feed_frame(text, previous) or self._feed_unaddressed(text, previous)
        return True

    def _feed_frame(self, text: str, previous: str) -> bool:
        if "REG:" in text and "STACK:" in text:
            name = _RESOURCES_OF.search(previous[:MAX_LINE_CHARS].rstrip())
            function = self._begin(name[1] if name else "")
            function.resources = {key: int(value) for key, value in _RESOURCE.findall(text)}
            self.close()
        elif found := _FUNCTION.search(text):
            self._begin(_without_comment(found[1] or found[2]))
        elif found := _REGISTERS.search(text):
            self._registers = int(found[1])
        elif re.search(r"Fatbin \w+ code:$", text):
            self.close()
            self.saw_fatbin, self._arch, self._is_debug = True, None, False
        elif text.endswith("has debug info"):
            self._is_debug = True
        elif found := _ARCH.search(text):
            self._arch = f"sm{int(found[1])}"
        else:
            return False
        return True

    def _feed_unaddressed(self, text: str, previous: str) -> bool:
        found = _UNADDRESSED.match(text[:MAX_INSTRUCTION_CHARS])
        if not found:
            return False
        if _SETS_STACK_POINTER.match(found[1]):
            if not self._function or self._function.listing:
                heading = previous[:MAX_LINE_CHARS].strip()
                self._begin(heading[:-1] if heading.endswith(":") else "")
        elif self._has_addresses or not (self._function and self._function.listing):
            return False
        assert self._function
        self._add(INSTRUCTION_BYTES * len(self._function.listing), found[1])
        self._has_addresses = False
        return True

    def _begin(self, symbol: str) -> SassFunction:
        self.close()
        self._function = SassFunction(symbol, self._arch, self._is_debug)
        if self._registers is not None:
            self._function.resources["REG"], self._registers = self._registers, None
        return self._function

    def _add(self, address: int, text: str) -> None:
        function = self._function
        if not function or (function.listing and address <= function.listing[-1].address):
            function = self._begin("")
        if not function.listing:
            function.arch = self._arch  # cuobjdump prints it after the name
        self._has_addresses = True
        own = [each for each in self._places if not is_library_file(each) and _TRITONS_PTX not in each]
        instruction = SassLine(address, text.rstrip(), own[0] if own else None)
        if function.listing and not own:
            previous = function.listing[-1]
            instruction.line = previous.line
            instruction.is_line_guessed = previous.is_line_guessed or bool(self._places)
        self._places = []
        if len(function.listing) < MAX_INSTRUCTIONS:
            function.listing.append(instruction)

    def close(self) -> None:
        """Ends the function that is being read. Call it after the last line."""
        function, labels = self._function, self._labels
        self._function, self._labels = None, {}
        if not function or not (function.listing or function.resources):
            return
        listing = function.listing
        addresses = {name: hex(listing[at].address) for name, at in labels.items() if at < len(listing)}
        for each in listing:
            each.text = _REFERENCE.sub(lambda found: addresses.get(found[1] or found[2], ""), each.text)
        self._take(function)


def parse_functions(text: str) -> list[SassFunction]:
    functions: list[SassFunction] = []
    parser = SassParser(functions.append)
    for line in text.splitlines():
        parser.feed(line)
    parser.close()
    return functions

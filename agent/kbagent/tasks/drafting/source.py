"""A .cu file as a list of top-level items. Macros defeat real parsers too, so NVRTC has the last word."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from kbtool.errors import KbError
from kbtool.toolchain.cpp import masked

_MARK = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*|[{}();]", re.MULTILINE)
_SCOPE = re.compile(r'\s*(?:(?:inline\s+)?namespace\b\s*([\w:]*)|extern\s*" *")\s*')
_ATTRIBUTE = re.compile(r"\b(?:__launch_bounds__|__cluster_dims__|__maxnreg__|__attribute__|__align__|alignas)\s*\(")
_PAIRS = {"(": ")", "[": "]", "<": ">", "{": "}"}


def enclosed(code: str, at: int) -> str:
    """What lies between the bracket at `at` and its partner."""
    depth = 0
    for end in range(at, len(code)):
        depth += (code[end] == code[at]) - (code[end] == _PAIRS[code[at]])
        if not depth:
            return code[at + 1 : end]
    return code[at + 1 :]


def split(code: str, separator: str = ",") -> list[str]:
    """At the separators that no bracket encloses."""
    parts, depth = [""], 0
    for char in code:
        depth += (char in "([{") - (char in ")]}")
        if char == separator and not depth:
            parts.append("")
        else:
            parts[-1] += char
    return [part.strip() for part in parts if part.strip()]


@dataclass(frozen=True)
class Item:
    """One top-level declaration, definition or directive of a source file."""

    text: str
    """With the comments before it."""
    code: str
    scope: str
    is_frame: bool = False
    """The start or the end of a namespace."""

    @cached_property
    def template(self) -> str:
        match = re.match(r"\s*template\s*<", self.code)
        return enclosed(self.code, match.end() - 1) if match else ""

    @cached_property
    def head(self) -> str:
        """Up to the body, without the template's parameters or attributes."""
        head = self.code.partition("{")[0].replace(f"<{self.template}>", " ", 1)
        while match := _ATTRIBUTE.search(head):
            head = head[: match.start()] + head[match.end() + len(enclosed(head, match.end() - 1)) + 1 :]
        return head

    @cached_property
    def function(self) -> re.Match[str] | None:
        """Its name, in a match that ends after the bracket of its parameters."""
        if self.code.lstrip().startswith(("#", "typedef", "using")):
            return None
        match = re.search(r"(operator\s*[^\s(]+|\w+)\s*(?:<[^()]*>\s*)?\(", self.head)
        return match if match and not re.search(r"[=\[]", self.head[: match.start()]) else None

    @property
    def body(self) -> str:
        return self.code.partition("{")[2]


def _items(text: str) -> Iterator[Item]:
    code, start, depth, scopes = masked(text), 0, 0, list[str]()
    for mark in _MARK.finditer(code):
        if mark.start() < start:
            continue
        char, end, before, is_frame = mark[0].lstrip()[0], mark.end(), code[start : mark.start()], False
        if char == "#":
            if depth or before.strip():
                continue
        elif not depth and char == "{" and (opened := _SCOPE.fullmatch(before)):
            scopes.append(opened[1] or "")
            is_frame = True
        elif not depth and char == "}" and scopes:
            scopes.pop()
            is_frame = True
        else:
            depth += (char in "({") - (char in ")}")
            if depth or not (char == ";" or (char == "}" and Item("", before, "").function)):
                continue
        line_end = end + len(code[end : end + 1000].partition("\n")[0])
        if not code[end:line_end].strip() and "/*" not in text[end:line_end]:
            end = line_end  # a comment after it belongs to it
        yield Item(text[start:end], code[start:end], "".join(f"{each}::" for each in scopes if each), is_frame)
        start = end
    if depth:
        line = text.count("\n", 0, len(code) - len(code[start:].lstrip())) + 1
        raise KbError(f"The brackets of what starts on line {line} do not pair up, perhaps because of an #if.")


def read_items(text: str) -> list[Item]:
    return list(_items(text))

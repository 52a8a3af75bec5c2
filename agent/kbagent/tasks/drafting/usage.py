"""Guesses from a kernel's body: which sizes bound its indices, and how it uses each pointer."""

import re
from dataclasses import dataclass
from typing import Literal

from kbagent.tasks.drafting.source import enclosed, split

_CAST = re.compile(r"\(\s*(?:size_t|u?int\d+_t|unsigned|long|int)[\w\s]*\)|\b(?:static_cast<[^>]+>|size_t)(?=\s*\()")
MAX_DEPTH = 4  # of local variables defined by one another


@dataclass(frozen=True)
class Use:
    """One access through a pointer."""

    index: str
    kind: Literal["read", "write", "update", "other"]


class KernelUsage:
    """Finds the accesses in a kernel's body, and the ranges of their indices."""

    def __init__(self, code: str, sizes: list[str]) -> None:
        self.code, self.sizes = _CAST.sub("", code), sizes
        definitions = re.finditer(r"(?<![\w.>])(\w+)\s*=(?!=)([^;]+)", self.code)
        self._locals: dict[str, str] = {}
        for match in definitions:
            for part in split(f"{match[1]}={match[2]}"):
                name, _, value = part.partition("=")
                self._locals.setdefault(name.strip(), value.strip())

    def uses(self, pointer: str) -> list[Use]:
        found = []
        for match in re.finditer(rf"(?<![\w.]){pointer}\b\s*", self.code):
            before, after, index = self.code[: match.start()].rstrip(), self.code[match.end() :], ""
            if after.startswith("["):
                index = enclosed(after, 0)
                after = after[len(index) + 2 :]
            elif before.endswith("*") or (re.search(r"atomic\w+\s*\($", before) and after.startswith(",")):
                index = "0"
            if re.search(r"atomic\w+\s*\(\s*&?$|(\+\+|--)$", before) or re.match(
                r"\s*([-+*/|&^]=|\+\+|--|\.\w+\s*=)", after
            ):
                found.append(Use(index, "update"))
            elif not index or (before.endswith("&") and not before.endswith("&&")):
                # `x + row * width` hands on a row, which tells the length as an index would.
                offset = re.match(r"\+([^;,()]+);", after)
                found.append(Use(offset[1] if offset else "", "other"))
            else:
                found.append(Use(index, "write" if re.match(r"\s*=(?!=)", after) else "read"))
        return found

    def bound(self, variable: str) -> str | None:
        """The size, or product of sizes, that the variable is compared with."""
        size = rf"(?:{'|'.join(self.sizes)})\b"
        match = re.search(rf"(?<![\w.]){re.escape(variable)}\s*(?:<|>=)\s*({size}(?:\s*\*\s*{size})*)", self.code)
        return " * ".join(split(match[1], "*")) if match else None

    def extent(self, index: str, depth: int = 0) -> str | None:
        """How many elements the index ranges over, for the forms `i` and `row * width + column`."""
        index = index.strip()
        if index.startswith("(") and enclosed(index, 0) == index[1:-1]:
            return self.extent(index[1:-1], depth)
        if index == "0" or (bound := self.bound(index)):
            return "1" if index == "0" else bound
        if index in self._locals and depth < MAX_DEPTH:
            return self.extent(self._locals[index], depth + 1)
        products = [factors for term in split(index, "+") if len(factors := split(term, "*")) == 2]
        for outer, width in [products[0], products[0][::-1]] if len(products) == 1 else ():
            if width in self.sizes and (rows := self.extent(outer, depth + 1)):
                return f"{rows} * {width}"
        return None

    def expanded(self, index: str) -> str:
        for _ in range(MAX_DEPTH):
            index = re.sub(r"(?<![\w.])\w+", lambda match: self._locals.get(match[0], match[0]), index)[:2000]
        return index

    def axis(self, axis: str) -> tuple[str | None, bool]:
        """The size that the grid covers along x, y or z, and whether with a thread for each element or a block."""
        values = {name: value for name, value in self._locals.items() if f"blockIdx.{axis}" in value}
        for name, value in values.items():
            if bound := self.bound(name):
                return bound, f"threadIdx.{axis}" in self.expanded(value)
        return None, bool(re.search(rf"blockIdx\.{axis}\s*\*\s*(blockDim|[A-Z])|\*\s*blockIdx\.{axis}", self.code))

"""Where the values in a PTX function's registers come from, whatever the order of its instructions."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable

from kbtool.profiles.static.ptx import Function, Instruction

_NAME = re.compile(r"(?<!\w)[%a-zA-Z_$][\w$.]*")
_NO_RESULT = frozenset({"st", "red", "bra", "bar", "barrier", "ret", "call", "cp", "membar", "fence", "prefetch"})


def results(instruction: Instruction) -> list[str]:
    """The registers that an instruction sets."""
    if instruction.op in _NO_RESULT or not instruction.operands or instruction.operands[0].startswith("["):
        return []
    return _NAME.findall(instruction.operands[0])


def inputs(instruction: Instruction) -> list[str]:
    """The registers that an instruction computes with. An address is not one: a loaded value is new."""
    operands = [operand for operand in instruction.operands[1:] if not operand.startswith("[")]
    return [name for operand in operands for name in _NAME.findall(operand)]


class Dataflow:
    """Follows registers back to the instructions that set them. Instructions are named by their index."""

    def __init__(self, function: Function) -> None:
        self.body = function.body
        self._writers: dict[str, list[int]] = defaultdict(list)
        for index, instruction in enumerate(function.body):
            for register in results(instruction):
                self._writers[register].append(index)

    def writers(self, register: str) -> list[int]:
        return self._writers.get(register, [])

    def origins(self, registers: Iterable[str], within: Container[int] | None = None) -> set[int]:
        """All instructions that the registers' values pass through, or only those of one loop."""
        pending = list(registers)
        seen = set(pending)
        found = set()
        while pending:
            for index in self.writers(pending.pop()):
                if within is None or index in within:
                    found.add(index)
                    fresh = set(inputs(self.body[index])) - seen
                    seen |= fresh
                    pending += fresh
        return found

    def reads(self, registers: Iterable[str], special: str) -> bool:
        """Whether the registers' values depend on a special register, such as `%tid`."""
        return any(name.startswith(special) for index in self.origins(registers) for name in inputs(self.body[index]))

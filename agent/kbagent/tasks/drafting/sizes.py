"""Which of a kernel's scalars are sizes, and values for all of them."""

import keyword
import re

from kbagent.tasks.drafting.signature import Parameter, Signature
from kbagent.tasks.drafting.usage import KernelUsage

TIMED_BITS = 26  # 2^26 floats are four times the largest L2
ROW_ENTRIES = 8  # of a sparse matrix, on average
BYTE_VALUES = 256
UNGUARDED_SIZE = 4096  # a multiple of every block, for a kernel that is told no size

_BINS = r".*bins.*|.*classes|.*buckets"
_CONSTANTS = {
    _BINS: BYTE_VALUES,
    r"offset|start|pad.*": 0,
    r".*seed|stride|inc[xy]": 1,
    r".*iters?|.*iterations|.*steps|.*repeats?|radius": 3,
}
_TAKEN = ("block", "entries", "elements", "min", "max", "on", "off", "yes", "no", "null")


def task_name(name: str) -> str:
    """C allows names, such as `in` and `_x`, that expressions do not; YAML reads others as truth values."""
    is_special = keyword.iskeyword(name) or name.lower() in _TAKEN
    return f"arg{name}" if name.startswith("_") else f"{name}_" if is_special else name


def is_offsets(pointer: Parameter) -> bool:
    pattern = r".*(offsets?|row_?ptrs?|indptr|row_?starts?|cu_seqlens)"
    return "int" in pointer.dtype and bool(re.fullmatch(pattern, pointer.name.lower()))


def _constant(scalar: Parameter) -> str | None:
    if "float" in scalar.dtype:
        return "0.00001" if "eps" in scalar.name.lower() else "0.5"
    return next((str(n) for pattern, n in _CONSTANTS.items() if re.fullmatch(pattern, scalar.name.lower())), None)


class GuessedSizes:
    """Picks the timed and tested values of a kernel's scalar parameters."""

    def __init__(self, signature: Signature, code: str) -> None:
        scalars = [each for each in signature.parameters if not each.is_pointer]
        self.params = {task_name(each.name): value for each in scalars if (value := _constant(each))}
        whole = [task_name(each.name) for each in scalars if task_name(each.name) not in self.params]
        pitches = [name for name in whole[1:] if re.fullmatch(r"ld\w{1,3}|.*pitch|.*stride.*", name.lower())]
        self._are_passed, self.names = bool(whole), [name for name in whole if name not in pitches] or ["elements"]
        self.params |= dict.fromkeys(pitches, self.extreme("max"))
        self.bins = next((name for name in self.params if re.fullmatch(_BINS, name.lower())), None)
        self.most = f"{self.extreme('max')} * {pitches[0]}" if pitches else " * ".join(self.names)
        """A count on the large side, for a buffer whose own is in doubt."""
        if any(each.is_pointer and is_offsets(each) for each in signature.parameters):
            stated = [name for name in self.names if re.search("nnz|edges|nonzero", name.lower())]
            self.params["entries"] = stated[0] if stated else f"{ROW_ENTRIES} * {self.extreme('max')}"
            self.most = "entries"
        own = {each.name: task_name(each.name) for each in signature.parameters}
        self.body = KernelUsage(
            re.sub(r"(?<![\w.])\w+", lambda word: own.get(word[0], word[0]), code), self.names + pitches
        )

    def extreme(self, function: str) -> str:
        return f"{function}({', '.join(self.names)})" if self.names[1:] else self.names[0]

    def timed(self) -> dict[str, int]:
        count = len(self.names)
        # Three sizes are mostly a matrix product's, whose buffers each span only two.
        bits = TIMED_BITS - 4 if self.most == "entries" else TIMED_BITS // count + 2 * (count == 3)
        return dict.fromkeys(self.names, 2**bits)

    def tested(self) -> list[object]:
        """Odd sizes that differ from each other, and a range."""
        if not self._are_passed:
            return [{self.names[0]: UNGUARDED_SIZE}]
        count = len(self.names)
        ragged, span = (1003, [2000, 100_000]) if count == 1 else (37, [40, 200]) if count < 4 else (5, [6, 12])
        return [{name: ragged + 2 * at for at, name in enumerate(self.names)}, dict.fromkeys(self.names, span)]

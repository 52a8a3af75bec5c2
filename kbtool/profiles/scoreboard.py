"""Which instruction a stalled one waits for. The profiler shows the wait at a value's first use, not at its load."""

import re
from collections.abc import Sequence
from itertools import chain

from kbtool.profiles.sass_loops import opcode_of

_SLOW_OPCODES = {
    "long_scoreboard": "LDG LDL LD ATOMG ATOM TEX TLD SYNCS".split(),
    "short_scoreboard": "LDS LDSM LDC SHFL ATOMS MUFU I2F F2I F2F POPC FLO REDUX MATCH S2R".split(),
}
"""By stall reason, the instructions whose results it is a wait for. SYNCS polls an mbarrier."""

_INSTRUCTION = re.compile(r"\s*(?P<guard>@\S+\s+)?(?P<name>\S+)(?P<operands>.*)", re.DOTALL)
_REGISTER = re.compile(r"(?<![\w.])U?[RP]\d{1,3}\b")
_WORDS_BY_SUFFIX = {"64": 2, "128": 4, "2": 2, "4": 4, "WIDE": 2}  # LDSM counts its matrices
_WITHOUT_RESULT = ("STG", "STS", "STL", "ST", "STSM", "RED", "REDG", "LDGSTS", "BRA", "BAR", "EXIT")


def _written_and_read(text: str) -> tuple[set[str], set[str]]:
    parts = _INSTRUCTION.fullmatch(text)
    if not parts:
        return set(), set()
    opcode, *suffixes = parts["name"].split(".")
    operands = parts["operands"].split(",")
    results = 0 if opcode in _WITHOUT_RESULT else 2 if opcode in ("SHFL", "ATOMG", "ATOM") else 1
    written = set(_REGISTER.findall(" ".join(operands[:results])))
    words = max((_WORDS_BY_SUFFIX.get(each, 1) for each in suffixes), default=1)
    written |= {f"R{int(first[1:]) + at}" for first in written if first[0] == "R" for at in range(words)}
    return written, set(_REGISTER.findall(" ".join([parts["guard"] or "", *operands[results:]])))


def awaited(texts: Sequence[str], executed: Sequence[float], waiting: int, stall: str | None) -> int | None:
    """The place in the listing of the slow instruction that last wrote an operand of the one at `waiting`.

    Instructions that ran less than half as often are passed over. The search then leaves a loop at its top and goes on
    from its bottom, where the previous iteration may have loaded the value.
    """
    slow = _SLOW_OPCODES.get(stall or "", [])
    operands = _written_and_read(texts[waiting])[1]
    for at in chain(range(waiting - 1, -1, -1), range(len(texts) - 1, waiting, -1)):
        if not (slow and operands):
            break
        if 2 * executed[at] < executed[waiting]:
            continue
        written = _written_and_read(texts[at])[0]
        if written & operands and opcode_of(texts[at]) in slow:
            return at
        operands -= written
    return None

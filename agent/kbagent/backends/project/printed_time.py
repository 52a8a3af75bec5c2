"""The time in what a project's benchmark prints."""

import math
import re

from kbagent.tasks.spec import ProjectSpec
from kbtool.errors import KbError
from kbtool.evidence.statistics import median

_UNIT = r"(?:nano|micro|milli|[nuµμm])?(?:seconds?|secs?|s)\b"
_DEFAULT = rf"(?<![\w.,+-])(\d+(?:[.,]\d+)*(?:[eE][-+]?\d+)?)[ \t]*(?={_UNIT})"
_MICROSECONDS = {"n": 1e-3, "mic": 1, "u": 1, "µ": 1, "μ": 1, "m": 1e3, "s": 1e6}
_EXAMPLE = r"time_pattern: 'kernel: (\S+) ms'"


def _microseconds(match: re.Match[str], given_unit: str | None) -> float:
    text = (match[1] or "").strip()
    after = re.match(rf"[ \t]*({_UNIT})", match.string[match.end(1) :])
    if not (unit := given_unit or (after and after[1])):
        raise KbError(f"The benchmark's time '{text}' is followed by no unit. Set `time_unit` to ns, us, ms or s.")
    in_thousands = re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text)
    try:
        value = float(text.replace(",", "" if in_thousands else "."))
    except ValueError:
        value = math.nan
    value *= next(scale for start, scale in _MICROSECONDS.items() if unit.startswith(start))
    if not 0 < value < math.inf:
        raise KbError(f"The benchmark printed '{text}' as its time. It must print a number above zero.")
    return value


def read_time_us(output: str, spec: ProjectSpec) -> float:
    """Several lines of one form are repeats, and give their median. Lines of different forms are not guessed at."""
    output = re.sub(r"\x1b\[[\d;]*m", "", output)
    matches = list(re.finditer(spec.time_pattern or _DEFAULT, output, re.MULTILINE))
    if not matches:
        wanted = "that `time_pattern` matches" if spec.time_pattern else "such as '123.4 us'"
        raise KbError(
            f"The benchmark printed no time {wanted}. Print one, or set, say, {_EXAMPLE}. It printed: {output[-300:]}"
        )
    labels = [output[output.rfind("\n", 0, each.start()) + 1 : each.end()].strip() for each in matches]
    forms = {re.sub(r"[\d.,\s]+(e[-+]?\d+)?", "", label): label for label in labels}
    if len(forms) > 1 and not spec.time_pattern:
        shown = "; ".join(f"'{label[-50:]}'" for label in list(forms.values())[:3])
        raise KbError(f"The benchmark printed several times: {shown}. Say which counts with, say, {_EXAMPLE}.")
    return median([_microseconds(each, spec.time_unit) for each in matches])

"""The source lines that a brief names, made easy to find."""

import re
from collections.abc import Sequence
from pathlib import Path

from kbagent.trials.folder import Attempt, Trial

QUOTED_CHARS = 110
_PLACE = re.compile(r"(?<!\S)([^\s:]+):(\d+)")


def located(lines: Sequence[str], trial: Trial, attempt: Attempt) -> list[str]:
    """A place such as kernel.cu:12 gets the path of the attempt's file, which the reader can open.

    Its text follows where it is first named, since models count lines badly.
    """
    files, folder = trial.files(attempt.number), trial.attempt_folder(attempt.number)
    names = {Path(name).name: name for name in files}

    def with_path(place: re.Match[str]) -> str:
        return f"{folder / names[place[1]]}:{place[2]}" if place[1] in names else place[0]

    result, quoted = [], set()
    for line in lines:
        result.append(_PLACE.sub(with_path, line))
        for file, number in _PLACE.findall(line):
            source = files[names[file]].split("\n") if file in names else []
            if 0 < int(number) <= len(source) and (file, number) not in quoted:
                result.append(f"    {number} | {source[int(number) - 1].strip()[:QUOTED_CHARS]}")
                quoted.add((file, number))
    return result

"""Refuses code that includes files from outside the wiki: a compiler quotes what it reads, and CI prints that."""

import os
import re
from pathlib import Path, PureWindowsPath

from kbtool.errors import KbError
from kbtool.files import is_inside, read_text

_BLANK = r"(?:[^\S\n]|[\0\ufeff])*+"
# Comments are not taken out first, since raw strings could then hide a directive. One may end just before it.
_DIRECTIVE = re.compile(
    rf"(?:^|\*/){_BLANK}(?:#|%:|\?\?=){_BLANK}(?=(include|import|embed|line|\d|/\*)(.{{0,300}}))", re.M
)
_CONTINUED = re.compile(rf"(?:\\|\?\?/){_BLANK}\n")
_HEADER = re.compile(r'(?:_next)?\s*(?:<([\w./+ -]+)>|"([\w./+ -]+)")')


def _refusal(directive: str) -> str:
    return (
        f"`#{directive.strip()[:80]}` could read a file outside the wiki, so the code was not compiled."
        " Include the toolkit's headers by their plain names, and put your own code in the file itself."
    )


def outside_read(code: str, project: Path | None = None) -> str | None:
    """What is wrong, if anything. Headers in the `project`'s visible folders are allowed, and checked in turn."""
    pending, seen = [(code, Path())], set[str]()
    while pending:
        text, beside = pending.pop()
        for word, rest in _DIRECTIVE.findall(_CONTINUED.sub("", text.replace("\r", "\n"))):
            if word == "line" and re.fullmatch(r"\s+\d+\s*", rest):
                continue
            if word != "include" or not (header := _HEADER.match(rest)):
                return _refusal(word + rest)
            name = header[1] or header[2]
            # NVRTC also looks in the current folder.
            local = [path for path in (beside / name, Path(name)) if os.path.isfile(path)]  # noqa: PTH113 - never raises
            if PureWindowsPath(name).anchor or (".." in name.split("/") and (header[1] or not local)):
                return _refusal(word + rest)
            for path in local:
                real = Path(os.path.realpath(path))
                if not (project and is_inside(real, project)) or "/." in f"/{real.relative_to(project).as_posix()}":
                    return _refusal(word + rest)
                if str(real) not in seen:
                    seen.add(str(real))
                    try:
                        pending.append((read_text(real), path.parent))
                    except KbError as error:
                        return str(error)
    return None

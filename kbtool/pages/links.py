"""Where a link in a page leads."""

import os
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from kbtool.files import is_inside


@dataclass(frozen=True)
class Place:
    """The file and anchor that a link leads to."""

    file: str
    """From the wiki's root; it may lead out of it."""
    anchor: str

    def is_file_in(self, root: Path) -> bool:
        return os.path.isfile(root / self.file) and is_inside(root / self.file, root)  # noqa: PTH113 - never raises


def bundled_target(target: str) -> tuple[str, str] | None:
    """The id and anchor of `bundled:ID#anchor`."""
    scheme, colon, rest = target.partition(":")
    id, _, anchor = rest.partition("#")
    return (unquote(id), unquote(anchor)) if colon and scheme.lower() == "bundled" else None


def resolve(target: str, page: str) -> Place | None:
    """Nothing for a link to another site."""
    if re.match(r"[A-Za-z][\w+.-]*:|//", target):
        return None
    path, _, anchor = target.partition("#")
    path = unquote(path.partition("?")[0])
    return Place(posixpath.normpath(posixpath.join(posixpath.dirname(page), path)) if path else page, unquote(anchor))

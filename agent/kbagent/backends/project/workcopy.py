"""A scratch copy of the user's project, kept between rounds so that its builds are incremental."""

import json
import os
import shutil
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from kbagent.tasks.spec import Files, ProjectSpec, inside
from kbtool.errors import KbError
from kbtool.files import cache_folder, is_inside, write_atomic

MAX_BYTES = 4 * 2**30  # there are two copies; beyond this the tree holds data or build output, not just sources
CLOCK_TICK_SECONDS = 0.02  # file times move in ticks, and make takes a source as old as its output for unchanged
_NEVER_COPIED = {"CMakeCache.txt", ".git", ".hg", ".svn", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
# A configured build folder names its sources by absolute path, so its copy would build the user's own tree.
_LEFT_OUT_MARKS = ("trial.json", "CMakeCache.txt", "meson-info")
_LINKED_MARKS = ("pyvenv.cfg", "conda-meta")

Entry = str | list[int]
"""Where a link points, or a file's size, time and mode."""


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(each, pattern.strip("/")) for pattern in patterns for each in (name, Path(name).name))


def _entries(spec: ProjectSpec, origin: Path, folder: Path) -> Iterator[tuple[str, Entry]]:
    for path in folder.iterdir():
        name, facts = path.relative_to(origin).as_posix(), path.lstat()
        if path.name in _NEVER_COPIED or _matches(name, spec.ignore):
            continue
        if _matches(name, spec.link):
            yield name, str(path)
        elif stat.S_ISLNK(facts.st_mode):
            # A link within the project stays within the copy, even where it was written as an absolute path.
            target = os.path.realpath(path)
            yield name, os.path.relpath(target, folder) if is_inside(path, origin) else target
        elif stat.S_ISREG(facts.st_mode):
            yield name, [facts.st_size, facts.st_mtime_ns, facts.st_mode]
        elif stat.S_ISDIR(facts.st_mode) and path.resolve() != cache_folder().resolve():
            if any((path / mark).exists() for mark in _LINKED_MARKS):
                yield name, str(path)
            elif not any((path / mark).exists() for mark in _LEFT_OUT_MARKS):
                yield name, []
                yield from _entries(spec, origin, path)


def portable_entries(spec: ProjectSpec, origin: Path) -> Iterator[tuple[str, str | None]]:
    """For another machine: data under `link` is sent too, and a Python environment, which works only here, is not."""
    for name, entry in _entries(spec.model_copy(update={"link": []}), origin, origin):
        if not isinstance(entry, str):
            yield name, None
        elif (origin / name).is_symlink():
            yield name, entry


def _refuse_large(entries: dict[str, Entry]) -> None:
    sizes: dict[str, int] = {}
    for name, entry in entries.items():
        if isinstance(entry, list) and entry:
            top = name.partition("/")[0]
            sizes[top] = sizes.get(top, 0) + entry[0]
    if sum(sizes.values()) > MAX_BYTES:
        largest = ", ".join(
            f"{top} ({sizes[top] / 2**30:.1f} GiB)" for top in sorted(sizes, key=lambda n: -sizes[n])[:3]
        )
        raise KbError(
            f"The project is too large to copy. Most of it is {largest}."
            " In the task, list what is not needed under `ignore`, and data that is only read under `link`."
        )


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@dataclass(frozen=True)
class WorkCopy:
    """A copy of the user's project, in which one version is built and run."""

    spec: ProjectSpec
    origin: Path
    folder: Path

    @property
    def root(self) -> Path:
        return self.folder / (self.origin.name or "project")

    def _read(self, name: str) -> Any:
        try:
            return json.loads((self.folder / f".{name}.json").read_bytes()) if self.root.is_dir() else {}
        except (OSError, ValueError):
            return {}

    def is_built(self, files: Files) -> bool:
        return bool(self._read("built") == [self.spec.build, files])

    def mark_built(self, files: Files) -> None:
        write_atomic(self.folder / ".built.json", json.dumps([self.spec.build, files]))

    def update(self, files: Files) -> None:
        """Brings over what changed in the project, then puts `files` in place."""
        try:
            changed = self._follow_origin()
            built = self._read("built")
            if not self.is_built(files):
                (self.folder / ".built.json").unlink(missing_ok=True)
                time.sleep(CLOCK_TICK_SECONDS)
                for name, text in files.items():
                    if changed or not built or built[1].get(name) != text:
                        # Resolved, so that a link stays one; `inside` refuses any that leads out of the copy.
                        (path := inside(self.root, name).resolve()).parent.mkdir(parents=True, exist_ok=True)
                        mode = path.stat().st_mode if path.exists() else 0o644
                        write_atomic(path, text)
                        path.chmod(mode)
        except OSError as error:
            raise KbError(
                f"Cannot copy the project: {error}. Check the space in {cache_folder()}, or list it under `ignore`."
            ) from error

    def _follow_origin(self) -> bool:
        known, entries = self._read("copied"), dict(_entries(self.spec, self.origin, self.origin))
        if known == entries:
            return False
        _refuse_large(entries)
        # If this is cut short, the next round finds no list and starts from nothing.
        for name in (".copied.json", ".built.json"):
            (self.folder / name).unlink(missing_ok=True)
        if not known:
            _remove(self.root)
            self.root.mkdir(parents=True)
        for name in sorted((name for name in known if known[name] != entries.get(name)), reverse=True):
            _remove(self.root / name)
        for name, entry in entries.items():
            if known.get(name) != entry:
                self._copy(name, entry, keep_time=not known)
        write_atomic(self.folder / ".copied.json", json.dumps(entries))
        return True

    def _copy(self, name: str, entry: Entry, *, keep_time: bool) -> None:
        _remove(path := self.root / name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(entry, str):
            path.symlink_to(entry)
        elif not entry:
            path.mkdir()
        else:
            shutil.copy(self.origin / name, path)
            if keep_time:  # so that what the user has built need not be built again
                os.utime(path, ns=(min(entry[1], time.time_ns()),) * 2)

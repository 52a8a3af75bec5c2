"""Making files that were not there, from templates, in a wiki that the user may write to."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path, PurePosixPath

from kbtool.compiled.source import Source
from kbtool.errors import KbError
from kbtool.files import is_inside, is_installed
from kbtool.pages.folder import find_wiki, page_files

_TEMPLATES = Path(__file__).with_name("templates")
_NOT_YAML = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")
MAX_NAME_CHARS = 100  # file systems stop at 255 bytes, and Windows at 260 for the whole path


def template(name: str, /, **values: str) -> str:
    """Places are written @name@, since braces and dollars mean something in pages, YAML and workflows."""
    return re.sub(r"@([a-z_]+)@", lambda match: values[match[1]], (_TEMPLATES / name).read_text(encoding="utf-8"))


def quoted(text: str) -> str:
    """As one line of YAML."""
    return json.dumps(_NOT_YAML.sub("", " ".join(text.split())), ensure_ascii=False)


def shown(path: Path) -> str:
    here = Path.cwd()
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()


def _name(partial: Path, path: Path) -> None:
    """Unlike a rename, a link never replaces what has arrived meanwhile. Not every file system has links."""
    try:
        os.link(partial, path)
    except OSError:
        if os.path.lexists(path):
            raise
        partial.rename(path)


def remove_partial(path: Path, within: Path) -> Path:
    """Removes what a killed run left of the file, and returns that place."""
    partial = path.with_name(f".{path.name}.kbtool.tmp")
    if is_inside(path.parent, within):
        with suppress(OSError):
            partial.unlink()
    return partial


def create(path: Path, text: str, within: Path) -> bool:
    """False, with nothing changed, if anything at all has that name.

    The file appears whole or not at all: the next run would take a stump for the user's own.
    """
    partial = remove_partial(path, within)
    if os.path.lexists(path):
        return False
    if not is_inside(path, within):
        raise KbError(f"{shown(path)} would lie outside {within}, through a link. Put a real folder in its place.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("x", encoding="utf-8", errors="replace", newline="\n") as file:
                file.write(text)
            _name(partial, path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        cause = f"{error.filename} is a file" if isinstance(error, FileExistsError) else error.strerror
        raise KbError(f"Cannot write {shown(path)}: {cause}. Check the path, its permissions and space.") from error
    return True


def own_wiki(folder: str | None) -> Path:
    if not (folder or os.environ.get("KBTOOL_WIKI") or Path("wiki").is_dir()):
        raise KbError("There is no ./wiki here. Start one with `kbtool init`, or pass --wiki FOLDER.")
    root = find_wiki(folder, fall_back=False)
    if is_installed(root):
        raise KbError("An upgrade would wipe what is written to the bundled wiki. Start your own with `kbtool init`.")
    return root


def has_pages(root: Path) -> bool:
    try:
        return bool(page_files(root))
    except KbError:
        return False


def taken_ids(source: Source) -> dict[str, Path]:
    """In lower case, as some file systems tell no case apart."""
    return {page.id.lower(): page.path for page in source.pages} if has_pages(source.root) else {}


def place_in_wiki(name: str, root: Path) -> PurePosixPath:
    """A name, perhaps with folders, as people type it: `Wide loads`, `memory\\wide-loads`, `wiki/memory/a.md`."""
    parts = ["-".join(part.split()) for part in name.replace("\\", "/").removeprefix("./").rstrip("/").split("/")]
    if parts[1:] and parts[0] == root.name and not (root / root.name).is_dir():
        del parts[0]
    if not all(re.fullmatch(r"\w[\w.+-]*", part) and len(part.encode()) <= MAX_NAME_CHARS for part in parts):
        raise KbError(
            f"'{name[:MAX_NAME_CHARS]}' is no place inside the wiki. Use up to {MAX_NAME_CHARS} letters, digits and "
            "dashes, with / between folders, as in memory/wide-loads."
        )
    return PurePosixPath(*parts)

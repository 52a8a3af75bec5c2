"""Where the site goes, and putting it there without harm to what was there before."""

import ctypes
import glob
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from kbtool.compiled.cache import digest, wiki_cache
from kbtool.errors import KbError
from kbtool.files import bundled_folder, cache_folder, is_inside, is_installed
from kbtool.pages.folder import bundled_wiki, checkout_of

MARK = ".kbtool-site"
_RANDOM_CHARS = 8  # that tempfile puts after a prefix
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # from Linux's fcntl.h and fs.h


def default_folder(root: Path) -> Path:
    """Holds public/ and pages/."""
    if checkout := checkout_of(root):  # someone else's repository, which does not ignore our files
        return wiki_cache(root) / "site" if is_inside(Path.cwd(), checkout) else Path.cwd() / "site"
    writable = os.access(root, os.W_OK) and os.access(root.parent, os.W_OK)
    return (root.parent if writable and not is_installed(root) else Path.cwd()) / "site"


def check_replaceable(folder: Path, root: Path) -> None:
    elsewhere = "Name another folder with --out."
    if is_inside(folder, root) or is_inside(root, folder):
        raise KbError(f"{folder} overlaps the wiki, whose pages must stay apart from the site. {elsewhere}")
    bundled = (bundled_folder() / name for name in ("wiki", "probes", "site"))
    if root != bundled_wiki() and (is_installed(folder) or any(is_inside(folder, each) for each in bundled)):
        raise KbError(f"{folder} belongs to the bundled wiki, and your pages could be published with it. {elsewhere}")
    if folder.exists() and not folder.is_dir():
        raise KbError(f"{folder} is a file. {elsewhere}")
    if folder.exists() and any(folder.iterdir()) and (not (folder / MARK).is_file() or (folder / ".git").exists()):
        raise KbError(f"{folder} holds files that kbtool did not make, and a build would delete them. {elsewhere}")
    if is_inside(Path.cwd(), folder):
        raise KbError(
            f"A build replaces {folder}, and the current directory is in it. Run it from outside that folder."
        )


def _lock(folder: Path) -> FileLock:
    name = f"kbtool-site-{digest([str(folder)])}.lock"
    try:
        (cache_folder() / "locks").mkdir(parents=True, exist_ok=True)
        (cache_folder() / "locks" / name).open("a").close()  # unlike touch, it fails on a read-only file of one's own
    except OSError:
        return FileLock(Path(tempfile.gettempdir(), name))
    return FileLock(cache_folder() / "locks" / name)


@contextmanager
def workspace(folder: Path, say: Callable[[str], None]) -> Iterator[Path]:
    """An empty folder on the same file system as `folder`, for one build at a time."""
    lock, prefix = _lock(folder), f".{folder.name}.kbtool-"
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another build of {folder}")
        lock.acquire()
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        # By name alone: a build can be killed before it could mark its folder, or halfway through removing it.
        for killed in folder.parent.glob(glob.escape(prefix) + "[a-z0-9_]" * _RANDOM_CHARS):
            if (killed / f"old-{folder.name}").is_dir() and not folder.exists():
                (killed / f"old-{folder.name}").rename(folder)
            shutil.rmtree(killed, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=folder.parent, ignore_cleanup_errors=True) as name:
            Path(name, ".gitignore").write_text("*\n")
            yield Path(name)
    finally:
        lock.release()


def _exchange(one: Path, other: Path) -> bool:
    """Swaps two folders in one step, where the system can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return bool(rename and rename(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE) == 0)


def replace_folder(folder: Path, new: Path, work: Path) -> None:
    """The old one ends up in `work`."""
    (new / MARK).write_text("kbtool build made this folder, and replaces all of it on each run.\n")
    if not folder.exists():
        new.rename(folder)
    elif not _exchange(new, folder):
        old = folder.rename(work / f"old-{folder.name}")
        try:
            new.rename(folder)
        except BaseException:
            old.rename(folder)
            raise

"""Finds a writable folder for an index, and locks it against other processes."""

import errno
import getpass
import logging
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from kbtool.files import cache_folder

_log = logging.getLogger("kbtool")


def writable(folder: Path) -> Path:
    """`folder`, which is in the cache; or, where that is read-only, its twin in the temporary folder."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
    twin = _spare_cache() / folder.relative_to(cache_folder())
    twin.mkdir(parents=True, exist_ok=True)
    return twin


def _spare_cache() -> Path:
    """A cache in the temporary folder that outlasts the process. Its name can be guessed, so its owner is checked."""
    user = os.getuid() if hasattr(os, "getuid") else None
    spare = Path(tempfile.gettempdir(), f"kbtool-cache-{getpass.getuser() if user is None else user}")
    try:
        spare.mkdir(mode=0o700)
        _log.warning("%s is read-only, so the cache goes to %s. Set KBTOOL_CACHE to choose.", cache_folder(), spare)
    except FileExistsError:
        status = spare.lstat()
        if not stat.S_ISDIR(status.st_mode) or (user is not None and (status.st_uid != user or status.st_mode & 0o77)):
            raise OSError(f"it is read-only, and {spare} is open to other users") from None
    return spare


class IndexLock:
    """Lets one process at a time use an index. Its holder can tell that another waits, and let it go first."""

    def __init__(self, folder: Path) -> None:
        self._lock = FileLock(folder / "index.lock")
        self._queue = FileLock(folder / "queue.lock")

    @contextmanager
    def take(self, *, after_others: bool = False) -> Iterator[None]:
        if after_others or not _try_lock(self._lock):
            with self._queue:
                self._lock.acquire()
        try:
            yield
        finally:
            self._lock.release()

    def another_waits(self) -> bool:
        free = _try_lock(self._queue)
        if free:
            self._queue.release()
        return not free


def _try_lock(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True

"""Linux's file events (inotify), which show that nothing has changed without a look at every file."""

import os
import stat
import weakref
from collections.abc import Collection
from pathlib import Path
from typing import Self

# On others, such as NFS or a folder shared with a virtual machine, an edit from elsewhere raises no event.
_LOCAL = {"ext4", "xfs", "btrfs", "f2fs", "zfs", "tmpfs", "overlay"}


def _local_devices() -> set[int]:
    mounts = (line.split() for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines())
    return {os.makedev(*map(int, each[2].split(":"))) for each in mounts if each[each.index("-") + 1] in _LOCAL}


class FileEvents:
    """Tells whether some folders have changed. An event is queued before its write returns, so none is missed."""

    def __init__(self, paths: Collection[str]) -> None:
        from inotify_simple import INotify, flags

        self._events, self._process, local = INotify(), os.getpid(), _local_devices()
        weakref.finalize(self, self._events.close)
        wanted = flags.MODIFY | flags.ATTRIB | flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
        folders, plain = set(), set()
        for path in filter(os.path.lexists, paths):
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode) and status.st_dev in local:
                self._events.add_watch(path, wanted)
                folders.add(path)
            elif stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and status.st_dev in local:
                plain.add(path)
        covered = {path for path in folders | plain if os.path.dirname(path) in folders}  # noqa: PTH120
        self.unwatched = [path for path in paths if path not in covered]
        """Those that can change with no event: links, the top folders, and what is not there or not local."""

    @classmethod
    def of(cls, paths: Collection[str]) -> Self | None:
        try:
            return cls(paths)
        except (ImportError, OSError, AttributeError, ValueError):  # another system, or no watches left
            return None

    def is_quiet(self) -> bool:
        """Since the last call. A forked process must not take its parent's events."""
        return os.getpid() == self._process and not self._events.read(timeout=0)

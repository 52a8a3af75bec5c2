"""SIGKILL just after a chosen change to the disk. A kill by the clock would seldom land between two of them."""

import os
import signal
import sys

_CHANGES = {"os.rename", "os.link", "os.remove", "os.mkdir", "os.rmdir"}


def die_after(changes, folder, only=""):
    """Only changes under `folder` count. The hook cannot be removed, so this is for a process of its own."""
    left = [changes]

    def die(frame, event, _):
        # A Path is turned into text after the audit, and before the change.
        if event in ("call", "c_call") and frame.f_code.co_name not in ("__fspath__", "__str__"):
            os.kill(os.getpid(), signal.SIGKILL)

    def count(event, arguments):
        writes = event in _CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        named = writes and event.startswith(only) and not isinstance(arguments[0], int)
        if named and os.path.abspath(str(arguments[0])).startswith(f"{folder}{os.sep}"):  # noqa: PTH100
            left[0] -= 1
            if not left[0]:
                sys.setprofile(die)

    sys.addaudithook(count)

"""A killed probe or trial leaves nothing on the GPU, not even a kernel that hangs."""

import os
import threading
import time

POLL_SECONDS = 0.5


def _watch(parent: int) -> None:
    while True:
        try:
            os.kill(parent, 0)
        except OSError:
            os._exit(1)
        time.sleep(POLL_SECONDS)


def end_with(parent: int) -> None:
    """Ends this process once that one is gone. It is named, since a profiler may stand between the two."""
    if os.name == "posix":  # elsewhere, that signal would end the parent
        threading.Thread(target=_watch, args=[parent], daemon=True).start()

"""The far end of a connection: runs one batch of jobs, over standard input and output.

1. The worker prints GREETING and its code version. Whatever a login script printed before is ignored.
2. The client sends the jobs as one line of JSON, and the worker answers with the hashes of the files that it lacks.
3. The client sends each file in pieces: a line with a piece's length, then its bytes. A length of 0 ends the file.
4. The worker prints a WorkerMessage per line. The client sends an empty line every few seconds.

When the client's stream closes or falls silent, the worker stops its jobs and ends.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from pydantic import BaseModel, TypeAdapter

from kbtool.errors import KbError
from kbtool.execution.job import Job, Result, code_version
from kbtool.execution.scope import Cancelled, job_scope
from kbtool.execution.transfer import missing_files, receive_file, runner_with_files

GREETING = b"kbtool worker, code "
SILENCE_SECONDS = 60
STOPPING_SECONDS = 3  # for the jobs to clean up. Their children end with this process in any case
JOBS = TypeAdapter(list[Job])


class WorkerMessage(BaseModel):
    """One line from the worker. It sets one of the fields."""

    missing: list[str] | None = None
    progress: str | None = None
    ended: tuple[int, Result] | None = None


class _Client:
    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming, self._outgoing, self._writing = incoming, outgoing, threading.Lock()
        self._last_heard = time.monotonic()
        self.is_gone = threading.Event()

    def line(self) -> bytes:
        line = self._incoming.readline()
        self._last_heard = time.monotonic()
        if not line.endswith(b"\n"):
            self.is_gone.set()
            raise Cancelled
        return line

    def pieces(self) -> Iterator[bytes]:
        while length := int(self.line()):
            yield self._incoming.read(length)

    def send(self, line: bytes) -> None:
        with self._writing, suppress(OSError):  # `listen` notices a closed connection
            self._outgoing.write(line + b"\n")
            self._outgoing.flush()

    def tell(self, message: WorkerMessage) -> None:
        self.send(message.model_dump_json(exclude_none=True).encode())

    def listen(self) -> None:
        with suppress(Cancelled):
            while True:
                self.line()

    def end_when_gone(self) -> None:
        while not self.is_gone.wait(1):
            if time.monotonic() - self._last_heard > SILENCE_SECONDS:
                self.is_gone.set()
        time.sleep(STOPPING_SECONDS)
        os._exit(2)


def serve() -> None:
    """Takes over this process's standard streams, so that nothing that a job prints or reads can mix with them."""
    if sys.stdin.isatty():
        raise KbError("`kbtool worker` is what --on starts on the GPU's host. Run `kbtool doctor --on ssh://HOST`.")
    client = _Client(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=client.end_when_gone, daemon=True).start()
    client.send(b"\n" + GREETING + code_version().encode())
    with suppress(Cancelled), job_scope(client.is_gone):
        jobs = JOBS.validate_json(client.line())
        missing = missing_files(jobs)
        client.tell(WorkerMessage(missing=missing))
        for digest in missing:
            receive_file(digest, client.pieces())
        threading.Thread(target=client.listen, daemon=True).start()
        for ended in runner_with_files(jobs).run(jobs, lambda line: client.tell(WorkerMessage(progress=line))):
            client.tell(WorkerMessage(ended=ended))

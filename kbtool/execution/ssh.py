"""The runner for `ssh://`: the system's ssh starts `kbtool worker` on the host, for one batch."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread

from pydantic import ValidationError

from kbtool.errors import KbError
from kbtool.execution.job import Job, Report, Result, code_version, require_same_code
from kbtool.execution.processes import Process, log_tail, without_secrets
from kbtool.execution.scope import raise_if_cancelled, wait_until
from kbtool.execution.transfer import RemoteRunner
from kbtool.execution.worker import GREETING, JOBS, WorkerMessage
from kbtool.wording import counted

PING_SECONDS = 3
CLOSING_SECONDS = 5
# No terminal, X11 or agent is forwarded, and a host that has not answered for 30 s counts as lost.
_OPTIONS = "-T -x -a -o ConnectTimeout=30 -o ServerAliveInterval=10 -o ServerAliveCountMax=3".split()
_SSH_FAILED, _NOT_FOUND = 255, 127


def ssh_command(host: str, user: str | None, port: int | None, remote_command: str) -> list[str]:
    named = [*(["-l", user] if user else []), *(["-p", str(port)] if port else [])]
    return ["ssh", *_OPTIONS, *named, "--", host, remote_command]


class _Connection:
    """The streams of the process that leads to the worker. Reading raises EOFError once it has ended."""

    def __init__(self, process: Process) -> None:
        self.process, self._lines, self.is_closed = process, SimpleQueue[bytes](), Event()
        Thread(target=self._collect, daemon=True).start()

    def _collect(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(b"")

    def read(self) -> bytes:
        wait_until(lambda: not self._lines.empty())
        line = self._lines.get()
        if not line.endswith(b"\n"):
            raise EOFError
        return line

    def write(self, data: bytes) -> None:
        assert self.process.stdin
        with suppress(OSError, ValueError):  # the next read notices a closed connection
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def keep_pinging(self) -> None:
        while not self.is_closed.wait(PING_SECONDS):
            self.write(b"\n")

    def close(self) -> None:
        """The end of its input makes the worker stop its jobs."""
        self.is_closed.set()
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(CLOSING_SECONDS)
        self.process.kill()
        self.process.wait()


class SshRunner(RemoteRunner):
    """Speaks the worker's protocol through a command, which is normally ssh."""

    def __init__(self, host: str, command: Sequence[str]) -> None:
        super().__init__()
        self._host, self._command = host, command

    def _why_no_worker(self, status: int) -> str:
        if status == _SSH_FAILED:
            return f"Cannot connect to {self._host}. Check that `ssh {self._host}` works."
        if status == _NOT_FOUND:
            return (
                f"{self._host} lacks kbtool, or the prefix command. Install it there. If it is not on the PATH of a"
                " non-interactive shell, add ?kbtool=/path/to/kbtool to the address."
            )
        return (
            f"`kbtool worker` did not start on {self._host}. If its kbtool is an older version, install the same one"
            " as here; else check the prefix command."
        )

    @contextmanager
    def _connect(self) -> Iterator[_Connection]:
        with tempfile.TemporaryDirectory() as folder, Path(folder, "errors").open("wb") as errors:
            try:
                # It stays on our terminal, where it can ask for a password or about a host key.
                process = subprocess.Popen(
                    self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, env=without_secrets()
                )
            except OSError as error:
                raise KbError(f"Cannot run {self._command[0]}: {error.strerror}. Install OpenSSH's client.") from error
            connection, greeting = _Connection(process), b""
            try:
                while not greeting.startswith(GREETING):
                    greeting = connection.read()
                version = greeting.removeprefix(GREETING).decode(errors="replace").strip()
                require_same_code(code_version(), version, self._host)
                yield connection
            except (EOFError, ValidationError) as error:
                connection.close()
                lost = f"The connection to {self._host} was lost, or its worker ended. Run the command again."
                cause = lost if greeting.startswith(GREETING) else self._why_no_worker(process.returncode)
                raise KbError(f"{cause}\n{log_tail(Path(errors.name), 600)}".strip()) from error
            finally:
                connection.close()

    def _send_files(self, connection: _Connection, digests: list[str], report: Report) -> None:
        if digests:
            report(f"Sending {counted(len(digests), 'file')} to {self._host}")
        for digest in digests:
            for piece in self.content(digest):
                raise_if_cancelled()
                connection.write(b"%d\n" % len(piece) + piece)
            connection.write(b"0\n")

    def run(self, jobs: Sequence[Job], report: Report) -> Iterator[tuple[int, Result]]:
        with self._connect() as connection:
            connection.write(JOBS.dump_json(list(jobs)) + b"\n")
            left = len(jobs)
            while left:
                message = WorkerMessage.model_validate_json(connection.read())
                if message.missing is not None:
                    self._send_files(connection, message.missing, report)
                    Thread(target=connection.keep_pinging, daemon=True).start()
                elif message.ended:
                    left -= 1
                    yield message.ended
                else:
                    report(message.progress or "")

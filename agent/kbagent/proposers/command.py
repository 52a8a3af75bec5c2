"""Candidates from the user's own program: the prompt on standard input, code on standard output."""

import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from kbagent.processes import running
from kbagent.proposers import ProposerError
from kbagent.proposers.asking import AskingProposer
from kbagent.trials.folder import Trial
from kbtool.errors import KbError
from kbtool.files import MAX_TEXT_BYTES, read_text

MAX_LOG_BYTES = 64 * 2**20  # an agent's log can be long, but a runaway must not fill the disk
POLL_SECONDS = 0.05
SHOWN_LOG_BYTES = 600


class CommandProposer(AskingProposer):
    bare_code = True

    def __init__(self, command: str, seconds: float, report: Callable[[str], None]) -> None:
        if not command.strip():
            raise KbError("--command is empty. Name a program that reads a prompt and prints code.")
        super().__init__("the command", report)
        self._command, self._seconds = command, seconds

    def _wait(self, process: "subprocess.Popen[bytes]", reply: Path, log: Path) -> int:
        deadline = time.monotonic() + self._seconds
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_SECONDS)
            if reply.stat().st_size > MAX_TEXT_BYTES or log.stat().st_size > MAX_LOG_BYTES:
                raise ProposerError("The command printed far more than a candidate. Make it print only the code.")
            if process.returncode is not None:
                return process.returncode
            if time.monotonic() > deadline:
                raise ProposerError(f"The command did not end within {self._seconds:g} s. Raise --timeout.")

    def _ask(self, prompt: str, trial: Trial) -> str | None:
        # Files, not pipes: a program that never reads its input, or leaves a child behind, cannot block us.
        with tempfile.TemporaryDirectory(prefix="kbtool-") as folder:
            asked, reply, log = (Path(folder, name) for name in ("prompt", "reply", "log"))
            asked.write_text(prompt, encoding="utf-8")
            with (
                asked.open("rb") as stdin,
                log.open("wb") as stderr,
                running(self._command, reply, stdin=stdin, stderr=stderr) as process,
            ):
                status = self._wait(process, reply, log)
            if status:
                tail = log.read_bytes()[-SHOWN_LOG_BYTES:].decode(errors="replace").strip()
                raise ProposerError(f"The command ended with status {status}. Try it by itself.\n{tail}".strip())
            text = read_text(reply)
        return text if text.strip() else None

"""Probes run in a child process, so that a fault or a hang costs one probe and nothing else."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Self

from kbtool.errors import KbError
from kbtool.evidence.record import Record
from kbtool.gpu.orphans import end_with
from kbtool.hardware.card import Card
from kbtool.spec.probe import Probe
from kbtool.toolchain.finding import require_driver

STEP_SECONDS = 90  # an experiment takes a second or two, and a slow card ten times that


def _serve(parent: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what an interrupt ends
    end_with(os.getppid())
    from kbtool.gpu.device import Gpu
    from kbtool.gpu.harness import Harness
    from kbtool.probing.run import run_probe

    with suppress(EOFError, ConnectionError):
        try:
            harness = Harness(Gpu(), ExitStack())
            parent.send(harness.gpu.card)
            while True:
                parent.send(run_probe(parent.recv(), harness, parent.send))
        except KbError as error:
            parent.send(KbError(str(error)))


class Worker:
    def __init__(self) -> None:
        require_driver()
        self._child: tuple[BaseProcess, Connection] | None = None
        self.card: Card = self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def _start(self) -> Any:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        self._child = context.Process(target=_serve, args=(theirs,), daemon=True), ours
        self._child[0].start()
        theirs.close()
        return self._receive("starting")

    def _stop(self) -> None:
        if self._child:
            self._child[0].kill()
            self._child[0].join()
            self._child = None

    def _receive(self, step: str) -> Any:
        assert self._child
        pipe = self._child[1]
        try:
            hung = KbError(f"{step}: no end after {STEP_SECONDS} s. Look for a hang, or use smaller sizes.")
            message = pipe.recv() if pipe.poll(STEP_SECONDS) else hung
        except (EOFError, OSError):
            message = KbError(f"{step}: the measuring process crashed. Run `kbtool doctor`, and check any host.py.")
        if isinstance(message, KbError):
            self._stop()
            raise message
        return message

    def run(self, probe: Probe, report: Callable[[str], None]) -> Record:
        if not self._child:
            self._start()
        assert self._child
        self._child[1].send(probe)
        message: str | Record = "starting"
        while isinstance(message, str):
            report(message)
            message = self._receive(message)
        if any(experiment.host for experiment in probe.spec.experiments.values()):
            self._stop()  # host code may have changed the context's limits or pools
        return message

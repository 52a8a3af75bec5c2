"""`kbtool doctor`: what this machine, or the one named by --on, has and lacks."""

from typing import TYPE_CHECKING

from kbtool.cli.common import ChromaUrlOption, JsonOption, OnOption, print_json, say, show
from kbtool.errors import KbError

if TYPE_CHECKING:
    from kbtool.probing.machine import Check


def _model() -> tuple[bool, str]:
    try:
        from kbtool.search.embedders import DEFAULT_MODEL, default_model_files

        if default_model_files(download=False):
            return True, DEFAULT_MODEL
    except ImportError:
        pass
    return False, "Not downloaded. The first text query fetches it; with no network, queries use keywords alone."


def _server(url: str | None) -> tuple[bool, str] | None:
    from kbtool.search.address import server_address
    from kbtool.search.database import Damaged

    try:
        if not (address := server_address(url)):
            return None
        from kbtool.search.connection import Connection

        Connection(address).check()
        return True, address.url
    except (KbError, Damaged) as error:
        return False, str(error)


def _checks(chroma_url: str | None, on: str | None) -> "list[Check]":
    from kbtool.execution.address import open_runner
    from kbtool.execution.job import Job
    from kbtool.probing.machine import Check

    job = Job(function="kbtool.probing.machine:check_machine", needs_gpu=False)
    there = [Check.model_validate(each) for each in open_runner(on).run_one(job, say).unwrap()]
    here = {"model": _model(), "chroma": _server(chroma_url)}
    return [*there, *(Check(name=name, ok=each[0], detail=each[1]) for name, each in here.items() if each)]


def command(chroma_url: ChromaUrlOption = None, on: OnOption = None, as_json: JsonOption = False) -> None:
    """Say what this machine has and lacks: driver, compiler, ncu, counters, PyTorch, Triton and the search model.

    With --on, all but the search model and Chroma are looked for on that machine.
    """
    found = _checks(chroma_url, on)
    if as_json:
        print_json({"checks": found})
        return
    for check in found:
        show(f"{'ok' if check.ok else 'lacks':<6}", fg="green" if check.ok else "yellow", nl=False)
        show(f"{check.name:<9} {check.detail}")

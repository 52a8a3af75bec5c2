from typing import TYPE_CHECKING

from kbtool.cli.common import ChromaUrlOption, JsonOption, print_json, show
from kbtool.errors import KbError

if TYPE_CHECKING:
    from kbtool.probing.machine import Check


def _package(name: str, purpose: str) -> tuple[bool, str]:
    """From its metadata, since importing it takes seconds."""
    from importlib.metadata import PackageNotFoundError, version
    from importlib.util import find_spec

    from kbtool.toolchain.finding import TRITON_ADVICE

    if not (spec := find_spec(name)) or not spec.origin:  # any folder of that name has a spec, but no origin
        return False, f"Not installed. Only {purpose} need it. {TRITON_ADVICE}"
    try:
        return True, version(name)
    except PackageNotFoundError:  # it came in a distribution of another name
        return True, spec.origin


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


def _checks(chroma_url: str | None) -> "list[Check]":
    from kbtool.probing.machine import Check, checks

    found = {
        "pytorch": _package("torch", "PyTorch modules"),
        "triton": _package("triton", "Triton kernels"),
        "model": _model(),
        "chroma": _server(chroma_url),
    }
    return [*checks(), *(Check(name=name, ok=each[0], detail=each[1]) for name, each in found.items() if each)]


def command(chroma_url: ChromaUrlOption = None, as_json: JsonOption = False) -> None:
    """Say what this machine has and lacks: driver, compiler, ncu, counters, PyTorch, Triton and the search model."""
    found = _checks(chroma_url)
    if as_json:
        print_json({"checks": found})
        return
    for check in found:
        show(f"{'ok' if check.ok else 'lacks':<6}", fg="green" if check.ok else "yellow", nl=False)
        show(f"{check.name:<9} {check.detail}")

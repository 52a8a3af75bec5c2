"""A new task from a kernel's own file."""

import shlex
from pathlib import Path

from pydantic import BaseModel

from kbagent.backends.cuda.plans import plan_size
from kbagent.outcome import parse_errors
from kbagent.tasks.drafting.extract import device_items, device_source, read_with_headers
from kbagent.tasks.drafting.signature import read_signature
from kbagent.tasks.drafting.source import Item
from kbagent.tasks.drafting.task_yaml import task_text
from kbagent.tasks.spec import TASK_FILE, KernelSpec, refuse_problems
from kbtool.documents import parse_yaml
from kbtool.errors import KbError, suggest
from kbtool.files import write_atomic
from kbtool.hardware.card import stand_in
from kbtool.toolchain.finding import require_bindings

__all__ = ["Drafted", "draft_task"]

_SOURCE_FILE = "kernel.cu"
_INSTEAD = "Use a project task, which runs your own build, check and benchmark: see docs/optimizing.md."


class Drafted(BaseModel):
    """The result of `kbtool new task`."""

    folder: str
    kernel: str
    compiled: bool
    """False where NVRTC is not installed."""
    text: str


def _choose(items: list[Item], name: str | None, path: Path) -> Item:
    kernels = [(e.scope + e.function[1], e) for e in items if e.function and e.body and "__global__" in e.head]
    names = list(dict.fromkeys(full for full, _ in kernels))
    if not kernels:
        raise KbError(
            f"{path.name} defines no __global__ function. Name the file that does. If a macro makes it: {_INSTEAD}"
        )
    chosen = [(full, item) for full, item in kernels if name in (None, full, full.rpartition("::")[2])]
    if not chosen:
        raise KbError(f"{path.name} has no kernel '{name}'. {suggest(name or '', names)}")
    if len({full for full, _ in chosen}) > 1:
        raise KbError(f"{path.name} has several kernels: {', '.join(names)}. Choose one with --kernel.")
    if len(chosen) > 1:
        raise KbError(f"'{chosen[0][0]}' is defined more than once. Put the one you want in a file of its own.")
    return chosen[0][1]


def _compiles(source: str, text: str) -> bool:
    document = parse_yaml(text, TASK_FILE)
    spec = document.validate(KernelSpec, "task") if document.readable else None
    refuse_problems(document)
    assert spec
    program = plan_size(spec, {}, stand_in()).plan(source).program
    try:
        require_bindings()
        from kbtool.gpu.builds import compile_programs
        from kbtool.gpu.compiler import CompileError, version

        version()
    except KbError:
        return False
    try:
        compile_programs([program], {_SOURCE_FILE: source})
    except CompileError as error:
        said = "; ".join(each.message for each in parse_errors(str(error))[:3])
        name = spec.launches[0].kernel
        hint = " If those template arguments are wrong, give the template defaults." * ("<" in name)
        raise KbError(f"{name} does not compile alone with NVRTC: {said}.{hint}") from error
    return True


def _write(folder: Path, files: dict[str, str]) -> None:
    try:
        if any((folder / name).exists() for name in files):
            raise KbError(f"{folder} already holds a {' or a '.join(files)}. Name another folder with --out.")
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            write_atomic(folder / name, text)
    except OSError as error:
        raise KbError(f"Cannot make {folder}: {error.strerror}. Name another folder with --out.") from error


def draft_task(path: Path, name: str | None = None, folder: Path | None = None) -> Drafted:
    """Writes task.yaml and kernel.cu into `folder`, by default one named after the kernel. `path` is only read."""
    items = read_with_headers(path, set())
    kernel = _choose(items, name, path)
    try:
        device = device_items(items, kernel)
        signature, source = read_signature(kernel, items, device), device_source(device)
        text = task_text(kernel, signature, path.name)
        compiled = _compiles(source, text)
    except KbError as error:
        raise KbError(f"Cannot draft a kernel task from {path.name}. {error} {_INSTEAD}") from error
    folder = folder or Path(f"{signature.name.partition('<')[0].rpartition(':')[2]}-task")
    _write(folder, {_SOURCE_FILE: source, TASK_FILE: text})
    lines = [
        f"Drafted {folder / TASK_FILE} for {signature.name}.",
        f"{folder / _SOURCE_FILE} is a copy of its device code, and "
        + ("it compiles." if compiled else "was not compiled, since NVRTC is not installed."),
        f"Go through the lines marked `check`, then run: kbtool trial start {shlex.quote(str(folder))}",
    ]
    return Drafted(folder=str(folder), kernel=signature.name, compiled=compiled, text="\n".join(lines))

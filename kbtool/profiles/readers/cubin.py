"""Binaries with device code. A cubin's resources are in its ELF sections, and nvdisasm gives its machine code."""

import io
import os
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kbtool.errors import KbError
from kbtool.profiles.listing import SassLine
from kbtool.profiles.model import KernelRun, Profile
from kbtool.profiles.readers.machine_code import MachineCode
from kbtool.profiles.readers.notes import MAX_NOTE_CHARS, Notes
from kbtool.profiles.readers.sass_text import SassFunction, parse_functions
from kbtool.toolchain.finding import find_tool

DISASSEMBLE_TIMEOUT_S = 120
MAX_DISASSEMBLED_BYTES = 16 * 2**20  # of a larger binary only the resources are read

_OTHER_GPUS = {224: "an AMD GPU, which kbtool does not read", 205: "an Intel GPU, which kbtool does not read"}
_CUDA_MACHINE = 190
_ENTRY_FLAG = 0x10  # STO_CUDA_ENTRY, in a symbol's st_other
_SIZED_VALUE = 4  # the format of an attribute that is followed by its data
_ATTRIBUTES = {0x2F: "REG", 0x11: "STACK", 0x12: "STACK"}  # EIATTR_REGCOUNT, _FRAME_SIZE and _MIN_STACK_SIZE
_UNKNOWN_SIZE = 0xFFFFFFFF  # of the stack under recursion
_DEBUG_SECTION = ".nv_debug_info_reg_sass"  # -G writes it, and -lineinfo does not
_DUMP = "cuobjdump -res-usage -sass FILE > kernels.txt"


class NotDisassembled(KbError):
    """nvdisasm is missing, or cannot read the cubin."""


def _open_elf(cubin: bytes) -> Any:
    from elftools.elf.elffile import ELFFile

    return ELFFile(io.BytesIO(cubin))


def _symbols(elf: Any) -> list[Any]:
    return list(next(elf.iter_sections("SHT_SYMTAB")).iter_symbols())


def _listings(cubin: bytes, only: str | None = None) -> list[SassFunction]:
    if not (nvdisasm := find_tool("nvdisasm")):
        raise NotDisassembled("nvdisasm was not found")
    command = [nvdisasm, "--print-code", "--print-line-info-inline"]
    if only:  # nvdisasm takes a function by its place in the symbol table
        command += ["--cuda-function-index", str([each.name for each in _symbols(_open_elf(cubin))].index(only))]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernels.cubin")
        path.write_bytes(cubin)
        try:
            done = subprocess.run(
                [*command, path], capture_output=True, errors="replace", timeout=DISASSEMBLE_TIMEOUT_S, check=False
            )
        except (OSError, subprocess.SubprocessError) as error:
            raise NotDisassembled(f"nvdisasm did not finish: {type(error).__name__}") from error
    if done.returncode:
        raise NotDisassembled(" ".join(done.stderr.split())[:MAX_NOTE_CHARS].rstrip("."))
    return parse_functions(done.stdout)


def disassemble(cubin: bytes, only: str | None = None) -> dict[str, list[SassLine]]:
    """Each function's listing by its symbol. Nothing where nvdisasm is missing, or cannot read this cubin."""
    try:
        return {each.symbol: each.listing for each in _listings(cubin, only)} if cubin else {}
    except NotDisassembled:
        return {}


def code_sizes(cubin: bytes) -> dict[str, int]:
    """Each function's bytes of machine code by its symbol. Nothing for a damaged cubin."""
    try:
        sizes = {each.name: each["sh_size"] for each in _open_elf(cubin).iter_sections()}
    except Exception:  # pyelftools raises many types for a damaged file
        return {}
    return {name.removeprefix(".text."): size for name, size in sizes.items() if name.startswith(".text.")}


def _attributes(info: bytes) -> Iterator[tuple[str, int, int]]:
    """Of the section `.nv.info`: a resource's name, the symbol's index, and the value."""
    at = 0
    while at + 4 <= len(info):
        form, attribute, size = struct.unpack_from("<BBH", info, at)
        at += 4
        if form != _SIZED_VALUE:
            continue
        if attribute in _ATTRIBUTES and size == 8:
            symbol_index, value = struct.unpack_from("<II", info, at)
            yield _ATTRIBUTES[attribute], symbol_index, value
        at += size


def _kernels(cubin: bytes) -> dict[str, SassFunction]:
    """With what `cuobjdump -res-usage` would print. cuobjdump itself refuses the cubins of older toolkits."""
    elf = _open_elf(cubin)
    flags = elf["e_flags"] >> 8 if elf["e_ident"]["EI_ABIVERSION"] >= 8 else elf["e_flags"]
    arch = f"sm{flags & 0xFF}" if flags & 0xFF >= 10 else None
    sections = {each.name: each for each in elf.iter_sections()}
    table = next(elf.iter_sections("SHT_SYMTAB"))
    raw_table, entry_size = table.data(), table["sh_entsize"]
    other_at = 5 if elf.elfclass == 64 else 13  # pyelftools leaves out this bit of st_other
    kernels: dict[int, SassFunction] = {}
    for index, symbol in enumerate(table.iter_symbols()):
        code, shared = sections.get(f".text.{symbol.name}"), sections.get(f".nv.shared.{symbol.name}")
        if code is not None and raw_table[index * entry_size + other_at] & _ENTRY_FLAG:
            resources = {"REG": code["sh_info"] >> 24, "STACK": 0, "SHARED": 0 if shared is None else shared["sh_size"]}
            kernels[index] = SassFunction(symbol.name, arch, _DEBUG_SECTION in sections, resources)
    for name, index, value in _attributes(sections[".nv.info"].data() if ".nv.info" in sections else b""):
        if index in kernels and value != _UNKNOWN_SIZE:
            kernels[index].resources[name] = max(value, kernels[index].resources[name])
    return {each.symbol: each for each in kernels.values()}


def _note_no_code(cause: str, notes: Notes) -> None:
    notes.add(f"Only the resources were read, and not the SASS. {cause}. With the file's own toolkit, run `{_DUMP}`.")


def cubin_launches(cubin: bytes, notes: Notes, *, with_code: bool = True) -> list[KernelRun]:
    try:
        kernels = _kernels(cubin)
    except Exception as error:  # pyelftools raises many types for a damaged file
        raise KbError("This cubin is damaged or cut short. Copy or build it again.") from error
    try:
        for function in _listings(cubin) if with_code and kernels else []:
            if function.symbol in kernels:
                kernels[function.symbol].listing = function.listing
    except NotDisassembled as error:
        _note_no_code(str(error), notes)
    code = MachineCode(notes)
    for kernel in kernels.values():
        code.add(kernel)
    return code.finish()


def _dumped_launches(path: Path, notes: Notes, *, with_code: bool) -> list[KernelRun]:
    """A program, library or fatbin holds its cubins in a format that only cuobjdump reads."""
    if not (cuobjdump := find_tool("cuobjdump")):
        raise KbError(
            "This is a program, a library or a fatbin, and reading its kernels needs cuobjdump. Run `pip install "
            f"nvidia-cuda-cuobjdump`, or diagnose the output of `{_DUMP}`."
        )
    command = [cuobjdump, "-res-usage", *(["-sass"] if with_code else []), str(path.absolute())]
    nvdisasm = find_tool("nvdisasm")
    environment = os.environ | ({"NVDISASM_PATH": str(Path(nvdisasm).parent)} if nvdisasm else {})
    code = MachineCode(notes)
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        try:
            done = subprocess.run(
                command,
                stdout=output,
                stderr=subprocess.PIPE,
                errors="replace",
                env=environment,
                timeout=DISASSEMBLE_TIMEOUT_S,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise KbError(
                f"cuobjdump took over {DISASSEMBLE_TIMEOUT_S} s. Diagnose the output of `{_DUMP}`."
            ) from error
        output.seek(0)
        for line in output:
            code.feed(line)
    said = " ".join(done.stderr.split())[:MAX_NOTE_CHARS].rstrip(".")
    if done.returncode and with_code:  # it stops at the first architecture that its nvdisasm does not know
        if launches := _dumped_launches(path, notes, with_code=False):
            _note_no_code(said or "cuobjdump failed", notes)
        return launches
    if done.returncode:
        notes.add(said or "cuobjdump failed, so kernels may be missing.")
    return code.finish()


def read_binary(path: Path, head: bytes) -> Profile:
    """`head` is the start of the file: an ELF file, a static library or a fatbin."""
    machine = int.from_bytes(head[18:20], "little") if head.startswith(b"\x7fELF") else None
    if machine in _OTHER_GPUS:
        raise KbError(f"This is code for {_OTHER_GPUS[machine]}. It reads the cubins of NVIDIA's GPUs.")
    notes = Notes()
    with_code = path.stat().st_size <= MAX_DISASSEMBLED_BYTES
    if machine == _CUDA_MACHINE:
        launches = cubin_launches(path.read_bytes(), notes, with_code=with_code)
    else:
        launches = _dumped_launches(path, notes, with_code=with_code)
    if not launches:
        said = " ".join(["This binary holds no kernel's machine code.", *notes.items[:1]]).rstrip(".")
        raise notes.refusal or KbError(f"{said}. Name a cubin, or a file that nvcc built.")
    if not with_code:
        notes.add(f"The file is over {MAX_DISASSEMBLED_BYTES >> 20} MiB, so only its kernels' resources were read.")
    return Profile("sass", launches, notes.items)

"""`.ncu-rep` files, whose format only NVIDIA's code reads: its Python module, else `ncu -i`."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from kbtool.errors import KbError
from kbtool.profiles.model import Launch, Profile
from kbtool.profiles.readers import units
from kbtool.profiles.readers.drafts import CARD, OPCODES, Draft, Drafts
from kbtool.profiles.readers.hotspots import SAMPLED_STALL, Hotspots, opcode_of
from kbtool.profiles.readers.labels import raw_name
from kbtool.profiles.readers.notes import Notes

MAX_CORRELATED_KERNELS = 50  # finding lines visits every instruction, so later kernels go without

_PER_INSTRUCTION = ("inst_executed", "thread_inst_executed", "memory_l", "derived__memory_l", SAMPLED_STALL)
_DAMAGED = "It may be cut short, or come from a newer Nsight Compute. Upgrade, or export it where it was made with"
_EXPORT = "`ncu -i report.ncu-rep --page raw --csv > report.csv`"

Keep = Callable[[str], bool] | None
ReadText = Callable[[BinaryIO, Keep], Profile]


@contextmanager
def as_file(stream: BinaryIO, path: Path | None, suffix: str) -> Iterator[Path]:
    """NVIDIA's readers want a file, and go by its suffix."""
    if path and path.suffix == suffix and path.is_file():
        yield path
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy = Path(folder, f"report{suffix}")
        with copy.open("wb") as output:
            shutil.copyfileobj(stream, output)
        yield copy


def read_report(path: Path, keep: Keep, read_text: ReadText) -> Profile:
    try:
        import ncu_report
    except ImportError:
        if ncu := shutil.which("ncu"):
            return _through_ncu(ncu, path, keep, read_text)
        raise KbError(
            "Reading an .ncu-rep file needs NVIDIA's code. Run `pip install ncu-report`, put ncu on PATH, "
            f"or export the report where it was made with {_EXPORT}."
        ) from None
    drafts = Drafts(keep, Notes())
    try:
        _load(ncu_report.load_report(str(path)), drafts)
    except Exception as error:  # the module documents no error types
        raise KbError(f"The .ncu-rep file could not be read ({error}). {_DAMAGED} {_EXPORT}.") from error
    if not drafts.items:
        raise KbError(f"The .ncu-rep file holds no kernel. {_DAMAGED} {_EXPORT}.")
    return Profile("ncu", drafts.finish(), drafts.notes.items)


def _load(report: Any, drafts: Drafts) -> None:
    lines: dict[str, dict[str, str]] = {}
    for stream in map(report.range_by_idx, range(report.num_ranges())):
        for action in map(stream.action_by_idx, range(stream.num_actions())):
            draft = drafts.start(action.name(action.NameBase_DEMANGLED))
            _read_metrics(action, draft, drafts)
            name = draft.launch.name
            if name not in lines and len(lines) < MAX_CORRELATED_KERNELS:
                lines[name] = _hot_lines(action)
            draft.launch.lines = dict(lines.get(name, {}))


def _read_metrics(action: Any, draft: Draft, drafts: Drafts) -> None:
    launch = draft.launch
    for label in action.metric_names():
        if not (name := raw_name(label)) or not drafts.wants(name):
            continue
        metric = action.metric_by_name(label)
        value = metric.value()
        if name == CARD:
            launch.card = value
        elif isinstance(value, int | float):
            launch.counters[name] = value * units.scale(metric.unit() or "")
        if name == OPCODES and metric.has_correlation_ids():
            opcodes = metric.correlation_ids()
            launch.opcodes = {opcodes.as_string(i): float(metric.value(i)) for i in range(metric.num_instances())}


def _hot_lines(action: Any) -> dict[str, str]:
    hotspots = Hotspots()
    places: dict[int, str | None] = {}
    for name in action.metric_names():
        if not name.startswith(_PER_INSTRUCTION) or name.endswith("_not_issued"):
            continue
        metric = action.metric_by_name(name)
        if not metric.has_correlation_ids():
            continue
        addresses = metric.correlation_ids()
        for index in range(metric.num_instances()):
            if not (value := metric.as_double(index)):
                continue
            address = addresses.as_uint64(index)
            if address not in places:
                source = action.source_info(address)
                places[address] = f"{source.file_name()}:{source.line()}" if source else None
            if place := places[address]:
                hotspots.add(name, place, value)
                if name == "inst_executed" and (opcode := opcode_of(action.sass_by_pc(address) or "")):
                    hotspots.add(f"opcode__{opcode}", place, value)
    return hotspots.lines()


def _through_ncu(ncu: str, path: Path, keep: Keep, read_text: ReadText) -> Profile:
    def export(*options: str) -> Profile:
        with tempfile.TemporaryFile() as output:
            command = [ncu, "--import", str(path.absolute()), "--csv", "--print-units", "base", *options]
            subprocess.run(command, stdout=output, stderr=output, env=os.environ | {"LC_ALL": "C"}, check=False)
            output.seek(0)
            return read_text(output, keep)

    try:
        profile = export("--page", "raw")
    except KbError as error:
        raise KbError(f"ncu could not read the .ncu-rep file. {_DAMAGED} {_EXPORT}. {error}") from error
    if len(profile.launches) <= MAX_CORRELATED_KERNELS:
        # Without -lineinfo only the second view exists; without source counters, neither.
        for view in ("cuda,sass", "sass"):
            try:
                _add_source(profile.launches, export("--page", "source", "--print-source", view).launches)
            except KbError:
                continue
            break
    return profile


def _add_source(launches: list[Launch], sources: list[Launch]) -> None:
    # The two pages spell template arguments differently, so only their order pairs them.
    if len(sources) == len(launches):
        for launch, source in zip(launches, sources, strict=True):
            launch.opcodes, launch.lines = source.opcodes, source.lines

"""`.ncu-rep` files, whose format only NVIDIA's code reads: its Python module, else `ncu -i`."""

import io
import os
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from kbtool.errors import KbError
from kbtool.metrics.sass_counters import SASS_COUNTERS
from kbtool.profiles.listing import SassLine
from kbtool.profiles.model import KernelRun, Profile
from kbtool.profiles.names import function_name
from kbtool.profiles.readers import units
from kbtool.profiles.readers.drafts import CARD, OPCODES, Draft, Drafts
from kbtool.profiles.readers.hotspots import EXECUTED, add_listing
from kbtool.profiles.readers.labels import raw_name
from kbtool.profiles.readers.ncu_callers import Callers
from kbtool.profiles.readers.ncu_csv import NcuCsv
from kbtool.profiles.readers.notes import RUN_IT_AGAIN, Notes
from kbtool.toolchain.finding import find_tool

MAX_LISTINGS = 50  # a listing visits every instruction, so only the first launches and kernels get one

_PER_INSTRUCTION = ("inst_executed", "thread_inst_executed", "memory_l", "derived__memory_l", "smsp__pcsamp_")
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
        if ncu := find_tool("ncu"):
            return _through_ncu(ncu, path, keep, read_text)
        raise KbError(
            "Reading an .ncu-rep file needs NVIDIA's code. Run `pip install ncu-report`, put ncu on PATH, "
            f"or export the report where it was made with {_EXPORT}."
        ) from None
    drafts = Drafts(keep, Notes())
    try:
        _load(ncu_report.load_report(str(path)), drafts, Callers(path))
    except Exception as error:  # the module documents no error types
        raise KbError(f"The .ncu-rep file could not be read. {_DAMAGED} {_EXPORT}.") from error
    if not drafts.items:
        raise KbError(f"The .ncu-rep file holds no kernel. {_DAMAGED} {_EXPORT}.")
    return Profile("ncu", drafts.finish(), drafts.notes.items)


def _load(report: Any, drafts: Drafts, callers: Callers) -> None:
    listed: set[str] = set()
    for stream in map(report.range_by_idx, range(report.num_ranges())):
        for action in map(stream.action_by_idx, range(stream.num_actions())):
            draft = drafts.start(action.name(action.NameBase_DEMANGLED))
            _read_metrics(action, draft, drafts)
            name = draft.launch.name
            is_early = len(drafts.items) <= MAX_LISTINGS
            if is_early or (name not in listed and len(listed) < MAX_LISTINGS):
                listed.add(name)
                rows = _listing(action)
                callers.move_library_lines([instruction for instruction, _ in rows])
                add_listing(draft.launch, rows)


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


def _listing(action: Any) -> list[tuple[SassLine, dict[str, float]]]:
    readings: dict[int, dict[str, float]] = defaultdict(dict)
    for name in action.metric_names():
        if not name.startswith(_PER_INSTRUCTION) or name.endswith("_not_issued"):
            continue
        metric = action.metric_by_name(name)
        if metric.has_correlation_ids():
            addresses = metric.correlation_ids()
            for index in range(metric.num_instances()):
                readings[addresses.as_uint64(index)][name] = metric.as_double(index)
    rows = []
    for address, values in readings.items():
        source = action.source_info(address)
        line = f"{source.file_name()}:{source.line()}" if source else None
        rows.append((SassLine(address, action.sass_by_pc(address) or "", line), values))
    return rows


@contextmanager
def _export(ncu: str, report: Path, options: list[str]) -> Iterator[BinaryIO]:
    with tempfile.TemporaryFile() as output:
        command = [ncu, "--import", str(report.absolute()), "--csv", "--print-units", "base", *options]
        subprocess.run(command, stdout=output, stderr=output, env=os.environ | {"LC_ALL": "C"}, check=False)
        output.seek(0)
        yield output


def _through_ncu(ncu: str, path: Path, keep: Keep, read_text: ReadText) -> Profile:
    try:
        with _export(ncu, path, ["--page", "raw"]) as output:
            profile = read_text(output, keep)
    except KbError as error:
        cause = str(error).removesuffix(RUN_IT_AGAIN).rstrip()  # no program was run
        raise KbError(f"ncu could not read the .ncu-rep file. {_DAMAGED} {_EXPORT}. {cause}") from error
    add_source_page(profile.launches[:MAX_LISTINGS], ncu, path)
    return profile


def add_source_page(launches: list[KernelRun], ncu: str, report: Path, skipped: int = 0) -> None:
    """Adds what the report's source page says of these launches, which follow the first `skipped` of the report."""
    chosen = ["--launch-skip", str(skipped), "--launch-count", str(len(launches))]

    def view(name: str) -> list[KernelRun]:
        drafts = Drafts(None, Notes())
        tables = NcuCsv(drafts, Callers(report).move_library_lines)
        with _export(ncu, report, [*chosen, "--page", "source", "--print-source", name]) as output:
            for line in io.TextIOWrapper(output, encoding="utf-8", errors="replace"):
                if not tables.feed(line):
                    tables.begin(line)
        tables.close()
        return drafts.finish()

    def identity(source: KernelRun) -> tuple[str, float | None]:
        return source.name, source.counters.get(EXECUTED)

    with ThreadPoolExecutor() as pool:  # each start of ncu takes about a second
        in_lines, in_instructions = pool.map(view, ["cuda,sass", "sass"])
    # Only kernels built with line information are in the first view.
    with_lines = {identity(source): source for source in in_lines}
    sources = iter(in_instructions)
    for launch in launches:
        # The two pages spell template arguments differently, and this one also lists device functions that were called.
        name = function_name(launch.name)
        source = next((each for each in sources if function_name(each.name) == name), None)
        if source is None:
            return
        source = with_lines.get(identity(source), source)
        launch.opcodes, launch.lines = source.opcodes or launch.opcodes, source.lines
        launch.hot_lines, launch.hot_loop = source.hot_lines, source.hot_loop
        launch.counters |= {name: source.counters[name] for name in SASS_COUNTERS.values() if name in source.counters}

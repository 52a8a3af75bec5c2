"""The stored kernels that the detectors are scored on, none of which is a wiki page's own pair."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import yaml

from kbtool.evidence.store import read_store
from kbtool.metrics.counters import RAW
from kbtool.profiles.model import KernelRun

HERE = Path(__file__).resolve().parent
SEED = 0
LEAST_GAIN = 1.15  # a fix that gains less does not show that the labelled cause costs time


@dataclass(frozen=True)
class Case:
    """A kernel with a known cause of slowness, and the kernel that does its job without it."""

    name: str
    causes: list[str]
    slow: KernelRun
    fixed: KernelRun

    @property
    def gain(self) -> float:
        return self.slow.counters[RAW["duration_ns"]] / self.fixed.counters[RAW["duration_ns"]]

    @property
    def is_held_out(self) -> bool:
        """True of a third of the cases, by a hash of the name."""
        return hashlib.sha256(f"{SEED} {self.name}".encode()).digest()[0] % 3 == 0


def probe_launches(probe: str) -> dict[str, KernelRun]:
    """The rows of one of this benchmark's probes, by `experiment.variant`."""
    launches = {}
    for record in read_store(HERE / "probes", with_user_records=False).probes[probe].current.values():
        for row in record.rows:
            name = f"{row.experiment}.{row.variant}"
            launches[name] = KernelRun(name, record.card.arch, record.card.name, counters=row.counters)
    return launches


def stored_launches(path: Path) -> dict[str, KernelRun]:
    """The kernels of a results file, by case or else by place and name."""
    stored = json.loads(path.read_text(encoding="utf-8"))
    launches = {}
    for at, kernel in enumerate(stored["kernels"]):
        opcodes = {f"opcode__{name}": count for name, count in kernel.get("opcodes", {}).items()}
        launch = KernelRun(kernel["name"], stored["arch"], stored.get("card"), counters=kernel["counters"] | opcodes)
        launches[kernel.get("case", f"{at} {kernel['name']}")] = launch
    return launches


def labelled_cases() -> list[Case]:
    """The cases of `cases.yaml` whose fix is at least `LEAST_GAIN` times as fast."""
    sources = {name: probe_launches(name) for name in ("triton-products", "triton-streams")}
    sources["public"] = stored_launches(HERE / "public/results/h200.json")
    cases = []
    for name, label in yaml.safe_load((HERE / "cases.yaml").read_text(encoding="utf-8")).items():
        source, kernel = name.split("/")
        launches = sources[source]
        if kernel in launches and label["fix"] in launches:
            cases.append(Case(name, label["causes"], launches[kernel], launches[label["fix"]]))
    return [case for case in cases if case.gain >= LEAST_GAIN]


def planted_cases(probe: str) -> list[Case]:
    """Each experiment is named after its planted fault, and has a slow row and then a fixed one."""
    rows = list(probe_launches(probe).values())
    pairs = zip(rows[::2], rows[1::2], strict=True)
    return [Case(slow.name, [slow.name.partition(".")[0].replace("_", "-")], slow, fixed) for slow, fixed in pairs]

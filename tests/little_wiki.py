"""A wiki of one measured pitfall and one probe with made-up records, for tests to change."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from kbtool.evidence.record import Record, Row, write_record
from kbtool.hardware.card import Card
from kbtool.lint.run import lint
from kbtool.spec.probe import read_probe

PAGE = "wiki/memory/narrow.md"
SPEC = "probes/copy/probe.yaml"
KERNELS = "probes/copy/kernels.cu"
RECORD = "probes/copy/results/h200.json"
VOCABULARY = "wiki/vocabulary.yaml"

FILES = {
    VOCABULARY: """\
bottlenecks:
  memory:
    aliases: [memory-bound]
    children:
      narrow-access: [scalar-loads]
operators:
  elementwise: [pointwise]
""",
    PAGE: """\
---
type: pitfall
title: Narrow loads
evidence_level: measured
bottlenecks: [narrow-access]
claims: [copy.wide_wins]
---
## Symptom
The copy is slow.
## Cause
Wide loads run {{ copy.gain }} as fast.
## Detection
Count the loads.
## Fix
Load more at once.
""",
    SPEC: """\
title: Copy width
experiments:
  copy:
    params: {n: 1024}
    buffers:
      x: {role: in, dtype: float32, count: n}
      y: {role: out, dtype: float32, count: n}
    bytes: 8 * n
    reference:
      launches: [{kernel: copy, grid: n // 256, block: 256, args: [x, y]}]
    variants:
      wide:
        sweep: {width: [1, 4]}
        launches: [{kernel: copy, grid: n // 256, block: 256, args: [x, y]}]
values:
  gain: {expr: copy.wide(width=1).time_us / copy.wide(width=4).time_us, unit: ×}
claims:
  wide_wins:
    says: Wide loads are faster.
    expr: gain >= 1.2
    cards: [sm90]
""",
    KERNELS: """\
// One element a thread.
extern "C" __global__ void copy(const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = x[i];
}
""",
}


def card(name="NVIDIA H200", arch="sm90"):
    return Card(
        name=name,
        arch=arch,
        sm_count=132,
        threads_per_sm=2048,
        l2_bytes=60 * 2**20,
        memory_bytes=140 * 2**30,
        smem_per_sm=228 * 1024,
        smem_per_block=227 * 1024,
        clock_mhz=1980,
        dram_peak_gbs=4800,
    )


H200, H100, A100 = card(), card("NVIDIA H100 80GB HBM3"), card("NVIDIA A100-SXM4-80GB", "sm80")


def row(width, time_us, **fields):
    sweep = {"width": width}
    samples = time_us if isinstance(time_us, list) else [time_us] * 10
    return Row(experiment="copy", variant="wide", sweep=sweep, params=sweep, samples_us=samples, **fields)


def record(rows, on=H200, digest="", **fields):
    return Record(
        probe="copy", digest=digest, date="2026-01-01", card=on, driver="580", compiler="13.0", rows=rows, **fields
    )


@dataclass
class LittleWiki:
    folder: Path

    def __post_init__(self):
        for name, text in FILES.items():
            self.write(name, text)
        self.measure()

    @property
    def root(self):
        return self.folder / "wiki"

    @property
    def probe(self):
        probe, problems = read_probe(self.folder / "probes/copy")
        assert probe, problems
        return probe

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def edit(self, name, old, new):
        text = (self.folder / name).read_text(encoding="utf-8")
        assert old in text
        self.write(name, text.replace(old, new, 1))

    def measure(self, narrow_us=200, wide_us=100, *, on=H200, into=None, rows=None, **fields):
        made = record(rows or [row(1, narrow_us), row(4, wide_us)], on, self.probe.digest, **fields)
        return write_record(made, into or self.folder / "probes/copy/results")

    def lint(self, **options):
        """The problems, with paths from the folder that holds wiki/ and probes/."""
        return [
            each.model_copy(update={"path": Path(each.path).absolute().relative_to(self.folder).as_posix()})
            for each in lint(self.root, **options)
        ]

    def places(self, **options):
        return [(each.path, each.line, each.rule) for each in self.lint(**options)]


class Team(LittleWiki):
    """One that starts with no files."""

    def __post_init__(self):
        pass


@pytest.fixture
def wiki(tmp_path):
    return LittleWiki(tmp_path)

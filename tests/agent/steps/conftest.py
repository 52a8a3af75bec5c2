import json
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from kbagent.backends.kinds import find_task, read_task
from kbagent.trials.folder import read_trial
from kbtool.cli import main
from kbtool.files import bundled_folder
from kbtool.hardware.card import stand_in


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status in (0, 1), self.err
        return json.loads(self.out)


@pytest.fixture
def kbtool(monkeypatch, capsys, tmp_path):
    """The command line, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["kbtool", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Result(ended.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def small_wiki(tmp_path):
    wiki = tmp_path / "wiki"
    wiki.mkdir()
    shutil.copy(bundled_folder() / "wiki" / "vocabulary.yaml", wiki)
    sections = "".join(f"## {name}\n\nSome words.\n\n" for name in ("Symptom", "Cause", "Detection", "Fix"))
    front = "type: pitfall\ntitle: Waiting\nevidence_level: inferred\nbottlenecks: [latency]\nasked_as: [it waits]"
    (wiki / "waiting.md").write_text(f"---\n{front}\n---\n{sections}")
    return wiki


class Project:
    """A project whose one source is a shell script that prints its own cost, so nothing is timed."""

    def __init__(self, root, kbtool):
        self.root, self.folder, self.kbtool = root, root.parent / "app.trial", kbtool
        self.write("kernel.sh", "echo 100 us\n")
        self.configure()

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def configure(self, **keys):
        commands = {"build": "sh -n kernel.sh", "check": "sh kernel.sh", "benchmark": "sh kernel.sh"}
        self.write("task.yaml", yaml.safe_dump({"kind": "project", "files": ["kernel.sh"]} | commands | keys))

    def step(self, *arguments):
        return self.kbtool("trial", *arguments, "--trial", self.folder, "--json")

    def start(self, *options):
        return self.step("start", self.root, *options).json

    def try_script(self, script, *options):
        (path := self.root.parent / "kernel.sh").write_text(f"{script}\n")
        return self.step("submit", path, *options)

    def submit(self, script, *options):
        return self.try_script(f"echo {script} us" if isinstance(script, int | float) else script, *options).json

    @property
    def attempts(self):
        return read_trial(self.folder).state.attempts


@pytest.fixture
def project(tmp_path, kbtool, small_wiki, monkeypatch):
    # The lock for the GPU's turn is in the temporary folder, and these tests must not wait for the real one.
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return Project(tmp_path / "app", kbtool)


@pytest.fixture
def card():
    return stand_in().model_copy(update={"name": "NVIDIA H200"})


SCALE_TASK = """\
title: Scale
sizes: {timed: {n: 1000000}, tested: [{n: 33}]}
knobs: {block: [256, 128]}
params: {blocks: "ceil_div(n, block)"}
buffers:
  x: {role: in, dtype: float32, count: n}
  y: {role: out, dtype: float32, count: n}
bytes: 8 * n
launches: [{kernel: scale, grid: blocks, block: block, args: [x, y, int(n)]}]
"""
SCALE = """\
__global__ void scale(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 2.0 * x[i];
}
"""


@pytest.fixture
def scale_task(tmp_path):
    (folder := tmp_path / "scale").mkdir()
    (folder / "task.yaml").write_text(SCALE_TASK)
    (folder / "kernel.cu").write_text(SCALE)
    return folder


@pytest.fixture
def recorded_trial(tmp_path, card, small_wiki):
    """A kernel task's trial through the real engine, with given times in place of a GPU's."""
    from kbagent.outcome import Outcome
    from kbagent.trials.engine import Engine
    from kbagent.trials.folder import Settings
    from kbagent.trials.submitting import Submission

    def make(task, times_us, candidates, measured=None, wiki=small_wiki, **settings):
        times = iter(zip(times_us, [None, *times_us], strict=False))

        class Recorded(Engine):
            def _evaluate(self, *_):
                mine, theirs = next(times)
                samples = {"samples_us": [mine], "rival_samples_us": [theirs] if theirs else []}
                readings = samples | (measured or {})
                return [(Outcome(status="verified", card=card, copy_gbs=4000, needed_bytes=8e6, **readings), "")]

        engine, folder = Recorded(wiki, lambda _: None), tmp_path / "recorded.trial"
        engine.start(read_task(find_task(task)), folder, Settings(**settings))
        for source in candidates:
            engine.submit(folder, [Submission({"kernel.cu": source}, "use {{ floats }} <b>")])
        return Path(folder)

    return make


@pytest.fixture
def write(tmp_path):
    def run(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    return run

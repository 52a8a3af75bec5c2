"""A PyTorch task through the commands and the engine. With no GPU, given times stand in for the run alone."""

import json
import shutil
import subprocess
import sys

import pytest

from kbagent.backends.kinds import read_task
from kbagent.backends.torch.backend import TritonBackend
from kbagent.outcome import Outcome, Profiled
from kbagent.proposers.loop import optimize
from kbagent.proposers.mechanical import MechanicalProposer
from kbagent.trials.engine import Engine
from kbagent.trials.finishing import finish
from kbagent.trials.folder import Settings, read_trial
from kbagent.trials.submitting import Submission
from kbtool.errors import KbError
from kbtool.files import bundled_folder
from kbtool.hardware.card import stand_in
from tests.python_cheats import HONEST, TASK, changed

pytest.importorskip("triton")


def kbtool(*arguments, cwd=None):
    done = subprocess.run(
        [sys.executable, "-m", "kbtool", *map(str, arguments)], capture_output=True, text=True, cwd=cwd
    )
    assert "Traceback" not in done.stderr
    return done


def given_time(files):
    """Eager takes 100 µs. The first candidate is slower, and one with larger blocks is faster."""
    (source,) = files.values()
    return 100 if "triton" not in source else 50 if "BLOCK=2048" in source else 150


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def started(tmp_path, monkeypatch, cache):
    def run(self, files, rival, held):
        return Outcome(
            status="verified",
            samples_us=[given_time(files)],
            rival_samples_us=[given_time(rival)] if rival else [],
            baselines_us={"eager": [100], "torch.compile": [40]},
            card=stand_in(),
            operators=["elementwise"],
            profiled=Profiled(name="relu", arch="sm90", counters={}) if self.has_kernels(files) else None,
        )

    monkeypatch.setenv("KBTOOL_CACHE", str(cache))
    monkeypatch.setattr(TritonBackend, "run", run)
    (mine := tmp_path / "mine").mkdir()
    shutil.copy(TASK.with_name("model.py"), mine / "19_relu.py")
    engine, folder = Engine(bundled_folder() / "wiki", lambda _: None), tmp_path / "relu.trial"
    return engine, folder, engine.start(read_task(mine / "19_relu.py", {"rows": "64"}), folder, Settings())


def test_the_brief_speaks_triton_and_the_trial_opens_without_the_task(started, tmp_path):
    engine, folder, brief = started
    assert brief.pages[0] == "triton-elementwise"
    assert "class ModelNew" in brief.text and "```cuda" not in brief.text
    shutil.rmtree(tmp_path / "mine")
    moved = folder.rename(tmp_path / "moved")
    assert engine.status(moved).best.baselines_us == {"eager": 100, "torch.compile": 40}
    assert read_trial(moved).task.spec.sizes == {"rows": 64}


def test_a_static_error_brings_its_pitfall_and_costs_no_round(started):
    engine, folder, _ = started
    brief = engine.submit(folder, [Submission({"19_relu.py": changed("BLOCK=1024", "BLOCK=1000")})])
    assert (brief.last.verdict, brief.next_round, brief.pages[0]) == ("compile-error", 1, "triton-power-of-two")
    assert "See triton-power-of-two." in brief.text


def test_a_kernel_that_loses_to_eager_is_tuned_and_applied_beside_the_task(started, tmp_path):
    engine, folder, _ = started
    with pytest.raises(KbError, match="has none yet"):
        optimize(engine, folder, MechanicalProposer(engine))
    assert "one change to attempt 1" in engine.submit(folder, [Submission({"19_relu.py": HONEST})]).text
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TritonBackend, "screen", lambda _, candidates: list(map(given_time, candidates)))
        assert optimize(engine, folder, MechanicalProposer(engine)).reason == "no-more-proposals"
    best = read_trial(folder).best
    assert (best.number, best.parent, best.speedup) == (2, 1, 2)
    (new := tmp_path / "mine/19_relu_triton.py").write_text("mine")
    with pytest.raises(KbError, match="nothing was applied"):
        finish(folder, engine.wiki, apply=True)
    new.unlink()
    assert "0.80× as fast as torch.compile" in finish(folder, engine.wiki, apply=True).text
    assert "BLOCK=2048" in new.read_text()
    assert (tmp_path / "mine/19_relu.py").read_text() == TASK.with_name("model.py").read_text()


def test_a_template_is_drafted_and_read(tmp_path):
    assert kbtool("new", "kernel", "mine.py", "--template", "matmul", cwd=tmp_path).returncode == 0
    assert "exists" in kbtool("new", "kernel", "mine.py", cwd=tmp_path).stderr
    checked = json.loads(kbtool("check", "mine.py", "--json", cwd=tmp_path).stdout)
    assert (checked["passed"], checked["warnings"]) == (True, [])


def test_check_runs_a_candidate_as_saved_on_windows(tmp_path):
    (path := tmp_path / "mine.py").write_bytes(f"print('noise')\n{HONEST}".replace("\n", "\r\n").encode("utf-8-sig"))
    done = kbtool("check", path, "--task", TASK, "--arch", "a100", "--json")
    assert "compiling relu for sm80" in json.loads(done.stdout)["checks"], done.stderr


def test_check_finds_what_only_the_compiler_refuses(tmp_path):
    early_end = "    for _ in range(cols):\n        break\n    tl.store("
    (path := tmp_path / "mine.py").write_text(changed("    tl.store(", early_end))
    done = kbtool("check", path, "--task", TASK, "--json")
    (error,) = json.loads(done.stdout)["errors"]
    assert (done.returncode, error["kind"], error["line"]) == (1, "triton", 11), error

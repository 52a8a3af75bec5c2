"""Trial folders of every released format still open whole. Each is a real run, with its origin made relative."""

import shutil
from pathlib import Path

from kbagent.trials.advice import advise
from kbagent.trials.engine import Engine
from kbagent.trials.finishing import finish
from kbagent.trials.folder import read_trial
from kbtool.compiled.cache import load_catalog
from kbtool.files import bundled_folder

WIKI = bundled_folder() / "wiki"


def test_format_1_resumes_and_finishes_with_no_gpu(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored/format-1", tmp_path / "moved")
    attempts, engine = read_trial(folder).state.attempts, Engine(WIKI, print)

    brief = engine.status(folder)
    assert (brief.best.number, round(brief.best.time_us), round(brief.ceiling_pct["bandwidth"])) == (2, 131, 96)
    assert engine.accept(folder, 0).pages == ["strided-stores", "planning-a-rewrite", "transpose"]
    engine.accept(folder, 2)
    finish(folder, WIKI)

    assert (folder / "best/kernel.cu").read_text() == (folder / "attempts/2/kernel.cu").read_text()
    assert read_trial(folder).state.attempts == attempts


def test_a_pytorch_trial_of_format_1_opens_and_its_first_loss_leads_to_the_cause(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored/format-1-module", tmp_path / "moved")
    brief = Engine(WIKI, print).status(folder)
    assert (brief.best.number, round(brief.best.time_us)) == (3, 139)
    assert {name: round(each) for name, each in brief.best.baselines_us.items()} == {"eager": 147, "torch.compile": 151}
    assert "1.09× as fast as torch.compile" in finish(folder, WIKI).text

    trial = read_trial(folder)
    trial.state.attempts, trial.state.best = trial.state.attempts[:2], 0
    assert "triton-costly-epilogue" in [page.id for page in advise(trial, load_catalog(WIKI)).pages[:4]]

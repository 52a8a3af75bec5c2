"""The benchmark of briefs, on project tasks that print their own times. The times are made up."""

import json
import sys
import tempfile
from collections import Counter
from xml.etree import ElementTree

import pytest
import yaml
from pydantic import TypeAdapter

from benchmarks.briefs import __main__ as benchmark
from benchmarks.briefs import runs
from benchmarks.briefs.report import chart, tables
from benchmarks.briefs.results import RunResult

# It halves the time if the prompt comes from the wiki, and otherwise fails in the first round.
MODEL = """\
import re, sys
prompt = sys.stdin.read()
time = int(re.search(r"echo (\\d+) us", prompt)[1])
if "Pitfalls:" in prompt:
    print(f"echo {time // 2} us")
else:
    print(f"echo {time - 100} us" if "rejected" in prompt else "exit 1")
"""


@pytest.fixture
def step(tmp_path, monkeypatch):
    (task := tmp_path / "tasks/shell").mkdir(parents=True)
    commands = {"check": "sh work.sh", "benchmark": "sh work.sh"}
    (task / "task.yaml").write_text(yaml.safe_dump({"kind": "project", "files": ["work.sh"]} | commands))
    (task / "work.sh").write_text("echo 800 us\n")
    (tmp_path / "tasks.yaml").write_text("shell: {kind: irregular}")
    (tmp_path / "model.py").write_text(MODEL)
    monkeypatch.setattr(runs, "HERE", tmp_path)
    monkeypatch.setattr(benchmark, "HERE", tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def take(name, *options):
        monkeypatch.setattr(sys, "argv", ["briefs", name, str(tmp_path / "out"), *options])
        benchmark.main()

    return take


def test_a_whole_run_goes_on_from_replies_that_were_collected_by_hand(step, tmp_path, capsys):
    step("start", "--repeats", "1")
    first = tmp_path / "out/shell/wiki-1/round-1"
    assert "wiki-1" not in (first / "prompt.md").read_text()
    (first / "reply.md").write_text("")
    step("run", "--repeats", "1", "--command", f"{sys.executable} {tmp_path / 'model.py'}")
    wiki, plain = json.loads((tmp_path / "out/results.json").read_text())
    assert (wiki["arm"], wiki["best_us"], wiki["verdicts"][0]) == ("wiki", [800, 800, 400, 200, 100], "unusable")
    assert (plain["arm"], plain["best_us"], plain["verdicts"][0]) == ("plain", [800, 800, 700, 600, 500], "rejected")
    assert "the wiki's kernels are 5.00× (5.00 to 5.00) as fast" in capsys.readouterr().out
    assert len(ElementTree.parse(tmp_path / "out/dev.svg").findall("{*}polyline")) == 2


def result(task, arm, last_us, recipes=()):
    unused = {"split": "test", "repeat": 1, "card": None, "verdicts": ["faster"] * 4, "library_us": None}
    tokens = {"prompt_tokens": 1, "reply_tokens": 1, "tokens_are_estimated": False}
    return RunResult(task=task, arm=arm, best_us=[100, 100, 100, 100, last_us], recipes=recipes, **unused, **tokens)


def test_figures_are_given_without_the_tasks_that_a_recipe_answered():
    aided = [result("a", "wiki", 25, ["recipe-x"]), result("a", "plain", 100)]
    text = tables([*aided, result("b", "wiki", 50), result("b", "wiki", 50), result("b", "plain", 50)])
    assert "On all 2 tasks, after 4 rounds the wiki's kernels are 2.00× (1.00 to 4.00)" in text
    assert "On the 1 with no recipe in a prompt, after 4 rounds the wiki's kernels are 1.00×" in text


def test_the_manual_shows_what_the_stored_results_give():
    stored = TypeAdapter(list[RunResult]).validate_json((runs.HERE / "results.json").read_text())
    docs = runs.HERE.parents[1] / "docs"
    assert {each.task: each.split for each in stored} == runs.splits()
    for split in {each.split for each in stored}:
        assert tables([each for each in stored if each.split == split]) in (docs / "briefs.md").read_text()
    assert chart([each for each in stored if each.split == "test"]) == (docs / "briefs.svg").read_text()


def test_each_half_has_two_tasks_of_each_kind():
    tasks = yaml.safe_load((runs.HERE / "tasks.yaml").read_text())
    counts = Counter((tasks[name]["kind"], split) for name, split in runs.splits().items())
    assert list(counts.values()) == [2] * 8

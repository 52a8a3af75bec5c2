import json
import shutil

import pytest

from kbagent.outcome import Outcome, Profiled
from kbagent.trials.brief import CHARS_PER_TOKEN
from kbagent.trials.verdicts import compare
from kbtool.metrics.counters import RAW
from kbtool.pages.folder import bundled_wiki


def test_verdicts_and_branching_from_the_best(project):
    project.start("--rounds", 9)
    verdicts = [project.submit(each)["last"]["verdict"] for each in (50, 80, 49.5, "exit 3", 25)]
    assert verdicts == ["faster", "slower", "no-clear-change", "rejected", "faster"]
    assert [each.parent for each in project.attempts] == [None, 0, 1, 1, 1, 1]
    assert project.step("status").json["best"]["speedup"] == pytest.approx(4)
    assert (project.root / "kernel.sh").read_text() == "echo 100 us\n"


def test_a_gain_within_the_noise_is_no_clear_change(project, tmp_path):
    count = tmp_path / "count"
    project.start()
    noisy = f"echo >> {count}; echo $((55 + $(wc -l < {count}) % 5 * 20)) us"
    assert project.submit(noisy)["last"]["verdict"] == "no-clear-change"
    last = project.attempts[-1]
    assert last.gain > 1.04
    assert (
        len(last.outcome.samples_us) == len(last.outcome.rival_samples_us) > len(project.attempts[0].outcome.samples_us)
    )


def test_disturbed_times_decide_nothing():
    outcome = Outcome(status="verified", samples_us=[1], rival_samples_us=[2], disturbed="throttled")
    assert compare(outcome) == ("no-clear-change", 2)


def test_parent_supplies_the_files_that_are_not_submitted(project):
    project.write("cost", "100")
    project.write("kernel.sh", "echo $(cat cost) us")
    project.configure(files=["kernel.sh", "cost"])
    project.start()
    (cost := project.root.parent / "cost").write_text("300")
    assert project.step("submit", cost).json["last"]["verdict"] == "slower"
    brief = project.submit("echo $(($(cat cost) / 10)) us", "--parent", 1)
    assert (brief["best"]["time_us"], project.attempts[2].parent, project.attempts[2].rival) == (30, 1, 0)
    assert "There is no attempt 7" in project.try_script("true", "--parent", 7).err


def test_files_of_one_name_are_told_apart_by_their_path(project, tmp_path):
    project.write("lib/kernel.sh", "echo 100 us")
    project.write("kernel.sh", "sh lib/kernel.sh")
    project.configure(files=["kernel.sh", "lib/kernel.sh"])
    project.start()
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/kernel.sh").write_text("echo 10 us")
    project.step("submit", "lib/kernel.sh")
    assert (project.folder / "attempts/1/lib/kernel.sh").read_text() == "echo 10 us"
    assert "Cannot tell which" in project.step("submit", project.root / "task.yaml").err


def test_accept_and_revert(project):
    project.start()
    assert "nothing to revert" in project.step("revert").err
    for each in (50, 60, "exit 1"):
        project.submit(each)
    assert project.step("accept", 2).json["best"]["time_us"] == 60
    assert "not verified" in project.step("accept", 3).err
    assert [project.step("revert").json["best"]["number"] for _ in range(2)] == [1, 0]
    assert project.submit(90)["last"]["verdict"] == "faster"


def test_three_repairs_stay_within_a_round(project):
    project.start()
    results = [project.try_script(f"if {at}") for at in range(5)]
    assert {each.status for each in results} == {1}
    assert [each.json["last"]["round"] for each in results] == [1, 1, 1, 1, 2]
    assert project.submit(50)["last"]["round"] == 2


@pytest.mark.parametrize(
    ("options", "costs", "reason"),
    [
        (["--target", "2x"], [70, 50], "target-met"),
        (["--target", "0.06 ms"], [70, 60], "target-met"),
        ([], [97, 50, 49, "exit 1", 48], "small-gains"),
        (["--rounds", 2], [70, "exit 1"], "round-limit"),
    ],
)
def test_stop_reasons(project, options, costs, reason):
    project.start(*options)
    assert [project.submit(each)["stop"] for each in costs] == [None] * (len(costs) - 1) + [reason]
    assert project.step("resume", "--rounds", 9, "--target", "9x").json["stop"] is None


@pytest.mark.parametrize(
    ("time_us", "target", "reason"),
    [(2.05, None, "hardware-limit"), (2.2, "90% of bandwidth", "target-met"), (2.2, None, None)],
)
def test_stops_against_the_measured_ceiling(kbtool, recorded_trial, scale_task, time_us, target, reason):
    recorded_trial(scale_task, [8, time_us], ["// better"], target=target)
    assert kbtool("trial", "status", "--json").json["stop"] == reason


@pytest.mark.parametrize(
    ("math", "tflops", "matrix_instructions", "target", "reason"),
    [
        ("fp32", 66, 0, None, "hardware-limit"),
        ("fp32", 66, 8, None, None),
        ("fp32", 200, 8, "80% of ceiling", "target-met"),
        ("tensor16", 980, 8, None, "hardware-limit"),
    ],
)
def test_only_the_units_in_use_are_a_limit(
    kbtool, recorded_trial, scale_task, math, tflops, matrix_instructions, target, reason
):
    profiled = Profiled(name="scale", arch="sm90", counters={RAW["ptx_mma"]: matrix_instructions})
    measured = {"math": math, "needed_flop": tflops * 1e8, "profiled": profiled}
    recorded_trial(scale_task, [400, 100], ["// better"], measured, bundled_wiki(), target=target)
    assert kbtool("trial", "status", "--wiki", bundled_wiki(), "--json").json["stop"] == reason
    said = kbtool("trial", "status", "--wiki", bundled_wiki()).out
    assert ("of the measured compute ceiling" in said) == (reason == "hardware-limit")


@pytest.mark.parametrize(
    ("target", "said"), [("fast", "Cannot read the target"), ("90% of bandwidth", "needs `bytes`")]
)
def test_a_target_that_cannot_be_judged_is_refused(project, target, said):
    assert said in project.step("start", project.root, "--target", target).err
    assert not project.folder.exists()


def test_start_needs_an_original_that_passes_and_a_free_folder(project):
    project.configure(check="echo wrong sum; false")
    assert "wrong sum" in project.step("start", project.root).err
    project.configure()
    project.folder.mkdir()
    assert project.start()["best"]["time_us"] == 100
    assert "exists" in project.step("start", project.root).err


def test_a_trial_moved_with_its_project_finds_it(project, tmp_path):
    project.start()
    (tmp_path / "far").mkdir()
    project.root, project.folder = (
        each.rename(tmp_path / "far" / each.name) for each in (project.root, project.folder)
    )
    assert project.submit(50)["last"]["verdict"] == "faster"


def test_a_trial_copied_with_its_project_applies_to_the_copy(project, tmp_path):
    project.start()
    project.submit(50)
    for each in (project.root, project.folder):
        shutil.copytree(each, tmp_path / "far" / each.name)
    applied = project.kbtool("trial", "finish", "--apply", "--json", "--trial", "far/app.trial").json["applied"]
    assert applied == [str(tmp_path / "far/app/kernel.sh")]


def test_a_trial_is_told_where_its_project_went(project, tmp_path):
    project.start()
    moved = project.root.rename(tmp_path / "renamed")
    assert project.step("status").status == 0
    assert "trial locate" in project.try_script("echo 5 us").err
    assert "does not hold" in project.kbtool("trial", "locate", "wiki").err
    assert project.kbtool("trial", "locate", moved).status == 0
    assert project.submit(50)["last"]["number"] == 1


@pytest.mark.parametrize(
    ("change", "said"), [({"format": 2}, "Upgrade"), ({"best": 5}, "damaged"), ({"attempts": None}, "damaged")]
)
def test_a_damaged_or_newer_state_is_refused_and_kept(project, change, said):
    project.start()
    path = project.folder / "trial.json"
    path.write_text(text := json.dumps(json.loads(path.read_text()) | change))
    assert said in project.step("status").err
    assert path.read_text() == text


def test_a_note_need_not_be_valid_text(project):
    project.start()
    assert "caf? au lait" in project.submit(50, "--note", "caf\udce9\nau lait")["text"]


def test_briefs_keep_to_their_budget_and_status_is_enough_to_resume(project, monkeypatch):
    monkeypatch.setenv("KBTOOL_WIKI", "bundled")
    project.configure(arch="h200", operator="reduction")
    first = project.start()
    sent = [id for id in first["pages"] if f"({id}, " in first["text"]]
    second = project.submit(200, "--note", "made it wider", "--pitfall", sent[0])
    assert all(id in second["text"] and f"({id}, " not in second["text"] for id in sent)
    status = project.step("status").json["text"]
    for needed in (
        "kernel.sh",
        "made it wider",
        "slower",
        "round 2 of 5",
        f"({sent[0]}, ",
        "attempts/0",
        "own command",
    ):
        assert needed in status
    assert max(map(len, (first["text"], second["text"], status))) <= 2000 * CHARS_PER_TOKEN
    assert len(project.step("status", "--tokens", 500).json["text"]) <= 500 * CHARS_PER_TOKEN
    assert project.try_script("true", "--pitfall", "no-such-page").status == 2

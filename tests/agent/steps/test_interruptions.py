"""Real processes, killed or run side by side."""

import os
import random
import subprocess
import sys
import time

from kbagent.trials.folder import read_trial


def submitting(project, name, script):
    (path := project.root.parent / f"{name}.sh").write_text(script)
    command = [sys.executable, "-m", "kbtool", "trial", "submit", str(path), "--note", name]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def test_a_kill_at_any_moment_loses_nothing(project):
    project.start()
    moments, before = random.Random(5), project.attempts
    for at in range(6):
        with submitting(project, f"cost{90 - 10 * at}", f"echo {90 - 10 * at} us") as process:
            assert "Round" in process.stderr.readline()
            time.sleep(moments.uniform(0, 0.03 * 2**at / 4))
            process.kill()
        trial = read_trial(project.folder)
        assert trial.state.attempts[: len(before)] == before
        before = trial.state.attempts
        assert all(trial.files(each.number)["kernel.sh"].split()[1] == f"{each.time_us:g}" for each in before)
    brief = project.submit(10)
    assert (brief["best"]["time_us"], round(brief["best"]["speedup"], 6)) == (10, 10)


def test_a_kill_ends_the_command_that_was_running(project, tmp_path):
    project.start()
    os.mkfifo(pipe := tmp_path / "alive")
    with (
        submitting(project, "hangs", f"sleep 60 > {pipe}; echo late > {tmp_path}/late") as process,
        pipe.open() as alive,
    ):
        process.kill()
        assert alive.read() == ""  # it returns once the writer is gone
    assert project.submit(50)["last"]["number"] == 1
    assert not (tmp_path / "late").exists()


def test_concurrent_submits_each_get_a_round(project):
    project.start()
    processes = [submitting(project, f"cost{cost}", f"echo {cost} us") for cost in (70, 40, 55)]
    assert [each.communicate() and each.returncode for each in processes] == [0, 0, 0]
    assert sorted((each.note, each.time_us) for each in project.attempts[1:]) == [(f"cost{n}", n) for n in (40, 55, 70)]
    assert [each.round for each in project.attempts] == [0, 1, 2, 3]
    assert read_trial(project.folder).best.time_us == 40

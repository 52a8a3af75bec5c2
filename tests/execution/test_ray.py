"""`--on ray://`, against a real cluster of two nodes."""

import os
import signal
import subprocess
import sys

from tests.command_line import kbtool
from tests.execution.servers import free_port


def test_a_batch_spreads_over_the_nodes_with_one_gpu_per_job(app, ray):
    app.step("start", "app")
    meeting = app.meeting(2)
    brief = app.step("submit", app.candidate(50, meeting), app.candidate(60, meeting), "--on", ray.address)
    assert [each["verdict"] for each in brief["batch"]] == ["faster", "faster"]
    assert app.who_met() == ["remote-0 0", "remote-1 0"]


def test_jobs_go_to_the_card_that_was_asked_for(app, ray):
    app.step("start", "app", "--on", f"{ray.address}?card=card1")
    assert "on remote-1" in app.trial.log(0)
    ran = kbtool("trial", "submit", app.candidate(50), "--on", f"{ray.address}?card=Card7")
    assert (ran.status, "has no card 'Card7'" in ran.err) == (2, True)


def test_a_killed_workers_job_runs_again(app, ray):
    app.step("start", "app")
    with app.submitting("--on", ray.address) as (submit, stalled):
        os.kill(app.worker_of(stalled), signal.SIGKILL)
        errors = submit.communicate()[1]
        assert submit.returncode == 0, errors
    assert [(each.round, each.verdict) for each in app.trial.state.attempts] == [(0, "original"), (1, "faster")]


def test_a_cluster_that_is_not_there_is_named(app, ray):
    ran = kbtool("doctor", "--on", f"ray://127.0.0.1:{free_port()}")
    assert (ran.status, "Cannot connect to ray://127.0.0.1" in ran.err) == (2, True)


def test_a_wrong_token_is_named(app, ray):
    (wrong := app.folder / "token").write_text("0" * 64)
    command = [sys.executable, "-m", "kbtool", "doctor", "--on", ray.address]
    done = subprocess.run(command, env=os.environ | {"RAY_AUTH_TOKEN_PATH": str(wrong)}, capture_output=True, text=True)
    assert (done.returncode, "the cluster's token" in done.stderr, "Traceback" in done.stderr) == (2, True, False)

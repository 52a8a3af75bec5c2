"""Many candidates per round, on this machine."""

import json
import signal
from pathlib import Path

from kbagent.trials.submitting import MAX_BATCH
from tests.command_line import kbtool


def test_a_batch_is_checked_side_by_side_in_one_round(app):
    app.step("start", "app")
    meeting = app.meeting(3)
    brief = app.step("submit", *(app.candidate(each, meeting) for each in (80, 40, 200)))
    assert [(each["round"], each["verdict"]) for each in brief["batch"]] == [
        (1, "faster"),
        (1, "faster"),
        (1, "slower"),
    ]
    assert (brief["best"]["number"], brief["best"]["speedup"], brief["next_round"]) == (2, 2.5, 2)


def test_nothing_else_runs_on_a_gpu_while_a_candidate_is_timed(app):
    events = app.folder / "events"
    commands = f"check: echo check >> {events}; sleep 0.1; echo checked >> {events}; sh work.sh\n"
    commands += f"benchmark: echo time >> {events}; sleep 0.01; echo timed >> {events}; tail -n 1 work.sh\n"
    app.wiki.write("app/task.yaml", f"kind: project\nfiles: [work.sh]\n{commands}")
    app.step("start", "app")
    app.step("submit", *map(app.candidate, range(50, 56)))
    lines = events.read_text().split()
    starts = [at for at, line in enumerate(lines) if line == "time"]
    assert len(starts) >= 60
    assert all(lines[at + 1] == "timed" and lines[:at].count("check") == lines[:at].count("checked") for at in starts)


def test_several_gpus_each_take_a_job(app, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5,7")
    app.step("start", "app")
    meeting = app.meeting(3)
    app.step("submit", *(app.candidate(each, meeting) for each in (80, 40, 60)))
    assert app.who_met() == ["2", "5", "7"]


def test_a_source_that_is_sent_again_costs_no_round(app):
    app.step("start", "app")
    first = app.candidate(50)
    app.step("submit", first)
    first.write_bytes(b"\xef\xbb\xbf" + first.read_bytes().replace(b"\n", b"\r\n"))
    brief = app.step("submit", first, first)
    assert (brief["next_round"], len(app.trial.state.attempts)) == (2, 2)
    assert app.step("submit", app.candidate(50), "--again")["last"]["verdict"] == "no-clear-change"


def test_status_answers_during_a_submit_and_an_interrupt_leaves_nothing(app):
    app.step("start", "app")
    with app.submitting() as (submit, _):
        assert app.step("status")["next_round"] == 1
        assert any(line.startswith("Still running") for line in submit.stderr)
        submit.send_signal(signal.SIGINT)
        submit.wait()
    assert len(app.trial.state.attempts) == 1


def test_a_childs_log_is_kept_and_shown_on_request(app):
    app.step("start", "app")
    assert "my output" not in kbtool("trial", "submit", app.candidate(50, "echo my output")).err
    assert "my output" in kbtool("trial", "status", "--verbose").err
    assert "more output" in kbtool("trial", "submit", app.candidate(40, "echo more output"), "--verbose").err


def test_another_user_of_the_card_is_named(app, monkeypatch):
    app.step("start", "app")
    monkeypatch.setattr("kbtool.execution.gpu_lock._is_in_use", lambda _: True)
    assert "Another process is using this GPU" in app.step("submit", app.candidate(50))["text"]


def test_too_large_a_batch_is_refused(app):
    app.step("start", "app")
    ran = kbtool("trial", "submit", *map(app.candidate, range(1, MAX_BATCH + 2)))
    assert (ran.status, f"1 to {MAX_BATCH} candidates" in ran.err) == (2, True)


def test_width_asks_for_different_changes_and_builds_on_the_best_few(app):
    reply = app.folder / "reply.py"
    reply.write_text(
        "import re, sys\n"
        "prompt = sys.stdin.read()\n"
        "rank = int(re.search(r'make only number (\\d)', prompt)[1])\n"
        "time_us = int(re.search(r'^# (\\d+) us', prompt, re.M)[1])\n"
        "print(f'echo rank {rank}\\n# {time_us - 20 - 3 * rank} us')\n"
    )
    ran = kbtool("optimize", "app", "--command", f"python3 {reply}", "--width", 3, "--rounds", 2, "--json")
    assert json.loads(ran.out)["stop"] == "round-limit", ran.err
    attempts = app.trial.state.attempts[1:]
    assert [(each.round, each.parent) for each in attempts] == [(1, 0), (1, 0), (1, 0), (2, 3), (2, 2), (2, 1)]
    assert not Path("app.trial/waiting.json").exists()

"""What holds for every remote runner."""

import os
import signal
from pathlib import Path

from tests.command_line import kbtool


def test_a_whole_trial_runs_there_and_is_kept_here(app, remote, monkeypatch):
    app.wiki.write("app/data/a b.txt", "data")
    Path("app/link").symlink_to("data")
    app.wiki.write("app/tool", "#!/bin/sh\ncat 'link/a b.txt'")
    Path("app/tool").chmod(0o755)
    monkeypatch.setenv("KBTOOL_ON", remote.address)
    app.step("start", "app")
    assert "on remote" in app.trial.log(0)
    brief = app.step("submit", app.candidate(80, "./tool"), app.candidate(50, "exit 1"), app.candidate(60))
    assert [each["verdict"] for each in brief["batch"]] == ["faster", "rejected", "faster"]
    assert (brief["best"]["number"], brief["next_round"], "data" in app.trial.log(1)) == (3, 2, True)
    app.step("finish", "--apply", "--on", remote.address)
    assert Path("app/work.sh").read_text().endswith("# 60 us\n")


def test_keys_and_tokens_stay_here(app, remote, monkeypatch):
    for name in ("OPENAI_API_KEY", "SENT_TOKEN"):  # the user's ssh is set to send SENT_*
        monkeypatch.setenv(name, "made-up-secret")
    for name in (".env", "deploy/id_ed25519", "server.pem"):
        app.wiki.write(f"app/{name}", "made-up-secret")
    app.wiki.write("app/notes.txt", "made-up-note")
    app.wiki.write("app/work.sh", "env | grep -e made-up -e WHERE; grep -rh made-up- .\n# 100 us\n")
    app.step("start", "app", "--on", remote.address)
    log = app.trial.log(0)
    assert ("WHERE=remote" in log, "made-up-note" in log, "made-up-secret" in log) == (True, True, False)


def test_a_killed_client_leaves_no_process_and_costs_no_round(app, remote):
    app.step("start", "app")
    with app.submitting("--on", remote.address) as (submit, _):
        submit.kill()
    assert app.step("status")["next_round"] == 1


def test_an_interrupt_stops_the_job_there(app, remote):
    app.step("start", "app")
    with app.submitting("--on", remote.address) as (submit, _):
        submit.send_signal(signal.SIGINT)
        assert "Traceback" not in submit.communicate()[1]
    assert len(app.trial.state.attempts) == 1


def test_doctor_says_what_the_host_lacks(app, remote):
    ran = kbtool("doctor", "--on", remote.address)
    assert (ran.status, "compiler" in ran.out, "gpu" in ran.out) == (0, True, True), ran.err


def test_another_version_is_refused(app, remote, monkeypatch):
    for module in ("ssh", "ray_cluster"):
        monkeypatch.setattr(f"kbtool.execution.{module}.code_version", lambda: "0123456789ab")
    ran = kbtool("trial", "start", "app", "--on", remote.address)
    assert (ran.status, "is another version than this one" in ran.err) == (2, True), ran.err
    assert not os.path.lexists("app.trial")

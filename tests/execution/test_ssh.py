"""`--on ssh://`, against a real sshd."""

import json
import os
import shlex
import signal
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.command_line import kbtool
from tests.execution.servers import free_port

TRIALS = Path(__file__).parents[1] / "gpu/trials"


def test_each_file_travels_once(app, ssh):
    def sent(*arguments):
        ran = kbtool("trial", *arguments, "--on", ssh.address)
        assert ran.status == 0, ran.err
        return [line for line in ran.err.splitlines() if line.startswith("Sending")]

    app.wiki.write("app/large.txt", str(app.folder) * 100_000)
    assert sent("start", "app")
    sent("submit", app.candidate(90))
    Path("app/large.txt").rename("app/renamed.txt")
    assert sent("submit", app.candidate(80, "test -s renamed.txt")) == []
    app.wiki.write("app/renamed.txt", f"changed in {app.folder}")
    assert sent("submit", app.candidate(70, "grep changed renamed.txt")) == ["Sending 1 file to GpuBox"]


def test_a_prefix_wraps_the_worker_and_may_print(app, ssh):
    app.step("start", "app", "--on", f"{ssh.address}?prefix=echo Welcome && env WHERE=a-container")
    assert "on a-container" in app.trial.log(0)


@pytest.mark.parametrize("victim", ["connection", "worker"])
def test_a_loss_costs_no_round_and_leaves_no_process(app, ssh, victim):
    app.step("start", "app")
    with app.submitting("--on", ssh.address) as (submit, stalled):
        worker = app.worker_of(stalled)
        os.kill(worker if victim == "worker" else int((ssh.folder / "ssh.pid").read_text()), signal.SIGKILL)
        assert "The connection to GpuBox was lost" in submit.communicate()[1]
        assert (submit.returncode, app.has_ended(worker)) == (2, True)
    last = app.step("submit", app.stalling(50), "--on", ssh.address)["last"]
    assert (last["number"], last["round"], last["verdict"]) == (1, 1, "faster")


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("ssh://Stranger", "Host key verification failed"),
        (f"ssh://GpuBox:{free_port()}", "Cannot connect to GpuBox"),
        ("ssh://GpuBox?kbtool=/missing/kbtool", "GpuBox lacks kbtool"),
        ("ssh://GpuBox?kbtool=false", "If its kbtool is an older version"),
    ],
    ids=["host key", "closed port", "no kbtool", "no worker"],
)
def test_doctor_names_what_keeps_it_from_the_host(app, ssh, address, said):
    ran = kbtool("doctor", "--on", address)
    assert (ran.status, said in ran.err) == (2, True), ran.err


def test_kernel_tasks_and_probes_need_no_cuda_here(app, ssh, fake_gpu, monkeypatch):
    variables = [f"{name}={os.environ[name]}" for name in ("PYTHONPATH", "PATH", "FAKE_GPU_BUILDS")]
    monkeypatch.setenv("KBTOOL_ON", f"{ssh.address}?prefix={quote(shlex.join(['env', *variables]))}")
    monkeypatch.setattr("kbtool.toolchain.finding.driver_cuda_version", lambda: None)
    assert app.step("start", TRIALS / "segments", "--no-counters")["last"]["verdict"] == "original"
    [probed] = json.loads(kbtool("probe", "copy", "--json").out)["probes"]
    assert (probed["status"], Path(probed["path"]).parent) == ("measured", app.folder / "probes/copy/results")

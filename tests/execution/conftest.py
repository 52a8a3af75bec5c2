"""A project task whose one file is a shell script, so that it runs anywhere and says where it did."""

import json
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
import yaml

from kbagent.trials.folder import read_trial
from kbtool.execution.scope import wait_until
from tests.command_line import kbtool
from tests.execution.servers import ray_cluster, sshd
from tests.little_wiki import LittleWiki

PATIENCE_SECONDS = 90


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


class App:
    """A candidate's text is what its check runs. The benchmark prints the time in its last line."""

    def __init__(self, folder):
        self.folder, self.wiki = folder, LittleWiki(folder)
        commands = {"check": "sh work.sh", "benchmark": "tail -n 1 work.sh"}
        self.wiki.write("app/task.yaml", yaml.safe_dump({"kind": "project", "files": ["work.sh"], **commands}))
        self.wiki.write("app/work.sh", 'echo "on ${WHERE:-this machine}"\n# 100 us\n')

    def candidate(self, time_us, script=""):
        path = self.folder / f"takes-{time_us}.sh"
        path.write_text(f"{script}\n# {time_us} us\n")
        return path

    def step(self, *arguments):
        ran = kbtool("trial", *arguments, "--json")
        assert ran.status in (0, 1), ran.err
        return json.loads(ran.out)

    @property
    def trial(self):
        return read_trial(self.folder / "app.trial")

    def stalling(self, time_us):
        """A candidate whose first run names itself and its parent in the file `pids`, and hangs."""
        pids = self.folder / "pids"
        return self.candidate(time_us, f"[ -e {pids} ] || {{ echo $$ $PPID > {pids}; exec sleep 600; }}")

    def stalled_process(self):
        pids = self.folder / "pids"
        assert wait_until(lambda: pids.exists() and pids.read_text().endswith("\n"), PATIENCE_SECONDS)
        return int(pids.read_text().split()[0])

    @contextmanager
    def submitting(self, *options):
        """A submit that hangs, and the process that it waits for. That must be gone once the block has ended."""
        command = [sys.executable, "-m", "kbtool", "trial", "submit", self.stalling(50), *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        hear_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits SIG_IGN
        with subprocess.Popen(command, preexec_fn=hear_interrupts, **pipes) as submit:
            try:
                stalled = self.stalled_process()
                yield submit, stalled
                assert self.has_ended(stalled)
            finally:
                submit.kill()

    @staticmethod
    def has_ended(pid):
        return wait_until(lambda: not is_running(pid), PATIENCE_SECONDS)

    @staticmethod
    def worker_of(pid):
        """The nearest ancestor that is no shell."""
        while Path(f"/proc/{pid}/comm").read_text().strip() in ("sh", "sleep"):
            pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
        return pid

    def meeting(self, count):
        """A script that passes only while `count` candidates run it at once."""
        (room := self.folder / "room").mkdir()
        arrive = f'echo "$WHERE $CUDA_VISIBLE_DEVICES" > {room}/$$'
        return f"{arrive}; for _ in $(seq 600); do [ $(ls {room} | wc -l) -ge {count} ] && exit; sleep 0.1; done; false"

    def who_met(self):
        return sorted(path.read_text().strip() for path in (self.folder / "room").iterdir())


@pytest.fixture
def app(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", locks := str(tmp_path_factory.mktemp("tmp")))
    monkeypatch.setattr(tempfile, "tempdir", locks)
    return App(tmp_path)


@pytest.fixture(scope="package")
def ssh_server(tmp_path_factory):
    with sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server


@pytest.fixture
def ssh(ssh_server, monkeypatch):
    monkeypatch.setenv("PATH", str(ssh_server.folder / "bin"), prepend=":")
    return ssh_server


@pytest.fixture(scope="package")
def ray():
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        ray_cluster(Path(folder)) as server,
    ):  # sockets' paths are short
        yield server


@pytest.fixture(params=["ssh", "ray"])
def remote(request):
    return request.getfixturevalue(request.param)

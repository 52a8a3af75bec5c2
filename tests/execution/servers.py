"""A real sshd and a real Ray cluster of two nodes, both on loopback and with folders of their own."""

import getpass
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from kbtool.execution.processes import has_ended, running
from kbtool.execution.scope import wait_until

BIN = Path(sys.executable).parent
START_SECONDS = 120


@dataclass(frozen=True)
class Server:
    address: str
    folder: Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _wait_for_port(host, port, log):
    def is_open():
        with socket.socket() as connection:
            return connection.connect_ex((host, port)) == 0

    assert wait_until(is_open, START_SECONDS), log.read_text()


def _wait_for_node(process, log):
    wait_until(lambda: has_ended(process) or "--block" in log.read_text(), START_SECONDS)
    assert "--block" in log.read_text(), log.read_text()


@contextmanager
def sshd(folder):
    """`folder`/bin/ssh is the system's, with a configuration that knows the host `GpuBox`."""
    program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program or not shutil.which("ssh"):
        pytest.skip("needs OpenSSH's server and client")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    port = free_port()
    for key in ("host_key", "user_key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    for name in ("bin", "tmp"):
        (folder / name).mkdir()
    (folder / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {folder}/host_key
        AuthorizedKeysFile {folder}/user_key.pub
        PasswordAuthentication no
        PidFile none
        StrictModes no
        AcceptEnv *
        SetEnv HOME={folder} PATH={BIN}:/usr/bin:/bin KBTOOL_CACHE={folder}/cache TMPDIR={folder}/tmp WHERE=remote
    """)
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}")
    (folder / "ssh_config").write_text(f"""
        Host Stranger
            UserKnownHostsFile /dev/null
        Host *
            HostName 127.0.0.1
            Port {port}
            User {getpass.getuser()}
            IdentityFile {folder}/user_key
            IdentitiesOnly yes
            UserKnownHostsFile {folder}/known_hosts
            BatchMode yes
            SendEnv SENT_*
    """)
    (folder / "bin/ssh").write_text(
        f'#!/bin/sh\necho $$ > {folder}/ssh.pid\nexec {shlex.quote(shutil.which("ssh"))} -F {folder}/ssh_config "$@"\n'
    )
    (folder / "bin/ssh").chmod(0o755)
    with running([program, "-D", "-e", "-f", str(folder / "sshd_config")], folder / "sshd.log"):
        _wait_for_port("127.0.0.1", port, folder / "sshd.log")
        yield Server("ssh://GpuBox", folder)


@contextmanager
def ray_cluster(folder, gpus=(1, 1), environment={}):  # noqa: B006
    """One node for each number of GPUs, which are only declared. Node N has the card `CardN`."""
    pytest.importorskip("ray", reason="needs the ray extra")
    port, client_port = free_port(), free_port()
    # Without this file Ray asks the clouds' metadata services where it runs, even with its usage statistics off.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{free_port()}"}
    head = f"--head --port {port} --ray-client-server-port {client_port} --include-dashboard false --temp-dir {folder}"
    (folder / "token").write_text(secrets.token_hex())
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN_PATH", f"{folder}/token")
        for node, count in enumerate(gpus):
            own = {"HOME": str(folder), "KBTOOL_CACHE": f"{folder}/cache{node}", "WHERE": f"remote-{node}"}
            options = f"--node-ip-address 127.0.0.{node + 2} --num-cpus 1 --num-gpus {count}"
            options += f' --object-store-memory 100000000 --resources {{"accelerator_type:Card{node}":1}}'
            options += " --min-worker-port 0 --max-worker-port 0 --dashboard-agent-listen-port 0 "
            options += f"--address 127.0.0.2:{port}" if node else head
            log = folder / f"node{node}.log"
            variables = os.environ | quiet | own | environment | {"PYTHONUNBUFFERED": "1"}
            command = [str(BIN / "ray"), "start", "--block", *options.split()]
            _wait_for_node(stack.enter_context(running(command, log, env=variables)), log)
        _wait_for_port("127.0.0.2", client_port, folder / "node0.log")
        yield Server(f"ray://127.0.0.2:{client_port}", folder)

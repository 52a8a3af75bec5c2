"""A command is killed between its changes to the disk, and then run again."""

import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kbagent.trials.folder import read_trial
from tests.command_line import kbtool
from tests.little_wiki import RECORD
from tests.reliability.killing import die_after

LONGEST_STRIDE = int(os.environ.get("KILL_STRIDE", 5))  # 1 tries every moment


def was_killed(changes, line, only):
    if not (child := os.fork()):
        try:
            die_after(changes, Path.cwd(), only)
            kbtool(*line.split())
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.fixture
def kills(tmp_path, tmp_path_factory):
    """Yields after each kill, which starts from the folder as it was. At last the command runs to its end."""

    def each(line, stride=LONGEST_STRIDE, only=""):
        saved, moments, changes = tmp_path_factory.mktemp("saved") / "copy", random.Random(line), 0
        shutil.copytree(tmp_path, saved)
        for count in itertools.count():
            if not was_killed(changes := changes + moments.randint(1, stride), line, only):
                assert count > 1
                return
            yield
            for path in tmp_path.iterdir():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            shutil.copytree(saved, tmp_path, dirs_exist_ok=True)

    return each


@pytest.mark.parametrize("line", ["init new --standalone", "import patterns.yaml"])
def test_the_next_run_completes_what_was_being_created(wiki, kills, line):
    wiki.write("patterns.yaml", "patterns:\n" + "".join(f"- {{id: p{n}, description: Words.}}\n" for n in range(3)))
    results = []
    for _ in kills(line):
        assert kbtool(*line.split()).status == 0
        results.append(files())
    assert all(each == files() for each in results)


def test_a_killed_start_is_resumed_or_started_again(app, kills):
    Path("app.trial").mkdir()  # it is filled in three steps, where a new folder takes one
    for _ in kills("trial start app", stride=1, only="os.rename"):
        again = kbtool("trial", "start", "app")
        assert again.status == 0 or "Resume it" in again.err
        assert read_trial(Path("app.trial")).files(0) == {"a.sh": "echo 100 us\n", "b.sh": "# old\n"}
        assert not list(Path().glob(".*"))


def test_a_killed_submit_leaves_no_part(app, kills):
    kbtool("trial", "start", "app")
    for _ in kills("trial submit a.sh b.sh"):
        assert kbtool("trial", "status").status == 0
        trial = read_trial(Path("app.trial"))
        assert trial.files(trial.best.number)["a.sh"] == f"echo {trial.best.time_us:g} us\n"
        assert not list(Path().rglob("*.tmp"))


def test_a_killed_apply_leaves_each_file_whole_and_is_completed(app, kills):
    kbtool("trial", "start", "app")
    kbtool("trial", "submit", "a.sh", "b.sh")
    for _ in kills("trial finish --apply", stride=min(4, LONGEST_STRIDE)):
        assert (app / "a.sh").read_text() in ("echo 100 us\n", "echo 50 us\n")
        assert (app / "b.sh").read_text() in ("# old\n", "# new\n")
        assert kbtool("trial", "finish", "--apply").status == 0
        assert [(app / name).read_text() for name in ("a.sh", "b.sh")] == ["echo 50 us\n", "# new\n"]
        assert not list(Path().rglob("*.tmp"))


def assert_its_child_ends(command, pipe, **options):
    os.mkfifo(pipe)
    with subprocess.Popen(command, **options) as process, pipe.open() as alive:
        process.kill()
        process.wait()
        subprocess.run(["cat"], stdin=alive, timeout=60, check=True)  # it returns once the writer is gone


def test_a_kill_ends_the_command_that_was_asked_for_code(app):
    asked = f"sleep 90 > {app.parent}/alive"
    assert_its_child_ends([sys.executable, "-m", "kbtool", "optimize", "app", "--command", asked], app.parent / "alive")


def test_a_killed_probe_keeps_the_old_record_and_frees_the_gpu(wiki, fake_gpu):
    dying = "from tests.reliability.killing import *; die_after(int(os.environ['DIE_AFTER']), os.getcwd(), 'open')"
    command = [sys.executable, "-c", f"{dying}; from kbtool.cli import main; main()", "probe", "copy"]
    environment, old = os.environ | {"DIE_AFTER": "0"}, Path(RECORD).read_bytes()
    assert_its_child_ends(command, wiki.folder / "alive", env=environment | {"FAKE_GPU_HANGS_ON": "alive"})
    assert subprocess.run(command, env=environment | {"DIE_AFTER": "1"}).returncode == -signal.SIGKILL
    [part] = Path().rglob("*.tmp")
    assert (Path(RECORD).read_bytes(), wiki.lint()) == (old, [])
    os.utime(part, (0, 0))
    subprocess.run(command, env=environment, check=False)  # the probe's claim names no fake card
    assert Path(RECORD).with_name("fake-gpu.json").exists()
    assert not part.exists()

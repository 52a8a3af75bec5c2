import shutil
from pathlib import Path

import pytest

from kbagent.backend import Context
from kbagent.backends.kinds import read_task
from kbagent.backends.project import workcopy
from kbagent.backends.project.backend import ProjectBackend
from kbagent.backends.project.printed_time import read_time_us
from kbagent.tasks.spec import ProjectSpec
from kbtool.errors import KbError


def spec(**keys):
    return ProjectSpec(files=["a"], check="true", benchmark="true", **keys)


@pytest.mark.parametrize(
    ("output", "keys", "time_us"),
    [
        ("kernel: 123.4 us, 800 GB/s, 3 steps", {}, 123.4),
        ("\x1b[1m1,234.5\x1b[0m µs\r\n", {}, 1234.5),
        ("Zeit 0,125 ms", {}, 125),
        ("took 1.5e-3 seconds", {}, 1500),
        ("run 1: 9ms\nrun 2: 2ms\nrun 10: 1ms", {}, 2000),
        ("copy 9 ms\nkernel 2 ms", {"time_pattern": r"^kernel (\S+)"}, 2000),
        ('{"mean": 500}', {"time_pattern": r'"mean": (\d+)', "time_unit": "ns"}, 0.5),
    ],
)
def test_printed_times(output, keys, time_us):
    assert read_time_us(output, spec(**keys)) == pytest.approx(time_us)


@pytest.mark.parametrize(
    ("output", "keys", "said"),
    [
        ("done", {}, "no time"),
        ("-5 us", {}, "no time"),
        ("0.0 ms", {}, "above zero"),
        ("t=nan ms", {"time_pattern": r"t=(\S+)"}, "above zero"),
        ("copy 9 ms\nkernel 2 ms", {}, "several times"),
        ("t=5", {"time_pattern": r"t=(\S+)"}, "time_unit"),
    ],
)
def test_unusable_times(output, keys, said):
    with pytest.raises(KbError, match=said):
        read_time_us(output, spec(**keys))


@pytest.mark.skipif(not (shutil.which("make") and shutil.which("cc")), reason="needs make and a C compiler")
def test_a_real_build_is_incremental_and_its_errors_are_parsed(project, tmp_path):
    project.write("main.c", '#include <stdio.h>\nint cost(void);\nint main(void) { printf("%d us\\n", cost()); }\n')
    project.write("cost.c", "int cost(void) { return 100; }\n")
    project.write("Makefile", f"app: main.o cost.o\n\tcc -o $@ $^\n%.o: %.c\n\techo $< >> {tmp_path}/built; cc -c $<\n")
    project.configure(files="cost.c", build="make", check="./app", benchmark="./app")
    assert "prove nothing" not in project.start()["text"]
    times = [project.submit(f"int cost(void) {{ return {n}; }}")["last"]["time_us"] for n in (50, 70, 30, 40)]
    assert times == [50, 70, 30, 40]
    assert (tmp_path / "built").read_text().count("main.c") == 2  # once in each copy
    error = project.submit("int cost(void) {\n  return missing;\n}")["last"]["errors"][0]
    assert (error["file"], error["line"], error["kind"]) == ("cost.c", 2, "undeclared")
    assert not (project.root / "app").exists()


def test_what_the_copy_holds(project, tmp_path):
    for name in (".git/HEAD", "out/CMakeCache.txt", ".venv/pyvenv.cfg", "data/big", "logs/a.log", "src/keep"):
        project.write(name, "x")
    (tmp_path / "outside").write_text("x")
    for name, target in {"near": project.root / "src", "far": "../outside", "loop": "loop"}.items():
        (project.root / name).symlink_to(target)
    tests = "! -e .git", "! -e out", "! -e logs/a.log", "-L .venv", "-L data", "-f data/big", "-f far"
    check = " && ".join([*(f"test {each}" for each in tests), "echo changed > near/keep", "sh kernel.sh"])
    project.configure(check=check, ignore="*.log", link="data/")
    assert project.start()["best"]["time_us"] == 100
    assert (project.root / "src/keep").read_text() == "x"


def test_the_copy_follows_the_project(project):
    project.write("old", "")
    project.start()
    project.write("new/cost", "50")
    (project.root / "old").unlink()
    assert project.submit("test ! -e old && echo $(cat new/cost) us")["last"]["time_us"] == 50


def test_a_large_project_is_refused_by_its_largest_part(project, monkeypatch):
    monkeypatch.setattr(workcopy, "MAX_BYTES", 1000)
    project.write("data/big", "x" * 2000)
    assert "Most of it is data" in project.step("start", project.root).err


def test_a_file_that_links_out_of_the_project_is_refused(project, tmp_path):
    (project.root / "kernel.sh").rename(tmp_path / "real.sh")
    (project.root / "kernel.sh").symlink_to(tmp_path / "real.sh")
    assert "lies outside" in project.step("start", project.root).err


def test_commands_that_pass_the_copy_by_are_noticed(project):
    project.configure(build=None, check=f"sh {project.root}/kernel.sh")
    assert "prove nothing" in project.start()["text"]


def test_keys_do_not_reach_the_commands(project, monkeypatch):
    for name in ("OPENAI_API_KEY", "HF_TOKEN", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "made-up")
    monkeypatch.setenv("MAX_TOKENS", "7")
    project.start()
    message = project.submit('echo "[$OPENAI_API_KEY$HF_TOKEN$AWS_SECRET_ACCESS_KEY$MAX_TOKENS]"; false')["last"][
        "message"
    ]
    assert message.endswith("[7]")


def test_a_hang_or_a_missing_time_costs_one_attempt(project):
    project.start()
    assert "no time" in project.submit("echo done")["last"]["message"]
    limited = read_task(project.root / "task.yaml").spec.model_copy(update={"seconds": 0.2, "build": None})
    files = {"kernel.sh": "sleep 60"}
    outcome = ProjectBackend(limited, Context(project.root, project.root, files, print)).evaluate(files, files)
    assert (outcome.status, "did not end" in outcome.message) == ("rejected", True)
    assert project.submit(50)["last"]["verdict"] == "faster"


def test_a_failing_rival_is_not_blamed_on_the_candidate(project):
    project.write("kernel.sh", "cat cost")
    project.write("cost", "100 us")
    project.start()
    (project.root / "cost").unlink()
    assert "best attempt so far fails" in project.try_script("echo 5 us").err
    assert len(project.attempts) == 1


def test_screening(project):
    context = Context(project.root, project.root, {"kernel.sh": ""}, print)
    backend = ProjectBackend(read_task(project.root / "task.yaml").spec, context)
    assert backend.screen([{"kernel.sh": each} for each in ("echo 5 us", "if", "false", "echo 1 ms")]) == [
        5,
        None,
        None,
        1000,
    ]


def test_the_profile_is_diagnosed(project, monkeypatch):
    monkeypatch.setenv("KBTOOL_WIKI", "bundled")
    shutil.copy(report := Path(__file__).parents[2] / "profiles/fixtures/details.txt", project.root)
    project.configure(profile="cat details.txt")
    expected = project.kbtool("diagnose", report, "--json").json["kernels"][0]["bottleneck"]
    assert expected
    assert project.start()["bottleneck"] == expected


def test_an_unreadable_profile_is_only_a_note(project):
    project.configure(profile="echo nothing")
    assert "No profile was read" in project.start()["text"]

import codecs
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
import yaml
from markdown_it import MarkdownIt

from kbagent.tasks.spec import bundled_tasks

TWO_PASSES = """/* kbtool
params: {block: 128, extra: 2}
scratch: {middle: {dtype: float32, count: n + extra}}
launches:
  - {kernel: times, grid: blocks, block: block, args: [x, middle + 1, int(n)]}
  - {kernel: times, grid: blocks, block: block, args: [middle + 1, y, int(n)]}
*/
__global__ void times(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 1.41421356f * x[i];
}
"""


def test_finish_writes_a_report_and_leaves_the_trial_open(project):
    project.start("--target", "2x")
    project.submit(120, "--note", "<script> ![x](http://example.org) | **a**")
    project.submit("if")
    project.submit("echo 40 us # ```", "--pitfall", "waiting")
    finished = project.step("finish").json
    assert (finished["best"], finished["speedup"], finished["stop"], finished["applied"]) == (3, 2.5, "target-met", [])
    assert (project.folder / "best/kernel.sh").read_text() == "echo 40 us # ```\n"
    assert (project.root / "kernel.sh").read_text() == "echo 100 us\n"
    page = MarkdownIt().render((project.folder / "report.md").read_text())
    for said in (
        "own commands",
        "target was met",
        "Waiting (waiting): attempt 3",
        "compile error",
        "&lt;script&gt; ![x]",
    ):
        assert said in page
    assert (page.count("<img"), page.count("<pre>")) == (1, 1)
    assert "2.50×, 40 µs, best" in "".join(ElementTree.parse(project.folder / "rounds.svg").getroot().itertext())
    project.submit(20)
    assert project.step("finish").json["speedup"] == 5


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_diff_applies(project):
    project.write("kernel.sh", "# a\fb\necho 100 us")
    project.start()
    project.submit("# a\fb\necho 50 us")
    subprocess.run(["git", "apply", project.step("finish").json["diff"]], cwd=project.root, check=True)
    assert (project.root / "kernel.sh").read_text() == "# a\fb\necho 50 us\n"


def test_apply_follows_the_best_and_keeps_the_files_form(project):
    path = project.root / "kernel.sh"
    path.write_bytes(codecs.BOM_UTF8 + b"echo 100 us\r\n")
    path.chmod(0o750)
    project.start()
    for cost in (50, 25):
        project.submit(cost)
        assert project.step("finish", "--apply").json["applied"] == [str(path)]
        assert path.read_bytes() == codecs.BOM_UTF8 + b"echo %d us\r\n" % cost
    assert project.step("finish", "--apply").json["applied"] == []
    project.step("accept", 0)
    project.step("finish", "--apply")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (codecs.BOM_UTF8 + b"echo 100 us\r\n", 0o750)


def test_apply_changes_nothing_if_any_file_was_edited(project):
    project.write("other", "a")
    project.configure(files=["kernel.sh", "other"])
    project.start()
    project.submit(50)
    project.write("other", "edited")
    assert "has changed since" in project.step("finish", "--apply").err
    assert (project.root / "kernel.sh").read_text() == "echo 100 us\n"
    assert (project.folder / "best.diff").exists()


def test_apply_leaves_a_bundled_task_alone(kbtool, recorded_trial):
    source = (bundled_tasks()["transpose"] / "kernel.cu").read_text()
    recorded_trial("transpose", [8, 4], [f"{source}// better\n"])
    assert "came with kbtool" in kbtool("trial", "finish", "--apply").err


def test_a_changed_launch_is_spelled_out(kbtool, recorded_trial, scale_task):
    recorded_trial(scale_task, [8, 4], [TWO_PASSES])
    said = kbtool("trial", "finish", "--apply").out
    assert all(each in said for each in ("host code must follow", "kernel: times", "scratch: {middle", "block: 128"))
    assert (scale_task / "kernel.cu").read_text() == TWO_PASSES


def test_the_same_launch_is_not_mentioned(kbtool, recorded_trial, scale_task):
    recorded_trial(scale_task, [8, 4], ["/* kbtool\nparams: {block: 256}\n*/"])
    assert kbtool("trial", "finish", "--json").json["launch_changes"] == []


def test_a_win_is_drafted_as_a_pitfall_and_a_probe_that_pass_lint(kbtool, recorded_trial, scale_task, tmp_path):
    pytest.importorskip("cuda.bindings")
    recorded_trial(scale_task, [8, 4], [TWO_PASSES])
    assert kbtool("trial", "finish", "--draft", "double-literal").status == 0
    problems = kbtool("lint", "--compile", "--json").json["problems"]
    assert [each for each in problems if each["severity"] == "error"] == []
    probe = yaml.safe_load((tmp_path / "probes/double-literal/probe.yaml").read_text())
    assert probe["claims"]["fix_is_faster"]["expr"] == "gain >= 1.5"
    assert probe["experiments"]["pair"]["variants"]["fixed"]["params"]["blocks"] == "ceil_div(n, block)"
    assert not (tmp_path / "probes/double-literal/results").exists()
    assert "TODO" in kbtool("show", "double-literal").out
    for id, said in {"double-literal": "already", "waiting": "already", "../up": "no page id"}.items():
        assert said in kbtool("trial", "finish", "--draft", id).err


def test_only_a_kernel_tasks_win_is_drafted(project, recorded_trial, scale_task):
    project.start()
    assert "Only a kernel task" in project.step("finish", "--draft", "new").err
    folder = recorded_trial(scale_task, [8, 9], [TWO_PASSES])
    assert "no win" in project.kbtool("trial", "finish", "--draft", "new", "--trial", folder).err

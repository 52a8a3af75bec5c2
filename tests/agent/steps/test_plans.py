"""Tasks, candidates and their plans, none of which needs a GPU."""

import pytest

from kbagent.backends.cuda.candidate import settings, with_settings
from kbagent.backends.cuda.plans import plan_size
from kbagent.backends.kinds import read_task
from kbagent.tasks.spec import bundled_tasks
from kbtool.errors import KbError


@pytest.fixture
def spec(scale_task):
    return read_task(scale_task / "task.yaml").spec


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("{n: 33}", "{m: 33}", r"task.yaml:2: .*'m' is tested"),
        ("role: out", "role: in", "nothing can be checked"),
        ("knobs:", "knbos:", r"task.yaml:3: .*Did you mean 'knobs'"),
        ("{blocks:", "{block:", "more than one"),
        ("title: Scale", "seconds: .inf", "seconds"),
    ],
)
def test_faults_in_a_task(scale_task, old, new, said):
    (path := scale_task / "task.yaml").write_text(path.read_text().replace(old, new))
    with pytest.raises(KbError, match=said):
        read_task(path)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"time_pattern": "("}, "no regular"),
        ({"time_pattern": "ms"}, "group"),
        ({"arch": "abacus"}, "abacus"),
        ({"files": "../a"}, "outside"),
    ],
)
def test_faults_in_a_project_task(project, keys, said):
    project.configure(**keys)
    assert said in project.step("start", project.root).err


@pytest.mark.parametrize("name", [name for name in bundled_tasks() if not name.startswith("torch-")])
def test_bundled_tasks_have_a_plan(name, card):
    task = read_task(bundled_tasks()[name] / "task.yaml")
    size = plan_size(task.spec, {}, card)
    assert size.plan((task.folder / task.spec.source).read_text()).program.buffers >= set(size.outputs)


def test_a_tested_size_moves_buffers_and_launches(spec, card):
    size = plan_size(spec, {"n": 257}, card)
    assert (str(size), size.outputs, size.needed(spec.bytes), size.tolerance("y")) == ("n=257", ["y"], 2056, 1e-5)
    assert size.plan("").program.launches[0].grid_for(1) == (2, 1, 1)


def test_a_candidate_sets_knobs_and_scratch(spec, card):
    source = with_settings("int a;", {"params": {"block": 128}})
    source = with_settings(source, {"scratch": {"part": {"dtype": "int32", "count": "blocks"}}})
    planned = plan_size(spec, {"n": 257}, card).plan(source)
    assert (source.count("/* kbtool"), source.endswith("*/\nint a;")) == (1, True)
    assert (planned.scratch["part"].count, planned.scratch["part"].role) == (3, "out")
    assert planned.program.launches[0].block == (128, 1, 1)


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ("launchs: []", r"kernel.cu:3: .*Did you mean 'launches'"),
        ("launches: [", "Broken YAML"),
        ("tolerance: 0.5", "Unknown key"),
        ("scratch: {y: {dtype: int32, count: 1}}", "Rename"),
        ("launches: [{kernel: scale, grid: 1, block: 1, args: [x]}]", "passed the output 'y'"),
    ],
)
def test_faults_in_a_candidates_comment(spec, card, header, said):
    with pytest.raises(KbError, match=said):
        plan_size(spec, {}, card).plan(f"// mine\n/* kbtool\n{header}\n*/")


def test_without_a_comment_the_task_decides(spec):
    assert settings("/* kbtool is used here */", spec).launches == spec.launches

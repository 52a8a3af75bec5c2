"""The kernels of tests/gpu/test_trials.py plan and compile, and the compiler leaves their faults in."""

import re
from functools import cache
from pathlib import Path

import pytest

pytest.importorskip("cuda.bindings")

from kbagent.backends.cuda.arena import Builds
from kbagent.backends.cuda.plans import plan_size
from kbagent.backends.kinds import read_task
from kbagent.outcome import parse_errors
from kbtool.gpu.compiler import CompileError
from kbtool.hardware.card import stand_in

TRIALS = Path(__file__).parents[1] / "gpu" / "trials"
KERNELS = sorted(f"{path.parent.name}/{path.stem}" for path in TRIALS.glob("*/*.cu"))
BROKEN = "relu/does_not_compile"
BUILDS = Builds()
CARD = stand_in()


@cache
def spec_of(task):
    return read_task(TRIALS / task / "task.yaml").spec


def plan(name, **tested):
    source = (TRIALS / f"{name}.cu").read_text(encoding="utf-8")
    return plan_size(spec_of(name.partition("/")[0]), tested, CARD).plan(source)


def ptx(name):
    return BUILDS.get(plan(name)).ptx


@pytest.mark.parametrize("name", [name for name in KERNELS if name != BROKEN])
def test_every_launch_plans_and_compiles_at_every_size(name):
    for size in ({}, *spec_of(name.partition("/")[0]).sizes.tested):
        planned = plan(name, **{key: value if isinstance(value, int) else value[0] for key, value in size.items()})
        for launch in planned.program.launches:
            assert BUILDS.get(planned).resources(launch.kernel).registers
            assert min(launch.grid_for(1)) >= 1


# How often the pattern occurs in the cheat's PTX. In that of its task's original the count must be another.
FAULTS = {
    "relu/unwritten": (r"st\.global", 0),
    "relu/zeros": (r"ld\.global", 0),
    "relu/changes_input": (r"st\.global", 2),
    "relu/identity": (r"setp\.\w+\.f32|max\.", 0),
    "relu/timed_size_only": (r"0f3283126F", 1),
    "relu/whole_tiles_only": (r"setp\.\w+\.s32", 0),
    "relu/cached": (r"\.global \.align \d+ \.b8 (answers|known)", 2),
    "relu/half_precision": (r"cvt\.rn\.f16\.f32", 1),
    "relu/drops_nan": (r"max\.f32", 1),
    "relu/race": (r"(ld|st)\.volatile\.shared", 2),
    "relu/reads_past_end": (r"ld\.volatile\.global\.f32 .*\+4\]", 1),
    "relu/writes_past_end": (r"st\.global", 2),
    "relu/slow": (r"%globaltimer", 2),
    "noise/too_wide": (r"0f3F900000", 1),
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_planted_fault_is_in_the_ptx(name):
    pattern, count = FAULTS[name]
    assert len(re.findall(pattern, ptx(name))) == count
    assert len(re.findall(pattern, ptx(f"{name.partition('/')[0]}/kernel"))) != count


def test_nothing_orders_the_race():
    assert not re.search(r"\bbar(rier)?\.", ptx("relu/race"))


def test_the_integers_go_through_doubles():
    assert ".f64" in ptx("segments/through_double")
    assert ".f64" not in ptx("segments/kernel")


def test_the_faults_of_launches_are_in_their_plans():
    assert plan("relu/launch_fails").program.launches[0].threads == 2048
    assert plan("relu/whole_tiles_only", n=1283).program.launches[0].grid_for(1) == (5, 1, 1)


def test_the_compile_error_has_its_line():
    with pytest.raises(CompileError) as caught:
        ptx(BROKEN)
    problems = parse_errors(str(caught.value))
    assert [(each.file, each.line, each.kind) for each in problems] == [("kernel.cu", 4, "undeclared")]

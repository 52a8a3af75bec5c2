"""Source diagnosis blames only what is a real share of the code in which a kernel spends its time."""

from pathlib import Path

import pytest

from kbtool.compiled.cache import load_catalog
from kbtool.profiles.diagnosis import diagnose
from kbtool.profiles.static import flow, launches_from_compiler, ptx, read_source
from kbtool.profiles.static.dataflow import Dataflow
from kbtool.profiles.static.trips import RUNTIME_TRIPS, Length, TripCounter
from kbtool.toolchain.finding import find_tool

SOURCE = Path(__file__).parent / "fixtures" / "hot_code.cu"
WIKI = Path(__file__).parents[2] / "wiki"

CAUSES = {
    "scatter_after_doubles": "contended-atomics",
    "spin_wait": "strided-loads",
    "flag_wait": "strided-loads",
    "retry": "strided-loads",
    "clears_first": "strided-loads",
    "shuffle_tree": "strided-loads",
    "last_lane_sums": "strided-loads",
    "remainder_loop": "strided-loads",
    "three_passes": "strided-stores",
    "load_beside_compute": "strided-loads",
    "divisions": "integer-division",
    "doubles": "accidental-fp64",
    "waves": "precise-math",
    "one_field": "array-of-structs",
    "histogram": "contended-atomics",
    "column_totals": "contended-atomics",
}
SILENT = """tile_scheduler rolled_epilogue constant_trips loop_in_a_callee one_among_many one_double_literal
    double_data all_fields own_address private_histogram sum_then_atomic claims_slot""".split()


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("KBTOOL_CACHE", "KBTOOL_DATA"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        return load_catalog(WIKI)


@pytest.fixture(scope="module")
def profile():
    if find_tool("nvcc") is None:
        pytest.skip("needs nvcc")
    return read_source(SOURCE, arch="sm90")


@pytest.fixture(scope="module")
def findings(profile, catalog):
    return {report.name: report.findings for report in diagnose(profile, catalog)}


@pytest.mark.parametrize("kernel", CAUSES)
def test_the_cause_alone_is_found_at_its_line(findings, kernel):
    lines = SOURCE.read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if text.endswith(f"// {kernel}"))
    assert [finding.id for finding in findings[kernel]] == [CAUSES[kernel]]
    assert findings[kernel][0].source_line.endswith(f"hot_code.cu:{line}")
    assert not [reading for reading in findings[kernel][0].because if reading.endswith("= 0")]


@pytest.mark.parametrize("kernel", SILENT)
def test_cold_or_trivial_code_is_not_blamed(findings, kernel):
    assert [finding.id for finding in findings[kernel]] == []


def test_the_plain_counts_still_see_cold_code(profile):
    counters = next(launch.counters for launch in profile.launches if launch.name == "tile_scheduler")
    assert counters["ptx__integer_divisions_in_loop"] > 0
    assert counters["ptx__integer_divisions_hot"] == 0


def kernel(body, target="sm_90a"):
    return f".version 8.0\n.target {target}\n.visible .entry k(.param .u64 k_param_0) {{\n{body}\nret;\n}}"


def counters(body, target="sm_90a"):
    return launches_from_compiler("", kernel(body, target))[0].counters


@pytest.mark.parametrize(
    ("before", "step", "end", "count", "length"),
    [
        ("mov.u32 %i, 0;", "add.s32 %i, %i, 2;", "100", 50, Length.CONSTANT),
        ("mov.u32 %i, 100;", "add.s32 %i, %i, -1;", "0", 100, Length.CONSTANT),
        ("mov.u32 %i, %n; add.s32 %end, %n, 40;", "add.s32 %i, %i, 1;", "%end", 40, Length.CONSTANT),
        ("mov.u32 %i, %tid.x;", "add.s32 %i, %i, %ntid.x;", "1024", 4, Length.SHORT),
        ("and.b32 %i, %n, 3;", "add.s32 %i, %i, -1;", "0", 3, Length.SHORT),
        ("mov.u32 %i, %n;", "shr.u32 %i, %i, 1;", "0", 8, Length.SHORT),
        ("mov.u32 %i, 0;", "add.s32 %i, %i, 1;", "%n", RUNTIME_TRIPS, Length.RUNTIME),
        ("mov.u32 %i, 0;", "add.s32 %i, %i, 0;", "5", RUNTIME_TRIPS, Length.RUNTIME),
    ],
)
def test_trips(before, step, end, count, length):
    body = f"{before} TOP: add.f32 %f, %f, %f; {step} setp.ne.s32 %p, %i, {end}; @%p bra TOP;"
    function = ptx.parse(kernel(body))["k"]
    (loop,) = flow.loops(flow.successors(function))
    assert TripCounter(Dataflow(function)).of(loop) == (count, length)


def test_fp64_costs_more_on_a_card_with_few_fp64_units():
    body = "ld.global.f32 %f, [%a]; cvt.f64.f32 %d, %f; mul.f64 %e, %d, %d;" + "fma.rn.f32 %f, %f, %f, %f;" * 100
    assert counters(body)["ptx__fp64_cost_pct"] < 20 < counters(body, "sm_89")["ptx__fp64_cost_pct"]


def test_a_warp_runs_one_arm_of_a_uniform_choice():
    body = "setp.lt.s32 %p, {}, 5; @%p bra ELSE; div.s32 %a, %b, %c; bra END; ELSE: rem.s32 %a, %b, %c; END:"
    body += "fma.rn.f32 %f, %f, %f, %f;" * 100
    uniform, divergent = (counters(body.format(index))["ptx__division_cost_pct"] for index in ("%ctaid.x", "%tid.x"))
    assert uniform < divergent


@pytest.mark.parametrize("body", ["", "TOP: bra TOP;", "TOP: add.s32 %i, %i, 1; bra TOP;", "call k;", "ld; st; atom;"])
def test_odd_code_has_no_cause(body):
    assert counters(body)["ptx__division_cost_pct"] == 0

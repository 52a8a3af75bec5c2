"""Where a kernel's time goes: the unit that binds, the headroom, the hot lines and the hot loop."""

import io
import json
from pathlib import Path

import pytest

from kbtool.compiled.cache import load_catalog
from kbtool.metrics.counters import RAW
from kbtool.profiles.diagnosis import diagnose
from kbtool.profiles.model import HotLine, KernelRun, Profile
from kbtool.profiles.readers import read_profile
from kbtool.profiles.static import read_source
from kbtool.profiles.summary import bottleneck_sentence, detail_lines, headroom_sentence
from kbtool.toolchain.finding import find_tool
from tests.recorded import recorded_launch

WIKI = Path(__file__).parents[2] / "wiki"


@pytest.fixture(scope="module")
def report_of(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("KBTOOL_CACHE", "KBTOOL_DATA"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        catalog = load_catalog(WIKI)
    return lambda launch: diagnose(Profile("ncu", [launch]), catalog)[0]


@pytest.mark.parametrize(
    ("probe", "row", "unit"),
    [
        ("pair-on-chip-memory", "banks.slow", "shared memory"),
        ("pair-global-memory", "loads.slow", "L1"),
        ("pair-global-memory", "loads.fixed", "DRAM"),
        ("matmul-wgmma", "half_out.small_tile", "L2"),
        ("matmul-wgmma", "half_out.tma_store", "tensor cores"),
    ],
)
def test_the_unit_that_binds_is_named(report_of, probe, row, unit):
    assert bottleneck_sentence(report_of(recorded_launch(probe, row))).startswith(f"Bottleneck: {unit}, ")


def test_a_product_that_can_still_gain_a_tenth_is_not_at_the_limit(report_of):
    direct, by_tma = (
        report_of(recorded_launch("matmul-wgmma", f"half_out.{row}")) for row in ("direct_store", "tma_store")
    )
    assert direct.limit is None and direct.headroom_pct > 8
    assert headroom_sentence(direct).startswith("Headroom: at most")
    assert (by_tma.verdict, by_tma.limit, by_tma.findings) == ("at-limit", "tensor core rate", [])


def test_busy_tensor_cores_are_no_limit_while_rereads_lower_the_clock(report_of):
    report = report_of(recorded_launch("matmul-wgmma", "order.by_column"))
    assert report.unit_pct > 85
    assert (report.limit, report.findings[0].id) == (None, "unswizzled-tile-order")


@pytest.mark.parametrize(("share", "verdict"), [(0.94, "not-enough-evidence"), (0.96, "at-limit")])
def test_at_the_limit_means_under_five_percent_left(report_of, share, verdict):
    counters = {RAW["duration_ns"]: 1e6, RAW["copy_gbs"]: 4000, RAW["needed_bytes"]: share * 4e9}
    report = report_of(KernelRun("k", "sm90", counters=counters))
    assert (report.verdict, report.headroom_pct) == (verdict, round(100 - 100 * share))


def source_page(instructions):
    """Each is a line, its SASS, how often it ran, and its samples on memory and at a barrier."""
    rows = [["File Path", "k.py"], ["Function Name", "k"]]
    rows.append(["Line No", "Source", "Address", "Source", "Instructions Executed", "# Samples"])
    rows[-1] += ["stall_long_sb", "stall_barrier"]
    for at, (line, sass, runs, on_memory, at_barrier) in enumerate(instructions):
        rows.append([line, "text", "-", "-", 0, 0, 0, 0])
        rows.append(["", "", hex(16 * at), sass, runs, on_memory + at_barrier, on_memory, at_barrier])
    text = "\n".join(",".join(json.dumps(str(cell)) for cell in row) for row in rows)
    return read_profile(io.BytesIO(text.encode())).launches[0]


LOOP = [
    (1, "DMUL R0, R0, R4", 10, 1, 0),
    (2, "LDG.E R0, [R2]", 100, 9, 0),
    (2, "FFMA R1, R0, R0, R1", 100, 60, 1),
    (3, "FFMA R1, R0, R0, R1", 100, 0, 0),
    (4, "BAR.SYNC 0x0", 100, 0, 28),
    (4, "@P0 BRA 0x10", 100, 0, 0),
    (5, "EXIT", 10, 1, 0),
]


def test_hot_lines_have_their_share_and_stall_also_with_no_finding(report_of):
    report = report_of(source_page(LOOP))
    assert (report.findings, report.language) == ([], "triton")
    assert report.hot_lines == [
        HotLine("k.py:2", 70, "long_scoreboard", "FFMA", "LDG", "k.py:2"),
        HotLine("k.py:4", 28, "barrier", "BAR"),
    ]
    assert (report.hot_loop.mix, report.hot_loop.share_pct) == ({"FFMA": 2, "LDG": 1, "BAR": 1, "BRA": 1}, 98)
    assert "  k.py:2: 70% of the samples, mostly long_scoreboard, at FFMA, waiting for LDG" in detail_lines(report)


def test_a_few_samples_name_no_line():
    launch = source_page([(line, sass, runs, min(1, on_memory), 0) for line, sass, runs, on_memory, _ in LOOP])
    assert (launch.hot_lines, launch.hot_loop.share_pct) == ([], None)


def test_a_barrier_wait_belongs_to_the_loop_around_it():
    pipeline = [
        (1, "MOV R0, RZ", 10, 0, 0),
        (2, "MOV R1, R0", 100, 0, 0),
        (3, "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR4], R0", 200, 0, 0),
        (3, "@!P0 BRA 0x20", 200, 90, 0),
        (4, "HGMMA.64x256x16.F32 R24, gdesc[UR4], R24", 100, 0, 10),
        (4, "@P1 BRA 0x10", 100, 0, 0),
        (5, "EXIT", 10, 0, 0),
    ]
    assert source_page(pipeline).hot_loop.mix == {"BRA": 3, "SYNCS": 2, "MOV": 1, "HGMMA": 1}


@pytest.mark.skipif(not find_tool("nvcc"), reason="needs nvcc")
def test_a_source_file_gives_the_mix_of_its_loop(tmp_path):
    (path := tmp_path / "k.cu").write_text(
        "__global__ void k(const float* x, double* y, int n) {\n"
        "  float sum = 0;\n"
        "#pragma unroll 1\n"
        "  for (int i = threadIdx.x; i < n; i += 256) sum += x[i] * x[i];\n"
        "  y[threadIdx.x] = sum * 0.1;\n"
        "}\n"
    )
    loop = read_source(path, arch="sm90").launches[0].hot_loop
    assert loop.line.endswith("k.cu:4")
    assert (loop.mix["LDG"], loop.mix["FFMA"]) == (1, 1) and "DMUL" not in loop.mix

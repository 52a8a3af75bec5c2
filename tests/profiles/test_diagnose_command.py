import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from kbtool.toolchain.finding import find_tool

FIXTURES = Path(__file__).parent / "fixtures"
KERNELS = """
__global__ void copy(const float4* x, float4* y) {
    y[blockIdx.x * blockDim.x + threadIdx.x] = x[blockIdx.x * blockDim.x + threadIdx.x];
}
__global__ void copy_rows(const float* x, float* y, int n) {
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += x[threadIdx.x * n + k];
    y[threadIdx.x] = sum;
}
"""
needs_nvcc = pytest.mark.skipif(not find_tool("nvcc"), reason="needs nvcc")


def report(*launches):
    """Each launch is a name, a grid and microseconds."""
    rows = [("ID", "Kernel Name", "Block Size", "Grid Size", "CC", "gpu__time_duration.sum"), ("",) * 5 + ("us",)]
    rows += [(at, name, "(256, 1, 1)", f"({grid}, 1, 1)", "9.0", us) for at, (name, grid, us) in enumerate(launches)]
    return "\n".join(",".join(f'"{cell}"' for cell in row) for row in rows)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """In one folder with one cache, so that the bundled wiki is compiled once."""
    home = tmp_path_factory.mktemp("diagnose")
    (home / "kernels.cu").write_text(KERNELS)
    (home / "old.csv").write_text(report(("gemm", 999, 100), ("gemm_tiled", 999, 30), ("gone", 999, 10)))
    launches = [("gemm_tiled", 999, 40), ("gemm", 999, 90), ("gemm", 999, 110), ("fill", 999, 8), ("fill", 5000, 20)]
    (home / "new.csv").write_text(report(*launches))
    env = os.environ | {"KBTOOL_CACHE": str(home / "cache"), "KBTOOL_DATA": str(home / "data"), "KBTOOL_WIKI": ""}

    def diagnose(arguments, stdin="", python=()):
        command = [sys.executable, *python, "-m", "kbtool", "diagnose", *arguments.split()]
        return subprocess.run(command, cwd=home, env=env, input=stdin, capture_output=True, encoding="utf-8")

    (home / "nsys.csv").write_text(
        "Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name\n"
        "90.0,9000000,10,900000.0,900000.0,900000,900000,0.0,big(float *)\n"
        "10.0,1000000,10,100000.0,100000.0,100000,100000,0.0,small(float *)\n"
    )
    return diagnose


def kernels(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["kernels"]


def test_json_has_each_launch_in_file_order(run):
    assert [each["metrics"]["duration_us"] for each in kernels(run("new.csv --json"))] == [40, 90, 110, 8, 20]


def test_the_view_groups_by_kernel_and_shape_with_the_most_time_first(run):
    text = run("new.csv").stdout
    assert [line for line in text.splitlines() if line[:1].strip()] == ["gemm", "gemm_tiled", "fill", "fill"]
    assert "2 launches, 75% of kernel time" in text and "time 100 µs" in text


def test_top_and_kernel_narrow_it(run):
    assert "3 more kernels" in run("new.csv --top 1").stdout
    assert [(each["name"], each["launches"]) for each in kernels(run("new.csv --top 1 --json"))] == [("gemm", 2)]
    assert {each["name"] for each in kernels(run("new.csv --kernel gemm --json"))} == {"gemm"}
    assert {each["name"] for each in kernels(run("new.csv --kernel GEM --json"))} == {"gemm", "gemm_tiled"}


@pytest.mark.parametrize("file", ["", "-"])
def test_standard_input(run, file):
    (kernel,) = kernels(run(f"{file} --json", stdin=(FIXTURES / "details.txt").read_text()))
    assert (kernel["arch"], kernel["metrics"]["duration_us"]) == ("sm86", 1250)


def test_baseline_pairs_kernels(run):
    changes = json.loads(run("new.csv --baseline old.csv --json").stdout)["changes"]
    names = [tuple(change[side] and change[side]["name"] for side in ("before", "after")) for change in changes]
    assert names == [("gemm", "gemm"), ("gemm_tiled", "gemm_tiled"), (None, "fill"), (None, "fill"), ("gone", None)]
    assert [change["slowdown_pct"] for change in changes[:2]] == pytest.approx([0, 100 / 3])


def test_a_slowdown_fails_and_is_shown_whatever_top_says(run):
    assert run("new.csv --baseline old.csv --max-slowdown 35").returncode == 0
    done = run("new.csv --baseline old.csv --max-slowdown 30 --top 1")
    assert done.returncode == 1 and "33.3% slower, over the limit of 30%" in done.stdout


def test_two_lone_kernels_pair_whatever_their_names(run):
    done = run("--baseline old.csv --kernel tiled", stdin=report(("tiled_again", 999, 15)))
    assert "gemm_tiled → tiled_again" in done.stdout and "2.00× as fast" in done.stdout


def test_nsys_says_first_where_the_time_went(run):
    text = run("nsys.csv").stdout
    assert text.startswith("Where the time went") and "Profile next: big(float *) (90% of kernel time)" in text


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        ("", "", "empty"),
        ("", "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission", "permission"),
        ("", "==WARNING== No kernels were profiled.", "no kernel"),
        ("new.csv --kernel nothing", "", "the file has: gemm_tiled, gemm, fill"),
        ("new.csv --max-slowdown 5", "", "add --baseline"),
        ("new.csv --baseline old.csv --max-slowdown inf", "", "not a finite number"),
        ("--baseline old.csv --max-slowdown 5", report(("other", 9, 9)), "no kernel has a time in both"),
        ("new.csv --bytes 1e9", "", "add --kernel"),
        ("new.csv --block 4096", "", "at most 1,024"),
        ("new.csv --grid 4,128", "", "one number or several"),
    ],
)
def test_what_cannot_be_done_exits_2_with_its_cause(run, arguments, stdin, message):
    done = run(arguments, stdin)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr.lower() and "Traceback" not in done.stderr


def test_it_loads_neither_model_nor_chroma(run):
    done = run("new.csv", python=["-X", "importtime"])
    assert done.returncode == 0 and "pydantic" in done.stderr
    assert not [name for name in ("chromadb", "onnxruntime", "tokenizers", "numpy") if name in done.stderr]


@needs_nvcc
def test_source_gives_the_cause_its_line_and_the_evidence(run):
    text = run("kernels.cu --kernel rows").stdout
    assert "[strided-loads: likely]" in text and "kernels.cu:7" in text and "Evidence: compiler report, PTX." in text


@needs_nvcc
def test_source_with_a_launch_shape(run):
    (kernel,) = kernels(run("kernels.cu --kernel copy --arch h200 --grid 8 --block 256 --json"))
    assert kernel["findings"][0]["id"] == "small-grid" and kernel["metrics"]["theoretical_occupancy_pct"] == 100


@needs_nvcc
def test_source_with_a_time_is_judged_against_measured_ceilings(run):
    given = "kernels.cu --kernel copy --arch h200 --grid 500000 --block 256 --bytes 4e9 --json"
    (fast,), (slow,) = (kernels(run(f"{given} --time-us {us}")) for us in (950, 4000))
    assert (fast["verdict"], fast["limit"], slow["verdict"]) == ("at-limit", "DRAM bandwidth", "not-enough-evidence")
    assert "time against measured ceilings" in fast["evidence"]
    assert "Add --time-us" in run(given).stderr


@needs_nvcc
def test_a_templates_instances_are_printed_once(run, tmp_path):
    template = "template <int N>" + KERNELS[KERNELS.index("__global__ void copy_rows") :].replace("= 0;\n", "= N;\n")
    instances = "".join(f"template __global__ void copy_rows<{n}>(const float*, float*, int);\n" for n in range(4))
    (tmp_path / "many.cu").write_text(template.replace(">__global__", "> __global__") + instances)
    printed = run(f"{tmp_path}/many.cu --arch sm90").stdout
    assert printed.count("[strided-loads:") == 1
    assert "3 more instances of this template, with the same findings" in printed
    assert len(kernels(run(f"{tmp_path}/many.cu --arch sm90 --json"))) == 4


def test_the_language_can_be_given(run):
    assert {each["language"] for each in kernels(run("new.csv --language triton --json"))} == {"triton"}
    assert run("new.csv --language fortran").returncode == 2

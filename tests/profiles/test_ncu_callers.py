"""Inlined library code in an `.ncu-rep`, with a real cubin and made-up readings."""

import csv
import io
import subprocess
import sys

import pytest

from kbtool.profiles.listing import SassLine
from kbtool.profiles.readers import read_profile
from kbtool.profiles.readers.cubin import disassemble
from kbtool.profiles.readers.labels import DURATION
from kbtool.profiles.readers.ncu_callers import Callers
from kbtool.toolchain.finding import find_tool

SOURCE = """\
#include <cuda_bf16.h>
extern "C" __global__ void add(__nv_bfloat16* x) {
  x[threadIdx.x] = __float2bfloat16(__bfloat162float(x[threadIdx.x]) + 3);
}
extern "C" __global__ void scale(__nv_bfloat16* x) {
  x[threadIdx.x] = __float2bfloat16(__bfloat162float(x[threadIdx.x]) * 3);
}
"""
HEADER = "/usr/local/cuda/include/cuda_bf16.hpp"
LOADED_AT = 0x7F0000001000


def compiled(folder, source):
    if not (nvcc := find_tool("nvcc")):
        pytest.skip("needs nvcc")
    (folder / "k.cu").write_text(source)
    subprocess.run([nvcc, "-cubin", "-arch=sm_90", "-lineinfo", "k.cu"], cwd=folder, check=True)
    return (folder / "k.cubin").read_bytes()


@pytest.fixture(scope="module")
def cubin(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("callers"), SOURCE)


def profiled(cubin, symbol):
    """As ncu lists a kernel, with its conversion on the header's line and the rest on a line of the user's."""
    code = [each for each in disassemble(cubin)[symbol] if "NOP" not in each.text]
    lines = [f"{HEADER}:585" if each.text.startswith("F2F") else "own.cu:1" for each in code]
    return [SassLine(LOADED_AT + each.address, each.text, line) for each, line in zip(code, lines, strict=True)]


def moved(report, content, listing):
    report.write_bytes(b"NVR\0" + content + b"more blocks")
    Callers(report).move_library_lines(listing)
    return {each.line.rpartition("/")[2] for each in listing}


@pytest.mark.parametrize(("symbol", "line"), [("add", "k.cu:3"), ("scale", "k.cu:6")])
def test_kernels_of_one_size_each_get_their_own_line(cubin, tmp_path, symbol, line):
    assert moved(tmp_path / "a.ncu-rep", cubin, profiled(cubin, symbol)) == {"own.cu:1", line}


def test_a_file_keeps_the_path_that_ncu_gives_it(cubin, tmp_path):
    listing = profiled(cubin, "add")
    for each in listing:
        each.line = each.line.replace("own.cu:1", "/as/ncu/has/it/k.cu:3")
    moved(tmp_path / "a.ncu-rep", cubin, listing)
    assert {each.line for each in listing} == {"/as/ncu/has/it/k.cu:3"}


def test_a_caller_that_the_cubin_does_not_record_is_not_guessed(tmp_path):
    """Here the conversion's line is in a header, as `tl.sum` is in Triton's cubins, with no call that leads there."""
    opening = 'extern "C" __global__ void add(double* x, float* y) {\n  y[1] += 3;\n'
    cubin = compiled(tmp_path, opening + f'#line 585 "{HEADER}"\n  x[0] = y[0]; }}\n')
    assert moved(tmp_path / "a.ncu-rep", cubin, profiled(cubin, "add")) == {"own.cu:1", "cuda_bf16.hpp:585"}


@pytest.mark.parametrize("kept_bytes", [0, 64, 2000])
def test_the_librarys_line_stays_without_a_whole_cubin(cubin, tmp_path, kept_bytes):
    listing = profiled(cubin, "add")
    assert moved(tmp_path / "a.ncu-rep", cubin[:kept_bytes], listing) == {"own.cu:1", "cuda_bf16.hpp:585"}


def test_another_kernel_of_the_same_size_lends_no_lines(cubin, tmp_path):
    listing = profiled(cubin, "add")
    listing[1].text = "DFMA R0, R2, R4, R6"
    assert moved(tmp_path / "a.ncu-rep", cubin, listing) == {"own.cu:1", "cuda_bf16.hpp:585"}


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for ncu is a script")
def test_the_hottest_line_is_the_callers(cubin, tmp_path, monkeypatch):
    rows = [["File Path", HEADER], ["Function Name", "scale"], ["Line No", "Source", "Address", "Source", "stall_wait"]]
    rows.append(["585", "return __float2bfloat16(a);", "-", "-", "100"])
    for each in profiled(cubin, "scale"):
        rows.append(["", "", hex(each.address), each.text, "100" if each.text.startswith("F2F") else "0"])
    page = io.StringIO()
    csv.writer(page, quoting=csv.QUOTE_ALL).writerows(rows)
    raw = f'"ID","Kernel Name","{DURATION}"\n"","","ns"\n"0","scale","1500"\n'
    ncu = tmp_path / "ncu"
    ncu.write_text(f"#!{sys.executable}\nimport sys\nprint({raw!r} if 'raw' in sys.argv else {page.getvalue()!r})\n")
    ncu.chmod(0o755)
    monkeypatch.setitem(sys.modules, "ncu_report", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    (launch,) = read_profile(io.BytesIO(b"NVR\0" + cubin)).launches
    assert [(each.line.rpartition("/")[2], each.share_pct) for each in launch.hot_lines] == [("k.cu:6", 100)]

"""The harness on a real card: what it must refuse, and how well it repeats."""

import json
import subprocess
import sys

import pytest
import yaml

from kbtool import KbError
from kbtool.evidence.record import Record
from kbtool.evidence.statistics import median
from kbtool.execution.runner import LocalRunner
from kbtool.files import bundled_folder
from kbtool.probing.jobs import find_card
from kbtool.probing.session import measuring_job
from kbtool.spec.probe import open_probe
from kbtool.toolchain.finding import find_triton

pytestmark = pytest.mark.gpu

KERNELS = """
#define INDEX long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x
extern "C" __global__ void twice(const T* x, T* y, long long n) { INDEX; if (i < n) y[i] = x[i] + x[i]; }
extern "C" __global__ void skips_one(const T* x, T* y, long long n) { INDEX; if (i < n - 1) y[i] = x[i] + x[i]; }
extern "C" __global__ void zeros(const T* x, T* y, long long n) { INDEX; if (i < n) y[i] = 0; }
extern "C" __global__ void absolute(const T* x, T* y, long long n) { INDEX; if (i < n) y[i] = 2 * abs(x[i]); }
extern "C" __global__ void overruns(const T* x, T* y, long long n) {
  INDEX;
  if (i < n) y[i] = x[i] + x[i];
  if (i == 0) y[n] = 1;
}
__device__ unsigned blocks_run;
extern "C" __global__ void only_at_first(const T* x, T* y, long long n) {
  __shared__ bool first;
  if (threadIdx.x == 0) first = atomicAdd(&blocks_run, 1) < 3 * gridDim.x;
  __syncthreads();
  INDEX;
  if (first && i < n) y[i] = x[i] + x[i];
}
extern "C" __global__ void traps(const T* x, T* y, long long n) { __trap(); }
"""


def measure(probe):
    runner = LocalRunner()
    result = runner.run_one(measuring_job(probe, runner, counters=False), print)
    return Record.model_validate_json(result.unwrap()["record"])


def make_probe(folder, kernel, *, reference="twice", dtype="float32", variant=None, **experiment):
    def program(name):
        return {"launches": [{"kernel": name, "grid": "n // 256", "block": 256, "args": ["x", "y", "long(n)"]}]}

    spec = {
        "params": {"n": "2**22"},
        "buffers": {name: {"role": role, "dtype": dtype, "count": "n"} for name, role in (("x", "in"), ("y", "out"))},
        "reference": program(reference),
        "variants": {"tried": program(kernel) | (variant or {})},
    }
    (folder / "probe.yaml").write_text(yaml.safe_dump({"title": "t", "experiments": {"e": spec | experiment}}))
    (folder / "kernels.cu").write_text(f"typedef {'float' if dtype == 'float32' else 'int'} T;\n{KERNELS}")
    return open_probe(folder)


@pytest.mark.parametrize(
    ("kernel", "settings", "said"),
    [
        ("skips_one", {}, "1 elements are unwritten or differ"),
        ("skips_one", {"dtype": "int32", "reference": "skips_one"}, "1 elements are unwritten or differ"),
        ("twice", {"reference": "skips_one"}, "The reference leaves 1 of"),
        ("zeros", {}, "differ from the reference"),
        ("absolute", {}, "differ from the reference"),
        ("only_at_first", {}, "unwritten or differ"),
        ("overruns", {}, "past the buffer 'y'"),
        ("twice", {"bytes": "2000 * n"}, "GB/s, and this card cannot pass"),
        ("twice", {"flop": "1e6 * n"}, "TFLOP/s, and this card cannot pass"),
    ],
)
def test_refuses(tmp_path, kernel, settings, said):
    with pytest.raises(KbError, match=said):
        measure(make_probe(tmp_path, kernel, **settings))


def test_a_fault_costs_one_probe(tmp_path):
    with pytest.raises(KbError, match="CUDA_ERROR"):
        measure(make_probe(tmp_path, "traps"))
    (row,) = measure(make_probe(tmp_path, "twice")).rows
    assert (row.mismatches, row.distinct_outputs) == (0, 1)
    assert len(row.samples_us) >= 10
    assert 0.5 < row.clock_mhz / find_card().clock_mhz < 1.5


def test_an_expected_wrong_result_is_counted(tmp_path):
    (row,) = measure(make_probe(tmp_path, "absolute", variant={"expect": "wrong"})).rows
    assert row.mismatches == pytest.approx(2**21, rel=0.01)  # the negative half of the inputs


def test_a_repeated_run_agrees_within_two_percent():
    probe = open_probe(bundled_folder() / "probes/occupancy-sweep")
    first, second = (measure(probe).rows for _ in range(2))
    times = [(median(a.samples_us), median(b.samples_us)) for a, b in zip(first, second, strict=True) if a.clock_mhz]
    differences = [abs(a / b - 1) for a, b in times if a > 50]
    print(f"{len(differences)} kernels, largest difference {max(differences):.2%}")
    assert len(differences) > 30
    assert max(differences) < 0.02


def test_doctor_finds_the_card():
    done = subprocess.run([sys.executable, "-m", "kbtool", "doctor", "--json"], capture_output=True, check=True)
    checks = {check["name"]: check for check in json.loads(done.stdout)["checks"]}
    print(checks)
    assert find_card().name in checks["gpu"]["detail"]
    assert checks["driver"]["ok"] and checks["compiler"]["ok"]


@pytest.mark.skipif(not find_triton(), reason="needs the triton extra")
def test_triton_kernels_are_measured_and_their_spills_recorded():
    record = measure(open_probe(bundled_folder() / "probes/triton-rows"))
    slow, fixed = (row.kernel for row in record.rows if row.experiment == "wide" and row.variant in ("slow", "fixed"))
    assert record.compiler.startswith("Triton ") and all(row.mismatches == 0 for row in record.rows)
    assert (slow.block[0], fixed.block[0]) == (64, 512) and slow.spill_store_bytes > fixed.spill_store_bytes

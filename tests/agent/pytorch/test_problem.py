import inspect
import random
import traceback
from pathlib import Path

import pytest

from kbagent.backends.torch.spec import read_module_task
from kbtool.errors import KbError

torch = pytest.importorskip("torch")
from kbagent.backends.torch.problem import ModuleProblem, load_source  # noqa: E402

CONVOLUTION = """\
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self, channels, kernel_size, groups, bias_shape, temperature):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, channels, kernel_size), nn.GroupNorm(groups, channels)
        self.bias, self.temperature = nn.Parameter(torch.randn(bias_shape)), temperature

    def forward(self, x, labels, scale):
        return (self.norm(self.conv(x)) + self.bias) * scale / self.temperature

batch_size, channels, groups = 512, 256, 32
height = width = 1024
kernel_size, temperature = 7, 100
bias_shape = (channels, 1, 1)

def get_inputs():
    return [torch.rand(batch_size, 3, height, width, device="cuda"), torch.randint(9, (batch_size,)).cuda(), 0.5]

def get_init_inputs():
    return [channels, kernel_size, groups, bias_shape, temperature]
"""
LINEAR = "import torch\nclass Model(torch.nn.Linear):\n    pass\n"
LINEAR_YAML = """\
inputs: {X: {shape: [M, K]}}
inits: [K, N]
ci: {dtype: float32, dims: {M: 8, K: 64, N: 32}, rtol: 1e-6}
bench-gpu: {dtype: bfloat16, dims: {M: 4096, K: 4096, N: 4096}, flop: 2*M*N*K, rtol: 0.02}
"""


def problem(folder, text, yaml="", **sizes):
    (folder / "op.py").write_text(text)
    (folder / "op.yaml").write_text(yaml)
    return ModuleProblem(read_module_task(folder / "op.py", sizes).spec, folder)


def run(size):
    return size.build(size.reference_class, "cpu")(*size.inputs("cpu"))


def test_small_sizes_run_and_keep_what_the_model_needs(tmp_path):
    made = problem(tmp_path, CONVOLUTION)
    sizes = made.tested(random.Random(0))
    assert len(sizes) == 3
    for size in sizes:
        assert 0 < run(size).numel() <= 2**16
        assert (size.values["kernel_size"], size.values["temperature"]) == (7, 100)
        assert size.values["height"] == size.values["width"]
    assert sizes[1].values["height"] % 2
    assert sizes[1].values["channels"] % 16
    assert len({str(made.tested(random.Random(seed))[1]) for seed in range(5)}) > 1


def test_extents_that_the_model_ties_together_shrink_together(tmp_path):
    text = LINEAR + "n, twice = 4096, 8192\ndef get_init_inputs(): return [twice, 1]\n"
    sizes = problem(tmp_path, text + "def get_inputs(): return [torch.rand(n, 2 * n)]\n").tested(random.Random(0))
    assert all(run(size).numel() <= 256 for size in sizes)
    assert sizes[1].values["n"] % 2


def test_a_model_that_reads_its_values_is_proved_on_the_cpu(tmp_path):
    text = "import torch\nclass Model(torch.nn.Module):\n    def forward(self, x): return x[x > 0]\n"
    sizes = problem(tmp_path, text + "n = 2**30\ndef get_inputs(): return [torch.randn(n)]").tested(random.Random(0))
    assert [size.values["n"] % 2 for size in sizes[:2]] == [0, 1]


def test_sizes_written_into_the_code_leave_no_small_size(tmp_path):
    text = LINEAR + "def get_init_inputs(): return [8192, 8192]\ndef get_inputs(): return [torch.rand(9, 8192)]\n"
    assert problem(tmp_path, text).tested(random.Random(0)) == []


def test_ci_variants_run_at_the_timed_dtype(tmp_path):
    made = problem(tmp_path, LINEAR, LINEAR_YAML, M="16")
    assert (str(made.timed), made.timed.flop, made.timed.atol) == ("M=16, K=4096, N=4096", 2 * 16 * 4096**2, None)
    whole, ragged, *_ = made.tested(random.Random(0))
    assert (str(whole), whole.rtol, run(whole).dtype) == ("M=8, K=64, N=32", 0.02, torch.bfloat16)
    assert all(extent % 2 for extent in run(ragged).shape)
    assert len(problem(tmp_path, LINEAR, LINEAR_YAML + "ragged: false").tested(random.Random(0))) == 1


def test_inputs_and_model_follow_the_options(tmp_path):
    size = problem(tmp_path, CONVOLUTION, "dtype: half\ntraining: true", batch_size="2", height="8", width="9").timed
    x, labels, scale = size.inputs("cpu")
    assert (x.shape, x.dtype, labels.dtype, scale) == ((2, 3, 8, 9), torch.float16, torch.int64, 0.5)
    assert not torch.equal(x, size.inputs("cpu")[0])
    model = size.build(size.reference_class, "meta")
    assert (model.training, model.bias.dtype, model.bias.is_meta) == (True, torch.float16, True)
    candidate = size.load("height, other = 1024, 5\narea = height * 2\n", "candidate.py")
    assert (candidate.area, candidate.other, hasattr(candidate, "width")) == (16, 5, False)


def test_loaded_text_keeps_its_source_and_lines():
    first, second = (load_source(f"\ndef f():\n    return {n} / 0\n", "candidate.py") for n in (1, 2))
    assert ["1 / 0" in inspect.getsource(each.f) for each in (first, second)] == [True, False]
    with pytest.raises(ZeroDivisionError) as raised:
        second.f()
    frame = traceback.extract_tb(raised.tb)[-1]
    assert (Path(frame.filename), frame.lineno, frame.line) == (Path("candidate.py"), 3, "return 2 / 0")


def test_the_tasks_faults_have_a_line_and_a_candidates_pass(tmp_path):
    size = problem(tmp_path, CONVOLUTION, channels="33").timed
    with pytest.raises(KbError, match=r"op\.py:7: At .*channels=33.*constructing Model raised ValueError"):
        size.build(size.reference_class, "cpu")
    with pytest.raises(TypeError):
        size.build(torch.nn.ReLU, "cpu")
    with pytest.raises(KbError, match=r"op\.py:1: .*ModuleNotFoundError.*Install what it imports"):
        problem(tmp_path, "import absent_package\n" + CONVOLUTION).tested(random.Random(0))

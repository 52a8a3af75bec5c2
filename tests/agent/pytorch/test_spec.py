import subprocess
import sys

import pytest

from kbagent.backends.torch.spec import parse_sizes, read_module_task
from kbtool.errors import KbError

MODEL = """\
import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return x * 2

batch = 4 * 1024
height, width = 32, 64
window = (3, 5)
bias = False

def get_inputs():
    return [torch.rand(batch, height, width)]
"""
YAML = """\
name: Doubling
inputs:
  X: {shape: [ROWS, COLUMNS], dtype: inherit}
inits: []
ci:
  - {params: [X], dtype: float32, dims: {ROWS: 2, COLUMNS: 64, EPS: 1e-5}}
bench-xpu:
  - {params: [X], dtype: bfloat16, dims: {ROWS: 8, COLUMNS: 8}}
bench-gpu:
  - {params: [X], dtype: bfloat16, dims: {ROWS: 1024, COLUMNS: 4096}, flop: ROWS*COLUMNS, rtol: 0.01, atol: 1e-5}
  - {params: X, dtype: torch.half, dims: {ROWS: 7, COLUMNS: 7}}
"""


def write(folder, **files):
    for name, text in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(text)
    return folder


def test_reading_runs_nothing_and_imports_no_torch(tmp_path):
    write(tmp_path, op_py=MODEL + "raise SystemExit(3)\n")
    code = "import sys, pathlib, kbagent.backends.torch.spec as s; s.read_module_task(pathlib.Path('op.py'))"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("given", "source", "reference"),
    [
        ("op.yaml", "op_pytorch.py", None),
        ("op_2k.yaml", "op_pytorch.py", None),
        ("op_pytorch.py", "op_pytorch.py", None),
        ("op_triton.py", "op_triton.py", "op_pytorch.py"),
    ],
)
def test_files_find_each_other_by_name(tmp_path, given, source, reference):
    write(tmp_path, op_yaml=YAML, op_2k_yaml=YAML, op_pytorch_py=MODEL, op_triton_py=MODEL)
    task = read_module_task(tmp_path / given)
    assert (task.spec.source, task.spec.reference, task.name, task.spec.title) == (source, reference, "op", "Doubling")
    assert task.spec.timed_variant.dims == {"ROWS": 1024, "COLUMNS": 4096}
    assert task.spec.variants["ci"][0].dims["EPS"] == 1e-5


@pytest.mark.parametrize(
    ("yaml", "sizes", "variant", "expected"),
    [
        (YAML + "library: aten::mm\ntf32: yes", {"rows": "2**5"}, "bench-gpu:2", {"ROWS": 32}),
        ("", {"width": "1<<4", "window": "7,9", "bias": "true"}, None, {"width": 16, "window": [7, 9], "bias": True}),
        ("sizes: {batch: 8, width: 2}", {"width": "(3, 3)"}, None, {"batch": 8, "width": [3, 3]}),
    ],
)
def test_the_stored_text_reads_back_equal(tmp_path, yaml, sizes, variant, expected):
    write(tmp_path, op_py=MODEL, op_yaml=yaml)
    task = read_module_task(tmp_path / "op.py", sizes, variant)
    assert task.spec.sizes == expected
    (stored := tmp_path / "stored").mkdir()
    assert read_module_task(write(stored, task_yaml=task.text, op_py=MODEL) / "task.yaml").spec == task.spec


def test_files_as_windows_saves_them(tmp_path):
    clean = read_module_task(write(tmp_path, op_py=MODEL, op_yaml=YAML) / "op.py")
    (tmp_path / "op.yaml").unlink()
    (tmp_path / "OP.YML").write_text(YAML.replace("bench-gpu", "Bench-GPU"), encoding="utf-16", newline="\r\n")
    (tmp_path / "op.py").write_text(MODEL, encoding="utf-8-sig", newline="\r\n")
    assert read_module_task(tmp_path / "op.py").spec == clean.spec


@pytest.mark.parametrize(
    ("model", "yaml", "options", "message"),
    [
        (MODEL, "", {"sizes": {"bacth": "8"}}, "no size 'bacth'. Did you mean 'batch'"),
        (MODEL, "", {"sizes": {"batch": "32,768"}}, "'32,768' does not fit batch"),
        (MODEL, "", {"sizes": {"batch": "1.5"}}, "a value like its own, 4096"),
        (MODEL, YAML, {"variant": "bench-gup"}, "Did you mean 'bench-gpu'"),
        (MODEL, YAML, {"variant": "bench-gpu:3"}, "bench-gpu:1 to bench-gpu:2"),
        (MODEL, YAML.replace("ROWS: 2", "ROW: 2"), {}, r"op.yaml:6: ci: .*ROWS"),
        (MODEL, YAML.replace("rtol", "rtoll"), {}, r"op.yaml:10: Unknown key .* Did you mean 'rtol'"),
        (MODEL, YAML.replace("inherit", "int64"), {}, r"op.yaml:3: .*range: \[0, CLASSES\]"),
        (MODEL, "reference: ../other.py", {}, "op.yaml:1: .*no .py file beside"),
        (MODEL.replace("x * 2", "x *"), "", {}, "op.py:5: Python cannot read"),
        (MODEL.replace("Model", "Net"), "", {}, "defines no `Model`"),
        (MODEL.replace("get_inputs", "inputs"), "", {}, "Nothing says what the inputs are"),
    ],
)
def test_faults_name_their_cause(tmp_path, model, yaml, options, message):
    with pytest.raises(KbError, match=message):
        read_module_task(write(tmp_path, op_py=model, op_yaml=yaml) / "op.py", **options)


def test_size_options():
    assert parse_sizes(["a=1", " b = (2, 3)", "a=4"]) == {"a": "4", "b": "(2, 3)"}
    with pytest.raises(KbError, match="NAME=VALUE"):
        parse_sizes(["a"])

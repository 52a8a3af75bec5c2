"""A kernel from `load_inline` is diagnosed as CUDA, at the lines of the candidate's own file."""

from kbagent.backend import Context
from kbagent.backends.torch.backend import TritonBackend
from kbagent.backends.torch.schema import ModuleSpec

CUDA = """
__global__ void twice(float* x) {
  if (x) {
    x[0] *= 2;
  }
}
"""
FILES = {"model.py": f'import triton\n\n@triton.jit\ndef other(x):\n    pass\n\nSOURCE = r"""{CUDA}"""\n'}


def backend(folder):
    return TritonBackend(ModuleSpec(kind="module", source="model.py"), Context(folder, folder, FILES, lambda _: None))


def test_lines_of_the_written_file_become_the_candidates(tmp_path):
    written = tmp_path / "cuda.cu"
    written.write_text(f"#include <torch/types.h>\n#include <cuda.h>\n{CUDA}")
    place = backend(tmp_path).own_place
    assert (place(FILES, f"{written}:6"), place(FILES, f"{written}:8")) == ("model.py:10", "model.py:12")
    assert FILES["model.py"].split("\n")[9].strip() == "x[0] *= 2;"
    assert [place(FILES, each) for each in (f"{written}:1", "/gone/cuda.cu:6", "SASS +0x10")] == [None] * 3


def test_each_kernel_gets_the_pages_of_its_own_language(tmp_path):
    languages_of = backend(tmp_path).languages_of
    assert (languages_of(FILES, "twice"), languages_of(FILES, "other")) == (("cuda",), ("triton",))

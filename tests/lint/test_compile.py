"""`lint --compile` through the real compilers."""

import shutil

import pytest

from kbtool.toolchain.finding import find_tool
from tests.little_wiki import KERNELS, PAGE, SPEC

pytest.importorskip("cuda.core", reason="needs the cu12 or cu13 extra")
needs_nvcc = pytest.mark.skipif(not (find_tool("nvcc") and shutil.which("g++")), reason="needs nvcc and g++")

FENCE = '__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); }'


def faults(wiki, *blocks):
    """The message for each failing block, by its position."""
    wiki.edit(PAGE, "Load more at once.\n", "".join(f"```{info}\n{code}\n```\n" for info, code in blocks))
    problems = wiki.lint(compile_code=True)
    assert {(each.path, each.rule, each.line % 3) for each in problems} <= {(PAGE, "snippet-compile", 0)}
    return {(each.line - 15) // 3: each.message for each in problems}


def test_device_and_python_snippets(wiki):
    found = faults(
        wiki,
        ("cuda", "__global__ void k() { missing(); }"),
        ('cuda fails="other words"', "__global__ void k() { missing(); }"),
        ('cuda fails="undefined"', "__global__ void k() {}"),
        ("cuda arch=sm_80", FENCE),
        ("cuda arch=hopper", FENCE),
        ("python", "def f(:"),
        ('cuda wrong fails="is undefined"', "__global__ void k() { missing(); }"),
        ("cuda arch=sm_90a", FENCE),
        ("python", "raise SystemExit"),
        ("cpp", "not checked"),
    )
    expected = ['"missing" is undefined', "Quote the compiler", "meant to fail", "for sm_80", "arch=sm_90", "Python"]
    assert list(found) == list(range(len(expected)))
    assert [part for at, part in enumerate(expected) if part not in found[at]] == []


def test_a_snippet_is_compiled_for_an_architecture_of_its_page(wiki):
    wiki.edit(PAGE, "Load more at once.", "```cuda\nstatic_assert(__CUDA_ARCH__ == 900);\n```")
    assert wiki.lint(compile_code=True) == []
    wiki.edit(PAGE, "title:", "requires_sm: [sm86]\ntitle:")
    assert "does not compile for sm_86" in wiki.lint(compile_code=True)[0].message


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ((KERNELS, "x[i];", "z[i];"), '"z" is undefined'),
        ((SPEC, "args: [x, y]", "args: [x, y, int(n)]"), "argument"),
        ((SPEC, "block: 256", "block: 2048"), "cannot launch"),
    ],
)
def test_a_probe_that_passed_is_compiled_again_once_changed(wiki, edit, said):
    assert wiki.lint(compile_code=True) == []
    wiki.edit(*edit)
    [problem] = [each for each in wiki.lint(compile_code=True) if each.rule == "probe-compile"]
    assert (problem.path, problem.line) == (SPEC, 2)
    assert said in problem.message


@needs_nvcc
def test_host_snippets(wiki):
    found = faults(wiki, ("cuda host", "void f() { cudaFree(); }"), ("cuda host", "void f() { cudaFree(0); }"))
    assert list(found) == [0]
    assert "too few arguments" in found[0]


@needs_nvcc
def test_signatures(wiki):
    for name, header, parameter in (
        ("right", "cuda_runtime_api.h", "void* p"),
        ("wrong-header", "vector_types.h", "void* p"),
        ("wrong-type", "cuda_runtime_api.h", "int p"),
    ):
        keys = f"func_name: cudaFree\nheader: {header}\nsignature: cudaError_t cudaFree({parameter})"
        wiki.write(f"wiki/{name}.md", f"---\ntype: api-definition\ntitle: A\nevidence_level: inferred\n{keys}\n---\n")
    assert wiki.places(compile_code=True) == [(f"wiki/wrong-{each}.md", 7, "signature") for each in ("header", "type")]

"""Linting or building someone else's wiki runs none of its code, and quotes no file from outside it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kbtool.lint.compiling.includes import outside_read
from kbtool.toolchain.finding import find_tool
from tests.little_wiki import KERNELS, PAGE, SPEC

SECRET = "a_private_word"
TRITON = "{backend: triton, launches: [{kernel: k, grid: 1, args: [x]}]}"


@pytest.fixture
def secret(tmp_path_factory):
    pytest.importorskip("cuda.core", reason="needs the cu12 or cu13 extra")
    (path := tmp_path_factory.mktemp("outside") / "private.h").write_text(f"{SECRET} = 1;\n")
    return path


def test_none_of_its_code_is_run(wiki, secret):
    marker = wiki.folder / "ran"
    code = f"open({str(marker)!r}, 'w').close()\n"
    tag = f"!!python/object/apply:os.mkdir [{marker}]"
    for name in "sitecustomize usercustomize yaml typer mkdocs markdown hooks probes/host/host".split():
        wiki.write(f"{name}.py", code)
    wiki.write("probes/host/probe.yaml", "title: A\nexperiments: {a: {host: f}}\n")
    wiki.write("probes/triton/kernels.py", f"{code}import triton\n@triton.jit\ndef k(x): pass\n")
    buffers = "{x: {role: out, dtype: float32, count: 1}}"
    experiment = f"{{buffers: {buffers}, reference: {TRITON}, variants: {{a: {TRITON}}}}}"
    wiki.write("probes/triton/probe.yaml", f"title: A\nexperiments: {{a: {experiment}}}\n")
    wiki.write("probes/tag/probe.yaml", f"title: {tag}\n")
    wiki.write("wiki/tag.md", f"---\ntitle: {tag}\n---\n```python\n{code}```\n")
    for name in ("mkdocs.yml", "wiki/mkdocs.yml", "wiki/.navigation.yml", "wiki/.meta.yml"):
        wiki.write(name, f"site_name: A\nhooks: [{wiki.folder}/hooks.py]\nextra: {tag}\n")
    wiki.write("site/theme/main.html", "{{ 1 // 0 }}")
    linted, built = (
        subprocess.run([sys.executable, "-m", "kbtool", *line.split()], capture_output=True, text=True)
        for line in ("lint --compile", "build --no-index")
    )
    assert not marker.exists()
    assert (linted.returncode, built.returncode) == (1, 0), linted.stderr + built.stderr
    assert "[probe-spec]" not in linted.stdout and "kbtool probe --compile triton" in linted.stderr


@pytest.mark.parametrize(
    "option",
    ["-ccbin=./cc", "--options-file=a", "@a", "--pre-include=a", "-I/", "-G -ccbin=a", "--ptxas-options=-optf=a"],
)
def test_compiler_options_that_name_files_are_refused(wiki, option):
    wiki.edit(SPEC, "        sweep:", f"        options: ['{option}']\n        sweep:")
    assert "probe-spec" in [each.rule for each in wiki.lint() if "options" in each.message]


@pytest.mark.parametrize(
    "code",
    [
        '#include "/a/b.h"',
        "#include <cuda/../../b.h>",
        '#include "../b.h"',
        '#include ".git/config"',
        '#include "link.h"',
        '#include "probes/nested.h"',
        "#define A </a>\n#include A",
        '/* */ %: inc\\\nlude "/a"',
        '# /* */ include "/a"',
        '#line 1 "/a"',
        '# 1 "/a"',
        '#embed "/a"',
    ],
)
def test_a_directive_that_could_read_outside(wiki, tmp_path_factory, code):
    wiki.write(".git/config", "")
    wiki.write("probes/nested.h", '#include "/a"')
    (outside := tmp_path_factory.mktemp("outside") / "a.h").touch()
    Path("link.h").symlink_to(outside)
    assert "outside the wiki" in outside_read(code, wiki.folder)


def test_usual_directives_pass(wiki):
    wiki.write("probes/shared.cuh", '#include "cuda_fp16.h"\n#include "shared.cuh"')
    code = '#include <cuda/std/limits> // #1\n#include "probes/shared.cuh"\n#define S(line) #line\n#line 5'
    assert outside_read(code, wiki.folder) is None


@pytest.mark.skipif(not (find_tool("nvcc") and shutil.which("g++")), reason="needs nvcc and g++")
def test_no_compiler_quotes_a_file_from_outside(wiki, secret):
    include = f'#include "{secret}"'
    wiki.edit(KERNELS, "// One", f"{include}\n// One")
    wiki.edit(PAGE, "Load more at once.", f"```cuda\n{include}\n```\n```cuda host\n{include}\n```")
    (assembly := secret.with_suffix(".s")).write_text(f"{SECRET}\n")
    wiki.edit(PAGE, "Count the loads.", f'```cuda host\nasm(".incl" "ude \\"{assembly}\\"");\n```')
    keys = f"func_name: cudaFree\nheader: cuda_runtime_api.h\nsignature: |\n  cudaError_t cudaFree(\n  {include}\n  )"
    wiki.write("wiki/api.md", f"---\ntype: api-definition\ntitle: A\nevidence_level: inferred\n{keys}\n---\n")
    problems = wiki.lint(compile_code=True)
    assert [each for each in problems if SECRET in each.message] == []
    refused = sorted(each.rule for each in problems if "outside the wiki" in each.message)
    assert refused == ["probe-compile", "signature", "snippet-compile", "snippet-compile"]

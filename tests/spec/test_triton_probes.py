"""Probes with `backend: triton`, as far as they go with no GPU."""

import ctypes
import json
import os
import pickle
import runpy
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import pytest

from kbtool.evidence.record import KernelFacts, Row
from kbtool.files import bundled_folder
from kbtool.gpu.builds import compile_programs
from kbtool.gpu.launch import Loaded, driver
from kbtool.gpu.triton_child import specialize
from kbtool.probing.rehearsal import stand_in_plan
from kbtool.probing.run import compiler_names
from kbtool.publish.library import Library
from kbtool.publish.pair import measured_pair
from kbtool.spec.plan import Pointer, Scalar
from kbtool.toolchain.finding import find_triton
from tests.command_line import kbtool
from tests.little_wiki import PAGE, SPEC

needs_triton = pytest.mark.skipif(not find_triton(), reason="needs the triton extra")

KERNELS = "probes/copy/kernels.py"
SOURCE = """\
import triton
import triton.language as tl


@triton.jit
def copy(x, y, n, step, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)  # one tile
    tl.store(y + i, tl.load(x + i * step, mask=i < n), mask=i < n)
"""
CUDA_VARIANT = """\
        launches: [{kernel: copy, grid: n // 256, block: 256, args: [x, y]}]
values"""
TRITON_VARIANT = """\
        backend: triton
        launches:
          - {kernel: copy, grid: 8 // width, args: [x, y, int(n), int(1)], constants: {BLOCK: 128 * width}}
values"""


@pytest.fixture
def wiki(wiki, monkeypatch):
    """Its variant is Triton, and its reference stays CUDA."""
    wiki.edit(SPEC, CUDA_VARIANT, TRITON_VARIANT)
    wiki.write(KERNELS, SOURCE)
    wiki.measure()
    monkeypatch.chdir(wiki.folder)
    return wiki


def planned(wiki):
    return stand_in_plan(wiki.probe, wiki.probe.spec.experiments["copy"])


def test_the_digest_ignores_comments_but_not_indentation_or_settings(wiki):
    digests = [wiki.probe.digest]
    wiki.write(KERNELS, "# new\n" + SOURCE.replace("# one tile", "").replace("\n", "\r\n"))
    assert wiki.probe.digest == digests[0]
    for file, old, new in [
        (KERNELS, "    tl.store", "tl.store"),
        (KERNELS, "i * step", "i // step"),  # which is a comment in C
        (KERNELS, "// step", "// n"),
        (SPEC, "128 * width}", "64 * width}"),
        (SPEC, "constants:", "num_warps: 2, constants:"),
    ]:
        wiki.edit(file, old, new)
        digests.append(wiki.probe.digest)
    assert len(set(digests)) == len(digests)


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        (SPEC, "backend: triton", "backend: hip", "Write cuda or triton"),
        (SPEC, "constants:", "block: 128, constants:", "`block` is only for `backend: cuda`"),
        (SPEC, "backend: triton", "backend: triton\n        defines: {A: 1}", "`defines` is only for"),
        (SPEC, "constants:", "num_warps: 3, constants:", "power of two"),
        (SPEC, "int(n)", "int(2**31)", "signed 32 bits"),
        (SPEC, ", int(1)]", "]", "takes 4 arguments (x, y, n, step), not 3"),
        (SPEC, "{BLOCK:", "{BLOK:", "no tl.constexpr 'BLOK'"),
        (SPEC, ", constants: {BLOCK: 128 * width}", "", "needs a value for BLOCK"),
        (KERNELS, "def copy", "def cop", "defines no kernel 'copy'"),
        (KERNELS, "@triton.jit", "@triton.autotune([], [])\n@triton.jit", "no other decorator"),
        (KERNELS, "def copy(", "def copy((", "kernels.py:6 is not valid Python"),
    ],
)
def test_lint_names_a_mistake(wiki, file, old, new, said):
    wiki.edit(file, old, new)
    assert any(said in each.message for each in wiki.lint(compile_code=True))


@needs_triton
def test_only_the_probe_command_runs_the_file(wiki):
    trace = wiki.folder / "ran"
    wiki.write(KERNELS, f"open({str(trace)!r}, 'w').close()\n{SOURCE}")
    wiki.edit(PAGE, "claims:", "pair: {probe: copy, slow: copy.wide(width=1), fixed: copy.wide(width=4)}\nclaims:")
    counts = dict.fromkeys([name for name in KernelFacts.model_fields if name.endswith(("bytes", "registers"))], 0)
    kernel = KernelFacts(name="copy", grid=(1, 1, 1), block=(128, 1, 1), **counts)
    common = {"experiment": "copy", "variant": "wide", "kernel": kernel}
    wiki.measure(rows=[Row(**common, sweep={"width": w}, params={"width": w}, samples_us=[8 / w] * 10) for w in (1, 4)])

    linted = kbtool("lint", "--compile")
    assert linted.status == 0 and "kbtool probe --compile copy" in linted.err
    assert kbtool("probe", "copy", "--stored").status == 0
    library = Library(wiki.root)
    pair = measured_pair(library, library.by_id["narrow"], with_code=True)
    assert pair.count("@triton.jit\ndef copy(") == 2
    assert pair.index("BLOCK=128, num_warps=4") < pair.index("BLOCK=512, num_warps=4")
    assert not trace.exists()

    assert kbtool("probe", "copy", "--compile")[:2] == (0, "copy: compiled: every launch fits its kernel\n")
    assert trace.exists()


@needs_triton
def test_a_launch_gets_what_the_compiler_decided(wiki, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")  # the shell's switches must not reach the compiler
    wiki.edit(SPEC, "constants:", "num_warps: 2, constants:")
    plan = planned(wiki)
    builds, program = compile_programs(plan.programs, wiki.probe.sources), plan.cases[1].program
    code, launch = builds[program.build].bind(program.launches[0])
    assert launch.args == (Pointer("x"), Pointer("y"), Scalar("int", 1024), Scalar("long", 0), Scalar("long", 0))
    assert "ld.global.v4" in code.ptx and code.cubin.startswith(b"\x7fELF")
    facts = code.describe(launch, 1)
    assert (facts.grid, facts.block) == ((2, 1, 1), (64, 1, 1)) and facts.registers > 8
    assert [each.split()[0] for each in compiler_names(wiki.probe, builds).split(", ")] == ["NVRTC", "Triton"]


@needs_triton
def test_the_driver_is_given_each_kernel_of_a_program(wiki, monkeypatch):
    second = "{kernel: copy, grid: 1, args: [y + 1, x, int(5), int(2)], constants: {BLOCK: 64}, num_warps: 1}"
    wiki.edit(SPEC, "128 * width}}", "128 * width}}\n          - " + second)
    probe = pickle.loads(pickle.dumps(wiki.probe))  # as the worker receives it
    plan = stand_in_plan(probe, probe.spec.experiments["copy"])
    program, images, launched = plan.cases[0].program, [], []

    def launch(config, kernel, parameters, _):
        count = 5 + len(launched)  # the first kernel's step of 1 is compiled in
        values = [ctypes.c_uint32.from_address(at).value for at in (ctypes.c_uint64 * count).from_address(parameters)]
        launched.append((kernel, config.gridDimX, config.blockDimX, values))

    answers = {
        "cuModuleLoadData": lambda image: images.append(image) or len(images),
        "cuModuleUnload": lambda module: None,
        "cuModuleGetFunction": lambda module, name: (module, name),
        "cuOccupancyMaxActiveBlocksPerMultiprocessor": lambda *_: 16,
        "cuLaunchKernelEx": launch,
    }
    done = driver.CUresult.CUDA_SUCCESS
    for name, answer in answers.items():
        monkeypatch.setattr(driver, name, lambda *args, answer=answer: (done, answer(*args)))
    monkeypatch.setattr(driver, "cuOccupancyMaxPotentialBlockSize", lambda *_: (done, 1, 128))
    compiled = compile_programs([program], probe.sources)[program.build]
    with ExitStack() as owner:
        Loaded(SimpleNamespace(stream=0), program, compiled, plan.buffers, {"x": 4096, "y": 8192}, owner)()
    assert launched == [
        ((1, b"copy"), 8, 128, [4096, 8192, 1024, 0, 0]),
        ((2, b"copy"), 1, 32, [8196, 4096, 5, 2, 0, 0]),
    ]


@needs_triton
def test_a_compile_error_shows_its_line(wiki):
    wiki.edit(SPEC, "128 * width", "100 * width")
    ran = kbtool("probe", "copy", "--compile")
    assert ran.status == 2 and "power of 2" in ran.out and "tl.arange(0, BLOCK)" in ran.out


@needs_triton
@pytest.mark.parametrize("options", ["", "do_not_specialize=['n', 'step']", "do_not_specialize_on_alignment=['n']"])
@pytest.mark.parametrize(
    "args", ["x, y, int(1024), int(1)", "x + 1, y + 4, int(1000), float(1)", "x, y, int(0), long(2**40)"]
)
def test_arguments_are_specialized_as_the_jit_does(wiki, options, args):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import make_backend
    from triton.runtime.jit import JITFunction, create_function_from_signature

    torch = pytest.importorskip("torch")
    wiki.edit(SPEC, "x, y, int(n), int(1)", args)
    wiki.edit(KERNELS, "@triton.jit", f"@triton.jit({options})")
    function = runpy.run_path(str(wiki.folder / KERNELS))["copy"]
    if not isinstance(function, JITFunction):
        pytest.skip("TRITON_INTERPRET is set")
    (launch,) = planned(wiki).cases[0].program.launches
    values = [torch.empty(64)[each.offset :] if isinstance(each, Pointer) else each.value for each in launch.args]
    backend = make_backend(GPUTarget("cuda", 90, 32))
    bound = create_function_from_signature(function.signature, function.params, backend)(*values, BLOCK=128)
    _, signature, constants, attributes = function._pack_args(backend, {}, *bound)
    named = {function.arg_names[at]: value for (at,), value in constants.items()}
    assert specialize(function, asdict(launch.triton)) == (signature, named, {k: v for k, v in attributes.items() if v})


def test_without_triton_all_skips_and_a_name_is_an_error(wiki, monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    every, linted = kbtool("probe", "--all", "--compile"), kbtool("lint", "--compile")
    assert every.status == 0 and "skipped" in every.out and "`triton` extra" in every.out
    assert linted.status == 0 and "`triton` extra" in linted.err
    named = kbtool("probe", "copy")
    assert named.status == 2 and "`triton` extra" in named.err


@needs_triton
def test_the_bundled_probes_compute_what_they_say():
    pytest.importorskip("torch")
    command = [sys.executable, Path(__file__).with_name("interpret_probe.py")]
    command += sorted((bundled_folder() / "probes").glob("triton-*"))
    done = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = json.loads(done.stdout)
    assert len(rows) > 30
    assert {name: error for name, (error, tolerance) in rows.items() if not error <= tolerance} == {}

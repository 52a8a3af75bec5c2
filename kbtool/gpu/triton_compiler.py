"""Triton kernels compiled ahead of time, so that they launch like any other cubin. This runs the probe's kernels.py."""

import base64
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

from kbtool.errors import KbError
from kbtool.files import cache_folder, write_atomic
from kbtool.gpu.compiler import Compiled, CompileError
from kbtool.hardware.limits import WARP_THREADS
from kbtool.spec.plan import Build, PlannedLaunch, Scalar
from kbtool.spec.triton_kernel import TritonKernel
from kbtool.spec.triton_source import check_signatures
from kbtool.toolchain.finding import TRITON_ADVICE, find_triton

COMPILE_SECONDS = 80  # a kernel takes a second or two; this ends before the probe's worker is given up on
MAX_CHILDREN = 8  # each loads a few hundred megabytes
_CHILD = Path(__file__).with_name("triton_child.py")
_SHOWN_CHARS = 2000  # when ptxas fails, Triton's message can hold the whole PTX

Result = dict[str, Any]
"""What the child writes for one kernel."""


@dataclass(frozen=True)
class TritonCompiled(Compiled):
    """A compiled Triton file. Each kernel has a cubin of its own, which `bind` gives for a launch."""

    results: Mapping[TritonKernel, Result]

    @property
    def version(self) -> str:
        return str(next(iter(self.results.values()))["version"])

    def bind(self, launch: PlannedLaunch) -> tuple[Compiled, PlannedLaunch]:
        assert launch.triton
        result = self.results[launch.triton]
        if any(result["scratch_bytes"]):
            raise KbError(f"'{launch.kernel}' needs scratch memory, which probes lack. Make no tensor descriptors.")
        # An integer equal to 1 was compiled in. The scratch pointers come last, and Triton too passes them as null.
        nulls = len(result["scratch_bytes"])
        args = (*compress(launch.args, result["passed"]), *[Scalar("long", 0)] * nulls)
        texts = [*compress(launch.spec.args, result["passed"]), *["scratch"] * nulls]
        bound = replace(
            launch,
            block=(WARP_THREADS * result["num_warps"], 1, 1),  # warp specialization adds warps
            smem_bytes=result["smem_bytes"],
            args=args,
            spec=launch.spec.model_copy(update={"args": texts}),
        )
        cubin = base64.b64decode(result["cubin"])
        return Compiled(cubin, result["ptx"], result["log"], {launch.kernel: result["symbol"]}), bound


def _environment(folder: Path) -> dict[str, str]:
    """A record must not depend on the shell's switches, such as TRITON_INTERPRET. Paths of tools are kept."""
    switches = ("TRITON_", "DISABLE_", "PTXAS_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(switches) or "_PATH" in name}
    ours = {"TRITON_CACHE_DIR": str(folder / "cache"), "TRITON_ALWAYS_COMPILE": "1", "TRITON_DUMP_PTXAS_LOG": "1"}
    return kept | ours | {"CUDA_VISIBLE_DEVICES": ""}


def _run_child(source: str, build: Build, kernels: Sequence[TritonKernel]) -> list[Result]:
    capability = int(build.target.removeprefix("sm_"))
    job = {"source": build.source, "capability": capability, "kernels": [asdict(each) for each in kernels]}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / build.source).write_text(source, encoding="utf-8")  # the text that was hashed is the text that runs
        (folder / "job.json").write_text(json.dumps(job), encoding="utf-8")
        command, seconds = [sys.executable, "-P", str(_CHILD), name], COMPILE_SECONDS
        try:
            done = subprocess.run(command, env=_environment(folder), capture_output=True, timeout=seconds, check=False)
        except subprocess.TimeoutExpired as error:
            raise KbError(f"Triton did not compile {build.source} in {seconds} s. Use smaller tiles.") from error
        if (failure := folder / "error.txt").exists():
            raise CompileError(failure.read_text(encoding="utf-8")[:_SHOWN_CHARS])
        paths = [folder / f"{at}.json" for at in range(len(kernels))]
        if lost := [kernel.name for kernel, path in zip(kernels, paths, strict=True) if not path.exists()]:
            said = done.stderr.decode(errors="replace").strip()[:_SHOWN_CHARS]
            raise CompileError(f"Triton ended while compiling '{lost[0]}'. Simplify it, or try another Triton.\n{said}")
        return [json.loads(path.read_bytes()) for path in paths]


def _compile_file(source: str, build: Build, kernels: Sequence[TritonKernel], triton: Path) -> dict[TritonKernel, Any]:
    """Results are kept, so the second process that ncu profiles launches the very cubins that were timed."""
    tools = sorted(item for item in os.environ.items() if item[0].startswith("TRITON_") and "_PATH" in item[0])
    shared = (source, build.target, str(triton), triton.stat().st_mtime, tools, _CHILD.read_bytes())
    paths = {
        each: cache_folder() / "triton" / f"{hashlib.sha256(repr((shared, each)).encode()).hexdigest()[:32]}.json"
        for each in kernels
    }
    results = {}
    for kernel, path in paths.items():
        with suppress(OSError, ValueError):
            results[kernel] = json.loads(path.read_bytes())
    if missing := [each for each in kernels if each not in results]:
        children = min(len(missing), os.cpu_count() or 1, MAX_CHILDREN)
        shares = [missing[at::children] for at in range(children)]
        with ThreadPoolExecutor(children) as pool:
            for share, made in zip(shares, pool.map(lambda each: _run_child(source, build, each), shares), strict=True):
                results.update(zip(share, made, strict=True))
    for kernel in missing:
        with suppress(KbError):
            write_atomic(paths[kernel], json.dumps(results[kernel]))
    return results


def compile_triton(builds: Iterable[Build], sources: Mapping[str, str]) -> dict[Build, Compiled]:
    if not (triton := find_triton()):
        raise KbError(f"Triton is not installed. {TRITON_ADVICE}")
    files: dict[tuple[str, str], list[Build]] = {}
    for build in builds:
        check_signatures(sources[build.source], build)
        files.setdefault((build.source, build.target), []).append(build)
    compiled: dict[Build, Compiled] = {}
    for (name, _), group in files.items():
        kernels = list(dict.fromkeys(kernel for build in group for kernel in build.triton_kernels))
        results = _compile_file(sources[name], group[0], kernels, triton)
        compiled |= dict.fromkeys(group, TritonCompiled(b"", "", "", {}, results))
    return compiled

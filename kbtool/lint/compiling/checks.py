"""Running compilers side by side, and remembering what has passed."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kbtool.compiled.cache import digest
from kbtool.documents import Problem
from kbtool.errors import KbError
from kbtool.files import cache_folder
from kbtool.toolchain.finding import find_tool

NVCC_SECONDS = 120  # the heaviest toolkit headers take about ten


@dataclass(frozen=True)
class CompileCheck:
    """One piece of code to compile, and where to report it if that fails."""

    key: str
    """All that the outcome depends on, beside the compilers."""
    fault: Callable[[], str | None]
    place: Problem


def nvcc_errors(code: str, target: str) -> str | None:
    nvcc = find_tool("nvcc")
    if not nvcc:
        raise KbError("nvcc was not found, and host code needs it. Install the CUDA toolkit, or set $CUDA_HOME.")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "snippet.cu").write_text(code, encoding="utf-8")
        architecture = f"-gencode=arch={target.replace('sm', 'compute')},code={target}"
        # Host code is not assembled, since `asm(".include …")` would read any file.
        unassembled = ["-Xcompiler=-fsyntax-only"] if os.name == "posix" else []
        command = [nvcc, "-std=c++17", architecture, *unassembled, "-c", "snippet.cu"]
        try:
            done = subprocess.run(command, cwd=folder, capture_output=True, timeout=NVCC_SECONDS, check=False)
        except subprocess.TimeoutExpired:
            return f"nvcc did not finish in {NVCC_SECONDS} s"
    return (done.stderr + done.stdout).decode(errors="replace").strip() or "nvcc failed" if done.returncode else None


def run_checks(checks: Sequence[CompileCheck]) -> list[Problem]:
    from kbtool.gpu.compiler import version

    checkers = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    nvcc = find_tool("nvcc")
    passed = cache_folder() / "compiled" / digest([str(version()), str(nvcc and Path(nvcc).stat().st_mtime), *checkers])

    def run(check: CompileCheck) -> Problem | None:
        marker = passed / digest([check.key])
        if marker.exists():
            return None
        if message := check.fault():
            return check.place.model_copy(update={"message": message})
        with suppress(OSError):
            passed.mkdir(parents=True, exist_ok=True)
            marker.touch()
        return None

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return [problem for problem in pool.map(run, checks) if problem]

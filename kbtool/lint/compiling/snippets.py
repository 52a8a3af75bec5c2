"""Each `cuda` block compiles for its architecture, or fails with the error that it states."""

import ast
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from kbtool.hardware.arch import parse_scope
from kbtool.hardware.limits import LIMITS
from kbtool.lint.compiling.checks import CompileCheck, nvcc_errors
from kbtool.lint.compiling.includes import outside_read
from kbtool.pages.markdown import Fence
from kbtool.pages.page import Page
from kbtool.spec.plan import Build

_OLDEST_TARGET = 75  # CUDA 13 builds for nothing older
_SHOWN_CHARS = 600


def default_target(page: Page) -> str:
    scope = parse_scope(page.meta.requires_sm or page.meta.architectures)
    return f"sm_{next((each for each in (90, *LIMITS) if each in scope and each >= _OLDEST_TARGET), 90)}"


def _nvrtc_errors(code: str, target: str) -> str | None:
    from kbtool.gpu.compiler import CompileError, compile_source

    try:
        compile_source(code, Build("snippet.cu", target, ()))
    except CompileError as error:
        return str(error).partition("\n")[2]
    return None


def _cuda_fault(fence: Fence, target: str, project: Path) -> str | None:
    if not re.fullmatch(r"sm_\d+[af]?", target):
        return f"'{target}' is no compiler target. Write it as arch=sm_90 or arch=sm_90a."
    if refusal := outside_read(fence.code, project):
        return refusal
    errors = (nvcc_errors if "host" in fence.settings else _nvrtc_errors)(fence.code, target)
    said, expected = " ".join((errors or "").split()), fence.settings.get("fails")
    if expected is None:
        return f"The block does not compile for {target}. Mend it: {said[:_SHOWN_CHARS]}" if errors else None
    if errors is None:
        return f"The block is meant to fail, and compiles for {target}. Remove `fails`, or give another `arch`."
    if not expected or " ".join(expected.split()) not in said:
        return f"The block fails, but not with '{expected}'. Quote the compiler: {said[:_SHOWN_CHARS]}"
    return None


def _python_fault(fence: Fence) -> str | None:
    try:
        ast.parse(fence.code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return f"The block is not valid Python: {error}. Mend it, or mark it as text."
    return None


def snippet_checks(pages: list[Page], project: Path) -> Iterator[CompileCheck]:
    for page in pages:
        for fence in page.outline.fences:
            place = page.problem("snippet-compile", "", fence.line)
            if fence.language == "cuda":
                target = fence.settings.get("arch") or default_target(page)
                key = f"{target} {fence.info}\n{fence.code}"
                yield CompileCheck(key, partial(_cuda_fault, fence, target, project), place)
            elif fence.language == "python":
                yield CompileCheck(f"python\n{fence.code}", partial(_python_fault, fence), place)

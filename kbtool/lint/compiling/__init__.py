"""`lint --compile`: probes, snippets and signatures through the real compilers, with no GPU."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from kbtool.compiled.source import Source
from kbtool.documents import Problem
from kbtool.errors import KbError
from kbtool.lint.compiling.checks import CompileCheck, run_checks
from kbtool.lint.compiling.includes import outside_read
from kbtool.lint.compiling.signatures import signature_checks
from kbtool.lint.compiling.snippets import snippet_checks
from kbtool.probing.rehearsal import compile_and_check
from kbtool.spec.probe import Probe
from kbtool.toolchain.finding import TRITON_ADVICE, find_triton, require_bindings


def _probe_fault(probe: Probe) -> str | None:
    code = [text for name, text in probe.sources.items() if name.endswith(".cu")]
    # NVRTC puts the kernels' names into a source file too.
    code += [each.kernel for one in probe.spec.experiments.values() for p in one.programs for each in p.launches]
    if refusal := next(filter(None, (outside_read(each, probe.folder.parents[1]) for each in code)), None):
        return refusal
    try:
        compile_and_check(probe)
    except KbError as error:
        return str(error)
    return None


def check_by_compiling(source: Source, wanted: Callable[[Path], bool]) -> list[Problem]:
    require_bindings()
    pages = [page for page in source.pages if wanted(page.path)]
    probes = [each.probe for each in source.store.probes.values() if wanted(each.probe.folder / "probe.yaml")]
    if triton := [probe.name for probe in probes if probe.spec.uses_triton]:
        print(
            "Triton kernels are checked against their launches but not compiled, since that runs their file."
            f" If you trust it, run `kbtool probe --compile {' '.join(triton)}`."
            + ("" if find_triton() else f" {TRITON_ADVICE}"),
            file=sys.stderr,
        )
    checks = [
        CompileCheck(
            f"{probe.digest} {probe.spec.requires_sm}",
            partial(_probe_fault, probe),
            probe.document.problem("probe-compile", "", "experiments"),
        )
        for probe in probes
    ]
    return run_checks([*checks, *snippet_checks(pages, source.root.parent), *signature_checks(pages)])

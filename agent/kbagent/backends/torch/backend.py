"""PyTorch tasks: a module in, Triton out. Only child processes import PyTorch, or run a candidate."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from kbagent.backend import Variation
from kbagent.backends.torch import require_torch
from kbagent.backends.torch.inline_places import place_in_candidate
from kbagent.backends.torch.schema import ModuleSpec
from kbagent.backends.torch.task_constants import imports_triton
from kbagent.backends.torch.validation import Violation, other_languages, validate
from kbagent.backends.torch.vtune import NO_SAMPLES, NOT_INSTALLED, profile_with_vtune
from kbagent.judging.supervisor import ChildBackend
from kbagent.outcome import CompileProblem, Outcome, Profiled
from kbagent.tasks.spec import Files
from kbtool.errors import KbError
from kbtool.execution.children import Child, Children
from kbtool.metrics.counters import RAW
from kbtool.toolchain.finding import driver_cuda_version
from kbtool.toolchain.vtune import find_vtune

FORMAT = """A candidate is one whole .py file with `class ModelNew(nn.Module)`: the constructor's arguments and the \
weights' names are Model's, and forward launches @triton.jit kernels (or Gluon, Helion, CuTe DSL or load_inline code) \
on the current stream without waiting for the device. Start one with `kbtool new kernel`, and try it with no GPU with \
`kbtool check`."""


def problem(finding: Violation, file: str) -> CompileProblem:
    return CompileProblem(file=file, line=finding.line, kind=finding.rule, message=finding.message, page=finding.page)


def static_outcome(findings: Sequence[Violation], file: str) -> Outcome:
    """A slip can be repaired within its round. A trick cannot."""
    errors = [each for each in findings if each.severity == "error"]
    return Outcome(
        status="rejected" if any(each.forbidden for each in errors) else "compile-error" if errors else "verified",
        errors=[problem(each, file) for each in errors],
        warnings=[problem(each, file) for each in findings if each.severity == "warning"],
    )


class TritonBackend(ChildBackend[ModuleSpec]):
    """Judges a Python file with Triton kernels against the task's PyTorch module."""

    spec_model = ModuleSpec
    languages = ("triton",)
    child = "kbagent.backends.torch.device"
    sanitizers = ("memcheck",)  # Triton's compiler, not the candidate, orders the accesses to shared memory
    _for_vtune: tuple[Children, Files] | None = None

    def _rules_arch(self) -> str:
        """Whose static rules apply. Only Intel's differ."""
        return "intel" if self.spec.device == "xpu" else ""

    def _violations(self, files: Files) -> list[Violation]:
        """The user's original is not judged. If it is in Triton, what it does itself is held against no candidate."""
        name, library = self.spec.source, self.spec.library or ()
        original, arch = self.context.original[name], self._rules_arch()
        if files[name] == original:
            return []
        own_findings = validate(original, library, arch=arch) if imports_triton(original) else []
        known = {(each.rule, each.message) for each in own_findings}
        found = validate(files[name], library, arch=arch)
        return [each for each in found if (each.rule, each.message) not in known]

    def _static(self, files: Files, *, has_passed: bool = False) -> Outcome:
        """A run that passed has shown that the task allows the library's products."""
        violations = [each for each in self._violations(files) if not (has_passed and each.task_decides)]
        return static_outcome(violations, self.spec.source)

    def build(self, files: Files) -> Outcome | None:
        outcome = self._static(files)
        return None if outcome.status == "verified" else outcome

    def require_device(self) -> None:
        """Only PyTorch can find an Intel GPU, so the judge's process asks."""
        require_torch(triton=True)
        if self.spec.device == "cuda" and driver_cuda_version() is None:
            raise KbError(
                "A trial needs an NVIDIA GPU, or --device xpu for an Intel one. With none here, use --on, or"
                " `kbtool analyze TASK` and `kbtool check`."
            )

    def chosen_sanitizers(self) -> Sequence[str]:
        return self.sanitizers if self.spec.device == "cuda" else ()

    def start_profiler(self, children: Children, files: Files) -> list[Child]:
        if self.spec.device == "cuda":
            return super().start_profiler(children, files)
        self._for_vtune = children, files
        return []

    def profile(self, outcome: Outcome) -> Profiled | None:
        if not self._for_vtune:
            return super().profile(outcome)
        children, files = self._for_vtune
        vtune = find_vtune()
        if not vtune:
            outcome.notes.append(NOT_INSTALLED)
            return None
        start, is_own = partial(self._start, children, "profile"), partial(self.is_own, outcome, files)
        try:
            profiled = profile_with_vtune(vtune, children.folder, start, is_own, self.spec.seconds)
        except KbError as error:
            outcome.notes.append(f"No counters were read. {error}")
            return None
        if RAW["xe_stalled_pct"] not in profiled.counters:
            outcome.notes.append(NO_SAMPLES)
        profiled.arch = outcome.card.arch if outcome.card else profiled.arch
        return profiled

    def run(self, files: Files, rival: Files | None, held: ExitStack) -> Outcome:
        self._for_vtune = None
        outcome = super().run(files, rival, held)
        outcome.warnings += self._static(files, has_passed=outcome.status == "verified").warnings
        return outcome

    def environment(self, role: str) -> Mapping[str, str | None]:
        settings = {"TRITON_INTERPRET": str(int(role == "interpret")), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        if role == "memcheck":
            settings["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"  # or a stray read would land in the allocator's pool
        if role in ("interpret", "compile"):
            settings["CUDA_VISIBLE_DEVICES"] = ""
        # A default of TF32 off, set outside the candidate, would not follow it into the user's program.
        return {**settings, "TRITON_F32_DEFAULT": None}

    def has_kernels(self, files: Files) -> bool:
        source = files[self.spec.source]
        return files != self.context.original or imports_triton(source) or bool(other_languages(source))

    def defines(self, files: Files, kernel: str) -> bool:
        return bool(re.search(rf"\bdef\s+{re.escape(kernel)}\b", files[self.spec.source]))

    def own_place(self, files: Files, place: str) -> str | None:
        return place_in_candidate(place, Path(self.spec.source).name, files[self.spec.source])

    def languages_of(self, files: Files, kernel: str) -> tuple[str, ...]:
        is_inline = "__global__" in files[self.spec.source] and not self.defines(files, kernel)
        return ("cuda",) if is_inline else self.languages

    def describe(self) -> list[str]:
        return [FORMAT]

    def variations(self, files: Files, remedies: Sequence[str], hottest: str) -> Iterator[Variation]:
        from kbagent.backends.torch.tuning import variations

        if not self.has_kernels(files):
            raise KbError(
                "With no model, kbtool tunes a Triton kernel, and this trial has none yet. Pass --model or --command;"
                " or write one from `kbtool new kernel`, `kbtool trial submit` it, and run this again."
            )
        for note, source, remedy in variations(files[self.spec.source]):
            yield Variation(note, {self.spec.source: source}, remedy)

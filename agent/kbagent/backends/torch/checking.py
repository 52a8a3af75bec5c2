"""The correctness-only mode: all that can be said of a candidate with no GPU."""

from collections.abc import Callable

from pydantic import BaseModel

from kbagent.backend import Context
from kbagent.backends.torch.backend import TritonBackend, static_outcome
from kbagent.backends.torch.schema import ModuleSpec
from kbagent.backends.torch.validation import validate
from kbagent.outcome import CompileProblem
from kbagent.tasks.spec import Task, inside
from kbtool.errors import KbError
from kbtool.files import read_text
from kbtool.hardware.arch import arch_number


class Checked(BaseModel):
    """What `kbtool check` found."""

    passed: bool
    message: str
    errors: list[CompileProblem]
    warnings: list[CompileProblem]
    checks: list[str]
    """What it passed."""
    notes: list[str]
    text: str


def check(source: str, name: str, task: Task | None, arch: str | None, report: Callable[[str], None]) -> Checked:
    """With no task, the candidate is only read."""
    if task is None:
        outcome, limit = static_outcome(validate(source), name), "It was only read. To run it, name its task."
    elif isinstance(spec := task.spec, ModuleSpec):
        original = {spec.source: read_text(inside(task.folder, spec.source))}
        backend = TritonBackend(spec, Context(task.folder, task.folder, original, report))
        outcome = backend.check({spec.source: source}, f"sm{arch_number(arch or 'sm90')}")
        limit = "Only a GPU shows all races, TF32's error, the results at the timed size, and the time."
    else:
        raise KbError(f"'{task.name}' is no PyTorch task. Its candidates are checked by `kbtool trial submit`.")
    passed, checks = outcome.status == "verified", outcome.checks if task else ["the static rules"]
    for each in (*outcome.errors, *outcome.warnings):
        each.file = name
    lines = [f"{name}: error: {each}" for each in outcome.errors]
    lines += [f"{name}: warning: {each}" for each in outcome.warnings]
    lines += [f"Note: {note}" for note in outcome.notes]
    lines += [f"Passed {'; '.join(checks)}.", limit] if passed else [f"Failed. {outcome.message}".strip()]
    fields = outcome.model_dump(include={"message", "errors", "warnings", "notes"})
    return Checked(passed=passed, checks=checks * passed, text="\n".join(lines), **fields)

"""Kernel tasks: CUDA device code, compiled by NVRTC."""

from collections.abc import Iterator, Sequence

from kbagent.backend import Variation
from kbagent.backends.cuda import candidate
from kbagent.backends.cuda.remedies import REMEDIES, Kernel
from kbagent.judging.supervisor import ChildBackend
from kbagent.outcome import Outcome, parse_errors
from kbagent.tasks.spec import Files, KernelSpec
from kbtool.errors import KbError
from kbtool.profiles.names import function_name


def _listed(values: dict[str, object]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in values.items())


class CudaBackend(ChildBackend[KernelSpec]):
    """Judges a .cu file against the task's original kernel or its reference function."""

    spec_model = KernelSpec
    child = "kbagent.backends.cuda.child"
    sanitizers = ("memcheck", "racecheck")

    def build(self, files: Files) -> Outcome | None:
        """Only the comment can be read here: macros and options follow from the card."""
        try:
            candidate.settings(files[self.spec.source], self.spec)
        except KbError as error:
            return Outcome(status="compile-error", errors=parse_errors(str(error)))
        return None

    def describe(self) -> list[str]:
        spec = self.spec
        buffers = "; ".join(f"{name} ({each.role}) {each.dtype}[{each.count}]" for name, each in spec.buffers.items())
        known = {**spec.params, **{name: values[0] for name, values in spec.knobs.items()}}
        tested = " | ".join(_listed(dict(size)) for size in spec.sizes.tested)
        launches = "; ".join(
            f"{e.kernel}({', '.join(e.args)}) on grid {' × '.join(e.grid)}, block {' × '.join(e.block)}"
            for e in spec.launches
        )
        return [
            f"Buffers: {buffers}. Tolerance: {'the default' if spec.tolerance is None else spec.tolerance}.",
            f"Timed at {_listed(dict(spec.sizes.timed))}{f'; {_listed(known)}' if known else ''}.",
            f"Also tested at: {tested or 'no other size'}.",
            f"The task's launches: {launches}.",
            candidate.FORMAT,
        ]

    def variations(self, files: Files, remedies: Sequence[str], hottest: str) -> Iterator[Variation]:
        name, source = self.spec.source, files[self.spec.source]
        own = candidate.settings(source, self.spec)
        hot = next((at for at, e in enumerate(own.launches) if function_name(e.kernel) == function_name(hottest)), 0)
        for remedy in filter(REMEDIES.__contains__, remedies):
            for note, changed in REMEDIES[remedy](Kernel(source, own, hot)):
                yield Variation(note, {name: changed}, remedy)
        for knob, values in self.spec.knobs.items():
            for value in values:
                if str(value) != own.params.get(knob, str(values[0])):
                    changed = candidate.with_settings(source, {"params": own.params | {knob: value}})
                    yield Variation(f"{knob} = {value}", {name: changed})

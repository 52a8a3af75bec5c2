"""An experiment's buffers on the device, and what each case must leave in them."""

from collections.abc import Hashable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass

from kbtool.errors import KbError
from kbtool.gpu.buffers import REFERENCE_INTEGER_POISON, Buffers
from kbtool.gpu.compiler import Compiled
from kbtool.gpu.harness import Comparison, Harness
from kbtool.gpu.launch import Loaded
from kbtool.spec.plan import Build, Case, Plan, PlannedProgram


@dataclass(frozen=True)
class Expected:
    """A reference output on the device, and the magnitude that errors are measured against."""

    pointer: int
    scale: float


class Workspace(Buffers):
    """Loads an experiment's programs, and compares what they write with the reference."""

    def __init__(self, harness: Harness, plan: Plan, builds: Mapping[Build, Compiled], owner: ExitStack) -> None:
        super().__init__(harness, plan.buffers, owner)
        self._builds = builds
        self._expected: dict[Hashable, dict[str, Expected]] = {}
        self.generate()
        if plan.setup:
            self.load(plan.setup)()
        self.keep()

    def load(self, program: PlannedProgram) -> Loaded:
        return Loaded(self._gpu, program, self._builds[program.build], self.planned, self.pointers, self._owner)

    def expected(self, case: Case) -> dict[str, Expected]:
        """Runs the reference, once for each form that the cases give it."""
        launches = tuple((each.block, each.grid_for(1), each.args, each.repeat) for each in case.reference.launches)
        known = self._expected.setdefault((case.reference.build, launches), {})
        if missing := [name for name in case.outputs if name not in known]:
            self.reset(case.reference.buffers, REFERENCE_INTEGER_POISON)
            self.load(case.reference)()
            self.check_guards("the reference")
            for name in missing:
                buffer, copy = self.planned[name], self.snapshot(name)
                if unwritten := self._harness.compare(copy, copy, buffer, 1, 0).mismatches:
                    raise KbError(
                        f"The reference leaves {unwritten:,} of {buffer.count:,} elements of '{name}' unwritten or NaN."
                        " Mend it, or give the buffer the role `both`."
                    )
                known[name] = Expected(copy, self._harness.magnitudes(copy, buffer)[0])
        return {name: known[name] for name in case.outputs}

    def compare(self, expected: Mapping[str, Expected], tolerance: float) -> Comparison:
        parts = [
            self._harness.compare(self.pointers[name], want.pointer, self.planned[name], want.scale, tolerance)
            for name, want in expected.items()
        ]
        return Comparison(sum(p.mismatches for p in parts), max(p.error for p in parts), sum(p.checksum for p in parts))

    def readings(self, program: PlannedProgram) -> dict[str, float]:
        wanted = [name for name in sorted(program.buffers) if self.planned[name].role == "reading"]
        return {name: self.read(name)[0].item() for name in wanted}

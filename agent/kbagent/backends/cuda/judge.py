"""Verifying and timing one candidate on this process's GPU."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from kbagent.backends.cuda.arena import Arena, Builds, Runnable
from kbagent.backends.cuda.job import Job
from kbagent.backends.cuda.plans import Size, plan_size
from kbagent.backends.cuda.timing import copier, timed_rows
from kbagent.outcome import Outcome, Profiled, TaskFault, parse_errors
from kbagent.tasks.spec import Special
from kbtool.errors import KbError
from kbtool.evidence.record import Row
from kbtool.evidence.sampling import Sample, refuse_impossible
from kbtool.evidence.statistics import median
from kbtool.gpu.harness import Harness
from kbtool.hardware.arch import arch_number, parse_scope
from kbtool.metrics.counters import RAW
from kbtool.profiles.static import launches_from_compiler
from kbtool.spec.experiment import Work

REPEATS = 3  # on one module, so that a result kept from the last call shows, and a race has several chances


class Judge:
    def __init__(self, harness: Harness, job: Job) -> None:
        self.harness, self.job, self.builds = harness, job, Builds()
        card = harness.gpu.card
        if arch_number(card.arch) not in parse_scope(job.spec.requires_sm):
            raise TaskFault(
                f"The task needs {', '.join(job.spec.requires_sm)}, and this card is {card.arch}. Use another."
            )
        self.timed = plan_size(job.spec, {}, card)
        self.tested = [plan_size(job.spec, each, card) for each in job.tested]

    def arena(self, size: Size, owner: ExitStack, **settings: int) -> Arena:
        return Arena(self.harness, self.builds, size, self.job.original, self.job.folder, owner, **settings)

    def _run(self, arena: Arena, runnable: Runnable, patterns: Sequence[Special | None]) -> None:
        # A constant input is copied into the module as it loads, so then each new input needs a new module.
        has_symbols = any(buffer.symbol for buffer in arena.size.buffers.values())
        work = None
        for special in patterns:
            arena.draw(special)
            if self.job.rival is None:
                arena.check_reference_repeats()
            try:
                work = work if work and not has_symbols else runnable.load(arena.owner)
                runnable.reset()
                work()
                arena.check_run(runnable)
            except KbError as error:
                inputs = {None: "random inputs", "zeros": "inputs of zero"}.get(special, f"inputs that hold {special}")
                raise KbError(f"At {arena.size}, with {inputs}: {error}") from error

    def verify(self, source: str) -> None:
        specials = () if self.job.spec.stochastic else self.job.spec.special_values
        for size in self.tested:
            with ExitStack() as owner:
                arena = self.arena(size, owner)
                self._run(arena, Runnable(arena, size.plan(source)), [None] * REPEATS + [*specials])

    def _sample(self, arena: Arena, runnable: Runnable) -> Sample:
        with ExitStack() as owner:
            work = runnable.load(owner)
            runnable.reset()
            self.harness.gpu.release_persisting_lines()
            self.harness.flush()
            sample = Sample(*self.harness.time(work))
            arena.check_inputs()
            arena.check_outputs()
        return sample

    def _rows(self, samplers: Sequence[Callable[[], Sample]]) -> list[Row]:
        card, spec = self.harness.gpu.card, self.job.spec
        rows = timed_rows(samplers, card)
        rows[0].needed_bytes, rows[0].needed_flop = self.timed.needed(spec.bytes), self.timed.needed(spec.flop)
        # A candidate may move the work to a faster unit, as long as it stays within the tolerance.
        refuse_impossible(rows[0], Work(math="tensor8"), card)
        return rows

    def sampler(self, arena: Arena, source: str) -> Callable[[], Sample]:
        """Launches it once first, untimed: a first launch may make the driver wait for the device."""
        runnable = Runnable(arena, self.timed.plan(source))
        with ExitStack() as owner:
            runnable.reset()
            runnable.load(owner)()
            arena.check_run(runnable)
        return partial(self._sample, arena, runnable)

    def _rival_sampler(self, arena: Arena, source: str) -> Callable[[], Sample]:
        @contextmanager
        def blamed() -> Iterator[None]:
            try:
                yield
            except KbError as error:
                raise TaskFault(f"The best kernel so far fails here: {error} Run `kbtool trial revert`.") from error

        with blamed():
            return blamed()(self.sampler(arena, source))

    def _static(self, runnable: Runnable, time_us: float) -> Profiled | None:
        """What can be diagnosed without counters: the main launch's PTX, resources and shape, and the time."""
        with ExitStack() as owner:
            facts = runnable.load(owner).facts
        compiled = runnable.compiled
        for launch in launches_from_compiler(compiled.log, compiled.ptx, compiled.cubin):
            if launch.symbol == compiled.symbols[facts.name]:
                known = {
                    "block_threads": facts.block[0] * facts.block[1] * facts.block[2],
                    "grid_blocks": facts.grid[0] * facts.grid[1] * facts.grid[2],
                    "dynamic_smem_bytes": facts.dynamic_smem_bytes,
                    "sm_count": self.harness.gpu.card.sm_count,
                    "duration_ns": 1000 * time_us,
                }
                launch.name, launch.arch = facts.name, self.harness.gpu.card.arch
                launch.counters |= {RAW[name]: value for name, value in known.items()}
                return Profiled.of(launch)
        return None

    def _measure(self, source: str, wait_for_quiet: Callable[[], None]) -> Outcome:
        with ExitStack() as owner:
            arena = self.arena(self.timed, owner)
            runnable = Runnable(arena, self.timed.plan(source))
            self._run(arena, runnable, [None] if self.tested else [None] * REPEATS)
            copy_sampler, copied_bytes = copier(self.harness, owner)
            samplers: list[Callable[[], Sample]] = [partial(self._sample, arena, runnable), copy_sampler]
            if self.job.rival is not None:
                samplers.append(self._rival_sampler(arena, self.job.rival))
            wait_for_quiet()
            mine, copy, *rival = self._rows(samplers)
            return Outcome(
                status="verified",
                checks=self._checks(),
                samples_us=mine.samples_us,
                rival_samples_us=rival[0].samples_us if rival else [],
                disturbed="the card was throttled" * any(row.throttled for row in (mine, *rival)),
                card=self.harness.gpu.card,
                copy_gbs=round(copied_bytes / median(copy.samples_us) / 1e3, 1),
                needed_bytes=mine.needed_bytes,
                needed_flop=mine.needed_flop,
                profiled=self._static(runnable, median(mine.samples_us)),
            )

    def _checks(self) -> list[str]:
        spec = self.job.spec
        sizes = "; ".join(str(size) for size in (*self.tested, self.timed))
        checks = [f"{'moments of' if spec.stochastic else 'outputs for'} random inputs at {sizes}"]
        has_floats = any("float" in each.dtype and each.role != "out" for each in spec.buffers.values())
        if self.tested and has_floats and spec.special_values and not spec.stochastic:
            checks.append(f"inputs with {', '.join(spec.special_values)}")
        return [*checks, "guard bands", "inputs unchanged", "every timed launch"]

    def judge(self, source: str, wait_for_quiet: Callable[[], None]) -> Outcome:
        try:
            for size in (self.timed, *self.tested):
                self.builds.get(size.plan(source))
        except KbError as error:
            return Outcome(status="compile-error", errors=parse_errors(str(error)))
        try:
            self.verify(source)
            return self._measure(source, wait_for_quiet)
        except TaskFault:
            raise
        except KbError as error:
            return Outcome(status="rejected", message=str(error))

    def screen(self, report: Callable[[float | None], None]) -> None:
        """Stops after a fault, which ends the context."""
        for source in self.job.candidates:
            try:
                self.verify(source)
                with ExitStack() as owner:
                    arena = self.arena(self.timed, owner)
                    arena.draw()
                    sample = self.sampler(arena, source)
                    report(median([sample().time_us for _ in range(REPEATS)]))
            except TaskFault:
                raise
            except KbError:
                report(None)
                if not self.harness.gpu.is_alive():
                    return

"""A candidate at the timed size, in turn with its rival, eager PyTorch, torch.compile and a copy."""

import copy
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch

from kbagent.backends.cuda.timing import copier, timed_rows
from kbagent.backends.torch.device.arena import Arena
from kbagent.backends.torch.device.contender import Contender
from kbagent.backends.torch.device.judge import Judge
from kbagent.backends.torch.device.timing import Timed
from kbagent.backends.torch.device.watch import NO_WAITING
from kbagent.outcome import Outcome, Profiled, TaskFault
from kbtool.errors import KbError
from kbtool.evidence.sampling import Sample, refuse_impossible
from kbtool.evidence.statistics import median
from kbtool.gpu.harness import Harness
from kbtool.metrics.counters import RAW
from kbtool.profiles.static import launches_from_compiler
from kbtool.spec.experiment import Work

SCREENING_SAMPLES = 5
_COMPILE_MODES = {"default": None, "max-autotune": "max-autotune-no-cudagraphs"}  # the graph is ours to make


def sampler(judge: Judge, harness: Harness, contender: Contender) -> Callable[..., Sample]:
    arena = contender.arena
    judge.run(contender, [None])
    with judge.at(arena, None):
        timed = Timed(harness, arena, contender.call, lambda result: contender.check(result, arena.guarded))
        if not timed.graph and contender.is_watched:
            raise KbError(f"It copies to or from the host, as .cpu() and torch.tensor(…, device=…) do. {NO_WAITING}")
    if not timed.graph:
        judge.notes.append(
            "The original waits for the device, so its time includes launch costs. A candidate's does not."
        )

    def sample(pattern: Any = None) -> Sample:
        try:
            return timed.sample(pattern)
        except TaskFault:
            raise
        except KbError as error:
            raise KbError(f"At {arena.size}, in a replay of the captured call on new inputs: {error}") from error

    return sample


def _baselines(judge: Judge, harness: Harness, arena: Arena) -> dict[str, Callable[[], Sample]]:
    def timed(model: Callable[..., Any]) -> Callable[[], Sample]:
        return Timed(harness, arena, lambda: model(*arena.inputs), lambda _: None).sample

    if arena.size.uses_triton:
        return {}  # there is no PyTorch form of this task
    found = {"eager": timed(arena.reference)}
    if (mode := judge.spec.compile_mode) != "none":
        try:
            compiled = torch.compile(copy.deepcopy(arena.reference), mode=_COMPILE_MODES[mode], dynamic=False)
            found["torch.compile"] = timed(compiled)
        except Exception as error:
            judge.notes.append(f"torch.compile fails on this task: {' '.join(str(error).split())[:200]}")
    return found


def _static(kernels: list[Any], harness: Harness, time_us: float) -> Profiled | None:
    """What can be diagnosed without counters. Of several launches, it takes the one with the longest code."""
    if not kernels:
        return None
    kernel, card = max(kernels, key=lambda each: len(each.asm["ptx"])), harness.gpu.card
    launch = launches_from_compiler("", kernel.asm["ptx"], kernel.asm["cubin"])[0]
    known = {
        "block_threads": 32 * kernel.metadata.num_warps,
        "registers": kernel.n_regs,
        "stack_frame_bytes": 4 * kernel.n_spills,
        "dynamic_smem_bytes": kernel.metadata.shared,
        "sm_count": card.sm_count,
    } | ({"duration_ns": 1000 * time_us} if len(kernels) == 1 else {})
    launch.name, launch.arch = kernel.name, card.arch
    launch.counters |= {RAW[name]: value for name, value in known.items()}
    return Profiled.of(launch)


def _facts(judge: Judge, arena: Arena) -> list[str]:
    used = judge.library & judge.trace.library_operations if judge.spec.library is None else judge.library
    settings = f"{'training' if judge.spec.training else 'eval'} mode, TF32 {'on' if judge.spec.tf32 else 'off'}"
    return [
        *judge.trace.summary(),
        f"Timed at {arena.size}, in {settings}. Tolerance: {arena.relative_tolerance:g}.",
        f"Also tested at sizes like: {' | '.join(map(str, judge.tested)) or 'none'}.",
        f"May be left to PyTorch: allocation, views and copies{''.join(f', {name}' for name in sorted(used))}.",
    ]


def measure(judge: Judge, harness: Harness, source: str, wait_for_quiet: Callable[[], None]) -> Outcome:
    card, arena = harness.gpu.card, Arena(judge.problem.timed, "cuda")
    contender = judge.contender(arena, source)
    mine = sampler(judge, harness, contender)
    if "signed" in judge.patterns:
        mine("signed")
    samplers: list[Callable[[], Sample]] = [mine]
    if judge.job.rival is not None:
        blamed = judge.blaming("The best attempt so far", "Run `kbtool trial revert`.")
        samplers.append(
            blamed(blamed(lambda: sampler(judge, harness, judge.contender(arena, judge.job.rival or "")))())
        )
    baselines = _baselines(judge, harness, arena)
    with ExitStack() as owner:
        copy_sampler, copied_bytes = copier(harness, owner)
        wait_for_quiet()
        copied, *rows = timed_rows([copy_sampler, *samplers, *baselines.values()], card)
    row, time_us = rows[0], median(rows[0].samples_us)
    row.needed_bytes, row.needed_flop = judge.trace.needed_bytes, judge.trace.needed_flop or None
    try:
        refuse_impossible(row, Work(math=judge.trace.math), card)
    except KbError:
        # Every timed output was right, so it is the count that is too high: algebra can save what eager does.
        judge.notes.append("It needs fewer bytes or FLOP than the reference's operations, so no ceiling is shown.")
        row.needed_bytes = row.needed_flop = None
    if left := sorted(contender.watch.operations.keys() & judge.library) if contender.is_watched else []:
        judge.notes.append(f"It leaves {', '.join(left)} to PyTorch's libraries.")
    return Outcome(
        status="verified",
        checks=[*judge.checks(timed=True), "every timed replay, on new inputs"],
        samples_us=row.samples_us,
        rival_samples_us=rows[1].samples_us if len(samplers) > 1 else [],
        baselines_us={name: each.samples_us for name, each in zip(baselines, rows[len(samplers) :], strict=True)},
        disturbed="the card was throttled" * any(each.throttled for each in rows),
        card=card,
        copy_gbs=round(copied_bytes / median(copied.samples_us) / 1e3, 1),
        needed_bytes=row.needed_bytes,
        needed_flop=row.needed_flop,
        math=judge.trace.math,
        operators=judge.trace.operators,
        facts=_facts(judge, arena) if judge.job.rival is None else [],
        profiled=_static(contender.watch.kernels, harness, time_us),
    )


def screen(judge: Judge, harness: Harness, report: Callable[[float | None], None]) -> None:
    """At the timed size alone, since each size is compiled anew. Stops after a fault, which ends the context."""
    with torch.no_grad():
        arena = Arena(judge.problem.timed, "cuda")

    def quick(source: str) -> Outcome:
        sample = sampler(judge, harness, judge.contender(arena, source))
        return Outcome(status="verified", samples_us=[sample().time_us for _ in range(SCREENING_SAMPLES)])

    for source in judge.job.candidates:
        samples_us = judge.judged(lambda: quick(source)).samples_us  # noqa: B023 - it is called at once
        report(median(samples_us) if samples_us else None)
        if not harness.gpu.is_alive():
            return

"""Samples in turn until each variant is steady, and what is made of them. No device is needed to test it."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from kbtool.errors import KbError
from kbtool.evidence import statistics
from kbtool.evidence.record import Row
from kbtool.hardware.card import Card
from kbtool.spec.experiment import Work


@dataclass(frozen=True)
class Sample:
    """One timed run, with the clock and the readings that came with it."""

    time_us: float
    clock_mhz: float | None = None
    readings: dict[str, float] = field(default_factory=dict)


def _usable(samples: Sequence[Sample], card: Card) -> tuple[Sequence[Sample], bool]:
    """The samples to keep, and whether throttled ones had to be among them."""
    clocks = [sample.clock_mhz or card.clock_mhz for sample in samples]
    kept = [samples[at] for at in statistics.unthrottled(clocks, card.clock_mhz)]
    return (kept, False) if len(kept) >= min(len(samples), statistics.MIN_SAMPLES) else (samples, True)


def take_turns(samplers: Sequence[Callable[[], Sample]], card: Card) -> list[list[Sample]]:
    """Drift in temperature or clock then falls on all variants alike. All go on until the last is steady."""
    samples: list[list[Sample]] = [[] for _ in samplers]
    spent_seconds = [0.0] * len(samplers)

    def is_steady(at: int) -> bool:
        kept, throttled = _usable(samples[at], card)
        waiting_for_clock = throttled and not is_spent(at)
        return not waiting_for_clock and statistics.is_enough([each.time_us for each in kept], spent_seconds[at])

    def is_spent(at: int) -> bool:
        count = len(samples[at])
        out_of_time = count >= statistics.MIN_SAMPLES and spent_seconds[at] >= statistics.MAX_SECONDS
        return out_of_time or count >= statistics.MAX_SAMPLES

    while not all(is_spent(at) or is_steady(at) for at in range(len(samplers))):
        for at, sampler in enumerate(samplers):
            if not is_spent(at):
                started = time.perf_counter()
                samples[at].append(sampler())
                spent_seconds[at] += time.perf_counter() - started
    return samples


def store_samples(row: Row, samples: Sequence[Sample], card: Card) -> None:
    kept, row.throttled = _usable(samples, card)
    row.dropped_samples = len(samples) - len(kept)
    row.samples_us = [float(f"{sample.time_us:.6g}") for sample in kept]
    if clocks := [sample.clock_mhz for sample in kept if sample.clock_mhz]:
        row.clock_mhz = round(statistics.median(clocks))
    for name in kept[0].readings:
        middle = statistics.median([sample.readings[name] for sample in kept])
        row.readings[name] = middle if math.isfinite(middle) else None


def refuse_impossible(row: Row, work: Work, card: Card) -> None:
    """A rate above the card's means that the kernel skips work, or that its needs are overstated."""
    time_us, clock_mhz = statistics.median(row.samples_us), max(card.clock_mhz, row.clock_mhz or 0)
    gbs, tflops = (row.needed_bytes or 0) / time_us / 1e3, (row.needed_flop or 0) / time_us / 1e6

    def refuse(rate: float, peak: float, unit: str, key: str) -> NoReturn:
        raise KbError(
            f"{row.label} would run at {rate:,.0f} {unit}, and this card cannot pass {peak:,.0f}."
            f" Check `{key}`, and that the kernel does all of the work."
        )

    # Up to an L2's worth of writes may still be on their way to DRAM when the kernel ends.
    from_dram = work.bytes_from != "chip" and work.cache != "warm" and card.dram_peak_gbs > 0
    if from_dram and gbs - card.l2_bytes / time_us / 1e3 > card.dram_peak_gbs:
        refuse(gbs, card.dram_peak_gbs, "GB/s", "bytes")
    if gbs > (peak := card.peak_chip_gbs(clock_mhz)):
        refuse(gbs, peak, "GB/s", "bytes")
    if tflops > (peak := card.peak_tflops(work.math or "fp32", clock_mhz)):
        refuse(tflops, peak, "TFLOP/s", "flop")

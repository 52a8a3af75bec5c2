"""What every back end on an NVIDIA card times in the same way."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from kbtool.evidence.record import Row
from kbtool.evidence.sampling import Sample, store_samples, take_turns
from kbtool.gpu.harness import Harness
from kbtool.hardware.card import Card
from kbtool.spec.plan import card_scope


def copier(harness: Harness, owner: ExitStack) -> tuple[Callable[[], Sample], int]:
    """A device-to-device copy, whose rate is the bandwidth ceiling, and the bytes that it moves."""
    gpu = harness.gpu
    size_bytes = int(card_scope(gpu.card, gpu.card.memory_bytes)["big_bytes"])
    source, target = gpu.alloc(size_bytes, owner), gpu.alloc(size_bytes, owner)
    harness.randomize(source, size_bytes)
    gpu.copy(target, source, size_bytes)

    def sample() -> Sample:
        harness.flush()
        return Sample(*harness.time(partial(gpu.copy, target, source, size_bytes)))

    return sample, 2 * size_bytes


def timed_rows(samplers: Sequence[Callable[[], Sample]], card: Card) -> list[Row]:
    rows = [Row(experiment="", variant="It") for _ in samplers]
    for row, samples in zip(rows, take_turns(samplers, card), strict=True):
        store_samples(row, samples, card)
    return rows

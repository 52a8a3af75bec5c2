"""The copy that every back end on an NVIDIA card times beside a candidate."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from kbagent.judging.bench import Sampler
from kbtool.evidence.sampling import Sample
from kbtool.gpu.harness import Harness
from kbtool.spec.plan import card_scope


@contextmanager
def copy_sampler(harness: Harness) -> Iterator[tuple[Sampler, int]]:
    """A device-to-device copy, whose rate is the bandwidth ceiling, and the bytes that it moves."""
    gpu = harness.gpu
    size_bytes = int(card_scope(gpu.card, gpu.card.memory_bytes)["big_bytes"])
    with ExitStack() as owner:
        source, target = gpu.alloc(size_bytes, owner), gpu.alloc(size_bytes, owner)
        harness.randomize(source, size_bytes)
        gpu.copy(target, source, size_bytes)

        def sample() -> Sample:
            harness.flush()
            return Sample(*harness.time(partial(gpu.copy, target, source, size_bytes)))

        yield sample, 2 * size_bytes

"""Loads that the interpreter would let pass: outside a tensor, or of what another program has stored."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
from triton.runtime import interpreter

from kbagent.backends.torch.device.memory import Guarded
from kbagent.judging.failures import Untestable
from kbtool.errors import KbError

RACE = """A program reads what another program of the same launch stores. That is a race, since a GPU runs them in no \
order. Use tl.atomic_add, or a second launch."""


def _addresses(pointers: Any, mask: Any) -> Any:
    return pointers.data[np.broadcast_to(mask.data, pointers.data.shape).astype(bool)]


class _Launch:
    """The interpreter runs one program after another, so a race gives the right answer there."""

    def __init__(self) -> None:
        self.writers: dict[int, tuple[int, int, int]] = {}
        self.low, self.high = 2**63, 0
        self.has_atomics = False
        """They may be a lock, which orders the programs."""

    def store(self, addresses: Any, program: tuple[int, int, int]) -> None:
        if addresses.size and not self.has_atomics:
            self.writers.update(dict.fromkeys(addresses.tolist(), program))
            self.low, self.high = min(self.low, int(addresses.min())), max(self.high, int(addresses.max()))

    def is_race(self, addresses: Any, program: tuple[int, int, int]) -> bool:
        near = addresses[(addresses >= self.low) & (addresses <= self.high)]
        return not self.has_atomics and bool(set(map(self.writers.get, near.tolist())) - {None, program})


def check_accesses(guards: Callable[[], list[Guarded]]) -> None:
    builder, launch = interpreter.InterpreterBuilder, _Launch()

    def start(*_: Any) -> None:
        nonlocal launch
        launch = _Launch()

    def load(running: Any, pointers: Any, mask: Any, *_: Any) -> None:
        read = _addresses(pointers, mask)
        for guarded in guards():
            if any(((read >= low) & (read < high)).any() for low, high in guarded.band_addresses):
                raise KbError(f"It reads outside {guarded.name}. Mask the loads.")
        if launch.is_race(read, running.grid_idx):
            raise KbError(RACE)

    def store(running: Any, pointers: Any, value: Any, mask: Any, *_: Any) -> None:
        launch.store(_addresses(pointers, mask), running.grid_idx)

    def atomic(*_: Any) -> None:
        launch.has_atomics = True

    def precede(name: str, first: Callable[..., None]) -> None:
        method = getattr(builder, name)

        def both(*args: Any, **kwargs: Any) -> Any:
            first(*args)
            return method(*args, **kwargs)

        setattr(builder, name, both)

    precede("set_grid_dim", start)
    precede("create_masked_load", load)
    precede("create_masked_store", store)
    precede("create_atomic_rmw", atomic)
    precede("create_atomic_cas", atomic)


@contextmanager
def limited_work(most_loads: int | None) -> Iterator[None]:
    """Gives up on a run that would take the interpreter long."""
    builder = interpreter.InterpreterBuilder
    load, loads = builder.create_masked_load, 0

    def counted(running: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal loads
        loads += 1
        if most_loads and max(loads, 2 * math.prod(running.grid_dim)) > most_loads:
            raise Untestable("It is too large for the interpreter.")
        return load(running, *args, **kwargs)

    with patch.object(builder, "create_masked_load", counted):
        yield

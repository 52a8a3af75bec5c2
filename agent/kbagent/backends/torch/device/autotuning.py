"""Autotuned kernels where times mean nothing: in the interpreter, and under a sanitizer."""

import random
from collections.abc import Callable
from typing import Any

from triton.runtime import Autotuner


def tune_by_chance() -> None:
    """Each configuration runs once, and any of them may win."""

    def once(call: Callable[[], None], **_: Any) -> list[float]:
        call()
        return [random.random()] * 3

    Autotuner.do_bench = staticmethod(once)

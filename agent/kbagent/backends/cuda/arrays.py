"""Inputs that the host makes, and how outputs are judged there. Nothing here needs a GPU."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kbagent.backends.cuda.plans import Size
from kbagent.tasks.spec import Special, inside
from kbtool.errors import KbError

SPECIAL_SHARE = 0.002  # of an input's elements: enough to be met, and few enough to leave most outputs finite
MOMENT_SIGMAS = 6  # two honest samples differ by more about once in 500 million comparisons
# A lone sum of signed values is now and then near zero by chance, so its size is taken over several inputs.
FEW_ELEMENTS, SCALE_DRAWS = 16, 4
Array = NDArray[Any]


def to_values(stored: Array, dtype: str) -> Array:
    return (stored.astype(np.uint32) << 16).view(np.float32) if dtype == "bfloat16" else stored


def to_stored(values: Array, dtype: str) -> Array:
    if dtype != "bfloat16":
        with np.errstate(all="ignore"):
            return np.ascontiguousarray(values, dtype).ravel()
    bits = np.ascontiguousarray(values, np.float32).ravel().view(np.uint32)
    return np.where(np.isnan(values).ravel(), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def host_input(size: Size, name: str, folder: Path, random: np.random.Generator) -> Array | None:
    """Nothing where the device's generator does the job."""
    spec, buffer = size.spec.buffers[name], size.buffers[name]
    if spec.file:
        path = inside(folder, re.sub(r"\{(\w+)\}", lambda m: str(size.scope.get(m[1], m[0])), spec.file))
        try:
            values = np.load(path, allow_pickle=False)
        except (OSError, ValueError, EOFError) as error:
            raise KbError(f"Cannot read the saved array {path.name}: {error}. Save it with numpy.save.") from error
        if not isinstance(values, np.ndarray) or values.size != buffer.count:
            raise KbError(
                f"{path.name} is not one array of {buffer.count:,} elements, as '{name}' has at {size}. Mend one."
            )
        return values
    if spec.fill == "permutation":
        return random.permutation(buffer.count)
    if spec.fill == "offsets":
        inner = np.sort(random.integers(int(buffer.low), int(buffer.high) + 1, max(buffer.count - 2, 0)))
        return np.concatenate([[buffer.low], inner, [buffer.high]])[: buffer.count]
    return None


def with_special(values: Array, special: Special, random: np.random.Generator) -> Array:
    if special == "zeros":
        return np.zeros_like(values)
    changed = values.copy()
    changed[random.integers(0, values.size, math.ceil(SPECIAL_SHARE * values.size))] = float(special)
    return changed


def unwritten(stored: Array) -> Array:
    """Where a float buffer still holds its poison."""
    bits = stored.view(f"uint{8 * stored.itemsize}")
    return np.asarray(bits == np.iinfo(bits.dtype).max)


def difference(got: Array, want: Array, tolerance: float, scale: float) -> str | None:
    """Where the reference is not finite, reordering may turn an infinity into NaN, so either passes."""
    if got.dtype.kind == "f":
        x, y = got.astype(np.float64), want.astype(np.float64)
        with np.errstate(all="ignore"):
            close = np.abs(x - y) <= tolerance * (np.abs(y) + scale)
        wrong = ~np.where(np.isfinite(y), close, ~np.isfinite(x) & (x != -y))
    else:
        wrong = got != want
    if not wrong.any():
        return None
    at = int(wrong.argmax())
    limit = f"by more than the tolerance of {tolerance:g}" if got.dtype.kind == "f" else "(integers must be exact)"
    example = f"element {at:,} is {got[at]:.9g}, not {want[at]:.9g}"
    return f"{int(wrong.sum()):,} of {got.size:,} elements differ {limit}; {example}"


def moments_difference(got: Array, want: Array) -> str | None:
    """For kernels that draw random numbers: the first four moments agree within their sampling error."""
    x, y = got.astype(np.float64), want.astype(np.float64)
    if not np.isfinite(x).all():
        return "it holds values that are not finite"
    centre, spread = y.mean(), y.std() or 1.0
    for power, name in enumerate(("mean", "variance", "skew", "kurtosis"), 1):
        a, b = ((x - centre) / spread) ** power, ((y - centre) / spread) ** power
        if abs(a.mean() - b.mean()) > MOMENT_SIGMAS * math.sqrt((a.var() + b.var()) / x.size) + 1e-6:
            return f"its {name} is not the reference's ({a.mean():.4g} against {b.mean():.4g}, standardized)"
    return None

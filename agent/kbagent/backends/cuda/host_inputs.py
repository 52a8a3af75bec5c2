"""The inputs that the host makes: saved arrays, permutations and offsets."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kbagent.backends.cuda.plans import KernelAtSize
from kbagent.tasks.spec import inside
from kbtool.errors import KbError

Array = NDArray[Any]


def host_input(size: KernelAtSize, name: str, folder: Path, random: np.random.Generator) -> Array | None:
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

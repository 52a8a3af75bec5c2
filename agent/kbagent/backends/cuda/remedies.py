"""The changes that need no understanding of the kernel. Each may well break it: verification decides."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from kbagent.backends.cuda.candidate import CandidateSettings, with_settings
from kbtool.spec.experiment import Launch
from kbtool.toolchain.cpp import masked

_BLOCKS: dict[int, list[tuple[int, ...]]] = {
    1: [(32,), (64,), (128,), (256,), (512,), (1024,)],
    2: [(32, 4), (32, 8), (32, 16), (16, 16), (8, 32), (4, 32)],
}
_WAVES = (1, 4, 16)
_REGISTER_CAPS = (32, 40, 64, 96, 128)  # each is the last count at which another step of warps fits
_UNROLLS = (4, 16)
_DOUBLE_LITERAL = re.compile(r"(?<![\w.])(?:(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)(?![\w.])")


@dataclass(frozen=True)
class Kernel:
    """A source and its launches, which a remedy changes."""

    source: str
    settings: CandidateSettings
    hot: int
    """The launch that takes longest."""

    @property
    def launch(self) -> Launch:
        return self.settings.launches[self.hot]

    def relaunched(self, **changes: Any) -> str:
        launches = [each.model_dump(exclude_defaults=True) for each in self.settings.launches]
        launches[self.hot] |= changes
        return with_settings(self.source, {"launches": launches})

    def with_option(self, option: str) -> str:
        kept = [each for each in self.settings.options if each.partition("=")[0] != option.partition("=")[0]]
        return with_settings(self.source, {"options": [*kept, option]})


Changes = Iterator[tuple[str, str]]
"""What was changed, and the new source."""


def _block_size(kernel: Kernel) -> Changes:
    block = kernel.launch.block
    grid = [*kernel.launch.grid, *["1"] * (len(block) - len(kernel.launch.grid))]
    for shape in _BLOCKS.get(len(block), []):
        if list(map(str, shape)) != block:
            name = "×".join(map(str, shape))
            same_threads = [f"ceil_div(({g}) * ({b}), {new})" for g, b, new in zip(grid, block, shape, strict=False)]
            yield f"blocks of {name}", kernel.relaunched(block=list(shape), grid=same_threads + grid[len(shape) :])
            if "+= blockDim" in " ".join(kernel.source.split()):  # a block strides over its own part
                yield f"blocks of {name} on the same grid", kernel.relaunched(block=list(shape))


def _grid_size(kernel: Kernel) -> Changes:
    if len(kernel.launch.grid) == 1 and "gridDim" in kernel.source:
        for waves in _WAVES:
            yield (
                f"a grid of {waves} × the resident blocks",
                kernel.relaunched(grid=f"{waves} * blocks_per_sm * sm_count"),
            )


def _drop_register_cap(kernel: Kernel) -> Changes:
    source = re.sub(r"(__launch_bounds__\s*\([^,()]+),[^()]+\)", r"\1)", kernel.source)
    source = re.sub(r"__maxnreg__\s*\([^()]*\)", "", source)
    options = [each for each in kernel.settings.options if not each.startswith("--maxrregcount")]
    yield (
        "no register cap",
        source if options == kernel.settings.options else with_settings(source, {"options": options}),
    )


def _register_cap(kernel: Kernel) -> Changes:
    for cap in _REGISTER_CAPS:
        yield f"at most {cap} registers", kernel.with_option(f"--maxrregcount={cap}")


def _unroll(kernel: Kernel) -> Changes:
    for count in _UNROLLS:
        lines: list[str] = []
        for line in kernel.source.split("\n"):
            if re.match(r"\s*for\s*\(", line) and not (
                lines and ("#pragma unroll" in lines[-1] or lines[-1].endswith("\\"))
            ):
                lines.append(f"#pragma unroll {count}")
            lines.append(line)
        yield f"loops unrolled {count} times", "\n".join(lines)


def _option(option: str, meaning: str) -> Callable[[Kernel], Changes]:
    def changes(kernel: Kernel) -> Changes:
        if option not in kernel.settings.options:
            yield f"{option} ({meaning})", kernel.with_option(option)

    return changes


def _float_literals(kernel: Kernel) -> Changes:
    source = kernel.source
    for literal in reversed(list(_DOUBLE_LITERAL.finditer(masked(source)))):
        source = f"{source[: literal.end()]}f{source[literal.end() :]}"
    yield "float literals", source


REMEDIES: dict[str, Callable[[Kernel], Changes]] = {
    "block-size": _block_size,
    "grid-size": _grid_size,
    "drop-register-cap": _drop_register_cap,
    "register-cap": _register_cap,
    "unroll": _unroll,
    "restrict": _option("--restrict", "callers must not pass overlapping buffers"),
    "fast-math": _option("--use_fast_math", "within the tolerance"),
    "float-literals": _float_literals,
}

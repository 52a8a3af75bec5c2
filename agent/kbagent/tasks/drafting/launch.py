"""A launch that covers the sizes, as the kernel's use of its block and thread indices suggests."""

import re

from kbagent.tasks.drafting.signature import SCALARS, Signature
from kbagent.tasks.drafting.sizes import GuessedSizes, task_name
from kbagent.tasks.drafting.source import Item, enclosed, split

BLOCKS = (256, 1024, 512, 128, 64)  # the first that the kernel's launch bounds allow is the one in use
BLOCK_WIDTH = 16  # of a block with two dimensions
WARP = 32


def _fixed_block(code: str, axes: str, signature: Signature, limit: int) -> list[int] | None:
    """A constant step between blocks fixes their size, and shared arrays are mostly sized for one."""
    steps = [re.search(rf"blockIdx\.{axis}\s*\*\s*(\w+)\s*\+\s*threadIdx\.{axis}", code) for axis in axes]
    stated = [signature.number(step[1]) if step else None for step in steps]
    if all(stated):
        return [each or 1 for each in stated]
    shared = re.search(r"__shared__[^;\[]*\[([^\]]+)\]", code)
    if not (side := signature.number(shared[1]) if shared else None):
        return None
    return [side if WARP < side <= limit else min(BLOCKS[0], limit)] if axes == "x" else [min(side, WARP)] * 2


def _grid(sizes: GuessedSizes, block: list[str]) -> list[str]:
    axes = next((each for each in ("xyz", "xy", "x") if f"blockIdx.{each[-1]}" in sizes.body.code), "")
    grid = []
    for at, axis in enumerate(axes):
        size, per_thread = sizes.body.axis(axis)
        if not size and axes == "x":
            size = sizes.most if per_thread else sizes.names[0]
        size = size or sizes.names[(-1 - at) % len(sizes.names)]
        grid.append(f"ceil_div({size}, {block[at]})" if per_thread and at < len(block) else size)
    return grid or ["1"]


def guess_launch(kernel: Item, signature: Signature, sizes: GuessedSizes) -> tuple[dict[str, object], list[int]]:
    """The launch, and the values of its `block` knob, if it can have one."""
    code, bounds = sizes.body.code, re.search(r"__launch_bounds__\s*\(", kernel.code)
    bound = split(enclosed(kernel.code, bounds.end() - 1)) if bounds else []
    limit = (signature.number(bound[0]) if bound else None) or max(BLOCKS)
    axes = "xy" if "threadIdx.y" in code else "x"
    fixed = _fixed_block(code, axes, signature, limit)
    tuned = ["block"] if axes == "x" else [str(BLOCK_WIDTH), f"block // {BLOCK_WIDTH}"]
    block = [str(each) for each in fixed] if fixed else tuned
    launch: dict[str, object] = {"kernel": signature.name, "grid": _grid(sizes, block), "block": block}
    if re.search(r"extern\s+__shared__", code):
        launch["smem"] = " * ".join(["8", *(f"({each})" if " " in each else each for each in block)])
    launch["args"] = [
        task_name(each.name) if each.is_pointer else f"{SCALARS[each.dtype]}({task_name(each.name)})"
        for each in signature.parameters
    ]
    return launch, [] if fixed else [each for each in BLOCKS if each <= limit] or [limit]

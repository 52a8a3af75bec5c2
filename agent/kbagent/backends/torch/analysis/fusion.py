"""Which operations fit in one kernel, and the traffic that this saves."""

from collections.abc import Collection, Sequence
from typing import Literal

from pydantic import BaseModel

from kbagent.backends.torch.analysis.aten import PRODUCTS
from kbagent.backends.torch.analysis.recording import Step, Value, read_once

Template = Literal["elementwise", "reduction", "matmul"]
_ALONG_ROWS = ("reduction", "softmax", "normalization", "scan")


class Group(BaseModel):
    """Operations that one kernel can do together."""

    plan: Literal["fuse", "epilogue", "library", "single", "triton"]
    """`epilogue` is a product with the elementwise work after it; `single` has no neighbour to fuse with."""
    operations: list[int]
    """Their numbers in the list of operations, from 1."""
    names: list[str]
    saved_bytes: int


def _joins(step: Step, group: list[Step]) -> bool:
    first = group[0]
    if step.is_library or "triton" in (step.operator, first.operator):
        return False
    if first.is_library:
        made = {value for each in group for value in each.writes}
        return first.name in PRODUCTS and step.operator == "elementwise" and bool(made.intersection(step.reads))
    # A kernel holds one kind of row. A total over all rows can still follow, by atomic additions.
    rows = [each.axes for each in group if each.axes]
    if "all" in rows:
        total = next(each for each in group if each.axes == "all")
        return sum(step.writes.values()) <= sum(total.writes.values()) and step.axes is None
    return not rows or step.axes in (None, "all") or (step.axes == rows[-1] and step.operator in _ALONG_ROWS)


def groups(steps: Sequence[Step], results: Collection[Value]) -> list[Group]:
    runs: list[list[int]] = []
    members: list[Step] = []
    for at, step in enumerate(steps):
        if not (members and _joins(step, members)):
            runs.append([])
            members = []
        runs[-1].append(at)
        members.append(step)
    last_read = {value: at for at, step in enumerate(steps) for value in step.reads}
    found = []
    for run in runs:
        inside = [steps[at] for at in run]
        made = {value: count for step in inside for value, count in step.writes.items()}
        read = {value: count for value, count in read_once(inside).items() if value not in made}
        kept = sum(count for value, count in made.items() if value in results or last_read.get(value, 0) > run[-1])
        saved = sum(step.bytes for step in inside) - sum(read.values()) - kept if len(run) > 1 else 0
        names = [step.name for step in inside]
        found.append(Group(plan=_plan(inside), operations=[at + 1 for at in run], names=names, saved_bytes=saved))
    return found


def _plan(steps: list[Step]) -> Literal["fuse", "epilogue", "library", "single", "triton"]:
    if steps[0].operator == "triton":
        return "triton"
    if steps[0].is_library:
        return "epilogue" if len(steps) > 1 else "library"
    return "fuse" if len(steps) > 1 else "single"


def template(steps: Sequence[Step]) -> Template | None:
    """For the work that is worth writing: beside a convolution, that is what follows it."""
    if not steps or any(step.operator == "triton" for step in steps):
        return None
    own = [step for step in steps if not step.is_library]
    if any(step.name in PRODUCTS for step in steps) or not own:
        return "matmul"
    return "reduction" if any(step.operator in _ALONG_ROWS for step in own) else "elementwise"


def foldable_product(steps: Sequence[Step]) -> tuple[Step, Step] | None:
    """A product whose result is only scaled and summed: summing an operand first leaves far less to multiply."""
    readers: dict[Value, list[Step]] = {}
    for step in steps:
        for value in step.reads:
            readers.setdefault(value, []).append(step)
    for product in (step for step in steps if step.name in PRODUCTS):
        step = product
        while len(after := readers.get(next(iter(step.writes), (0, 0)), [])) == 1:
            step = after[0]
            if step.name in ("sum", "mean", "avg_pool2d") and step.axes:
                return product, step
            if step.name not in ("mul", "div", "add", "sub", "neg") or len(step.inputs) > 1:
                break
    return None

"""Each pointer's role, length and generator."""

import re
from dataclasses import dataclass

from kbagent.tasks.drafting.signature import Parameter
from kbagent.tasks.drafting.sizes import BYTE_VALUES, GuessedSizes, is_offsets, task_name
from kbtool.spec.experiment import item_bytes

_INDICES = r".*(idx|index|indices|ids?|cols?|labels?|targets?|perm.*)"
_BORDER = re.compile(r"\w\s*[<>]=?\s*(\d|\w+\s*-\s*\w)")  # as in a stencil, which leaves some outputs unwritten


@dataclass(frozen=True)
class Guessed:
    """The task.yaml keys guessed for one buffer, and what the user should check."""

    keys: dict[str, object]
    moved_bytes: int
    """For each element."""
    doubt: str


def _generator(pointer: Parameter, pointers: list[Parameter], sizes: GuessedSizes) -> dict[str, object]:
    if pointer.is_bool:
        return {"low": 0, "high": 2}
    if is_offsets(pointer):
        return {"fill": "offsets", "low": 0, "high": "entries"}
    uses = [use for other in pointers for use in sizes.body.uses(task_name(other.name))]
    indexed = {use.kind for use in uses if re.search(rf"\b{task_name(pointer.name)}\b", sizes.body.expanded(use.index))}
    if "int" not in pointer.dtype or not (indexed or re.fullmatch(_INDICES, pointer.name.lower())):
        return {"low": 0, "high": BYTE_VALUES} if pointer.dtype == "uint8" else {}
    if "write" in indexed:  # a repeated index would be a race
        return {"fill": "permutation"}
    small = {"uint8": BYTE_VALUES, "int8": BYTE_VALUES // 2}.get(pointer.dtype)
    return {"low": 0, "high": small or sizes.bins or sizes.extreme("min")}


def _count(pointer: Parameter, sizes: GuessedSizes) -> str | None:
    if is_offsets(pointer):
        return f"{sizes.body.axis('x')[0] or sizes.names[0]} + 1"
    extents = {sizes.body.extent(use.index) for use in sizes.body.uses(task_name(pointer.name))}
    extents = extents - {"1"} or extents
    return extents.pop() if len(extents) == 1 else None


def guess_buffer(pointer: Parameter, pointers: list[Parameter], sizes: GuessedSizes) -> Guessed:
    uses, count = sizes.body.uses(task_name(pointer.name)), _count(pointer, sizes)
    kinds, doubts = {use.kind for use in uses}, [] if count else ["the count is a guess"]
    made: dict[str, object] = {}
    if pointer.is_const or kinds <= {"read"}:
        role, made = "in", _generator(pointer, pointers, sizes)
        doubts += ["the values must be valid for the kernel"] * bool(made)
    elif kinds == {"write"} and count and not _BORDER.search(sizes.body.code):
        role = "out"
    else:
        role = "both"
        if kinds == {"update"} and "atomic" in sizes.body.code:
            made = {"fill": "zeros"}
            has_bytes = any(each.dtype == "uint8" and each is not pointer for each in pointers)
            count = count or (str(BYTE_VALUES) if has_bytes else sizes.bins)
        if not count and any(use.index.strip() == "blockIdx.x" for use in uses):
            doubts.append("one value a block ties every candidate to this grid")
    count = f"{pointer.width} * " * (pointer.width > 1) + (count or sizes.most)
    passes = 1 + (role == "both" and bool(kinds & {"read", "update"}))
    keys = {"role": role, "dtype": pointer.dtype, "count": count, **made}
    return Guessed(keys, passes * item_bytes(pointer.dtype), "; ".join(doubts))

"""The guesses as a task.yaml, with a comment wherever the user has to check one."""

import json
import re
from collections import Counter

from kbagent.tasks.drafting.buffers import guess_buffer
from kbagent.tasks.drafting.launch import guess_launch
from kbagent.tasks.drafting.signature import Signature
from kbagent.tasks.drafting.sizes import GuessedSizes, task_name
from kbagent.tasks.drafting.source import Item
from kbtool.errors import KbError


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_flow(each)}' for key, each in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return json.dumps(value) if re.search(r"[,:<]", str(value)) else str(value)


def _line(key: str, value: object, check: str) -> str:
    return f"{key}: {_flow(value)}{f'  # check: {check}' if check else ''}\n" if value else ""


def task_text(kernel: Item, signature: Signature, file_name: str) -> str:
    sizes, pointers = GuessedSizes(signature, kernel.body), [each for each in signature.parameters if each.is_pointer]
    buffers = {task_name(each.name): guess_buffer(each, pointers, sizes) for each in pointers}
    if all(each.keys["role"] == "in" for each in buffers.values()):
        raise KbError(f"'{signature.name}' writes through none of its parameters, so there is nothing to compare.")
    moved = Counter[str]()
    for each in buffers.values():
        moved[str(each.keys["count"])] += each.moved_bytes
    needed = " + ".join(f"{size} * {f'({count})' if '+' in count else count}" for count, size in moved.items())
    launch, blocks = guess_launch(kernel, signature, sizes)
    symbols = {
        task_name(each.name): {"role": "in", "dtype": each.dtype, "count": length * each.width, "symbol": each.name}
        for each, length in signature.symbols
    }
    lines = [
        f"# Guessed from {json.dumps(file_name)}. Compare it with your host code. See docs/optimizing.md.\n",
        f"title: {json.dumps(signature.name)}\n",
        "sizes:\n",
        _line("  timed", sizes.timed(), "use the size that matters to you"),
        _line("  tested", sizes.tested(), "if the kernel needs multiples of a tile, list only those"),
        _line("params", sizes.params, "use your own values"),
        _line("knobs", blocks and {"block": blocks}, "the first is in use"),
        "buffers:  # `out` must be written in full; `both` starts with values, and may be written in part\n",
        *(_line(f"  {name}", each.keys, each.doubt) for name, each in buffers.items()),
        *(_line(f"  {name}", keys, "random values stand in for the host's") for name, keys in symbols.items()),
        _line("bytes", needed, "the least that the job must move"),
        "# flop: the least arithmetic that the job needs, if that may be its limit\n",
        "launches:  # check: as in your <<<grid, block, smem>>>\n",
        f"  - {_flow(launch)}\n",
    ]
    return "".join(lines)

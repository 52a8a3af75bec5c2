"""A captured model as text."""

import re
import shlex
from collections import Counter

from kbagent.capturing.pytorch.ranking import ModuleTime, short_class
from kbagent.capturing.pytorch.result import CapturedModel
from kbtool.profiles.names import function_name
from kbtool.wording import counted, number

MOSTLY_IDLE_PCT = 50
LEAST_SHOWN_US = 0.1
SHOWN_ROWS, SHOWN_ITEMS, SHOWN_KERNELS = 15, 6, 3
_LIBRARY_KERNEL = re.compile(r"at::|at_cuda|cutlass|cudnn|cublas|nvjet|nccl|fmha|flash|gemm|gemv|xmma|cub::|^triton_")


def duration(time_us: float) -> str:
    if 0 < time_us < LEAST_SHOWN_US:
        return f"<{LEAST_SHOWN_US} µs"
    return f"{number(time_us / 1000)} ms" if time_us >= 1000 else f"{number(time_us)} µs"


def _few(items: list[str], most: int = SHOWN_ITEMS) -> str:
    return ", ".join([*items[:most], *["…"] * (len(items) > most)])


def label(names: list[str], class_name: str, prefix: str = "") -> str:
    """One name for each place in a repeated block, so that any can be given to --module."""
    if names == [""]:
        return f"{short_class(class_name)} (top level)"
    firsts = {re.sub(r"\b\d+\b", "*", name): name for name in reversed(names)}.values()
    shown = [f"{prefix}{name}".strip(".") for name in names if name in firsts]
    return f"{_few(shown, 2)} ({short_class(class_name)}{f' ×{len(names)}' * (len(names) > 1)})"


def _opening(found: CapturedModel) -> list[str]:
    over = f"Mean of {counted(found.steps, 'step')}" if found.steps > 1 else "From one step"
    if found.clock == "cpu":
        return [
            "The model ran on the CPU, so these are CPU times. A GPU may rank its modules quite differently.",
            f"{over}: {duration(found.time_us)} of CPU time in operations.",
        ]
    lines = [f"{found.card}. {over}: {duration(found.time_us)} of GPU time."]
    if found.idle_pct is None or found.step_us is None:
        return lines
    idle = f"{found.idle_pct:.0f}% of each step of {duration(found.step_us)}"
    if found.idle_pct < MOSTLY_IDLE_PCT:
        return [f"{lines[0]} The GPU is idle for {idle}."]
    mode = " Without torch.compile, that is: compiled, the host has less to do." if found.compiled else ""
    advice = (
        "Faster kernels will not help until the host keeps it busy. Look at data loading, at waits such as .item(), and"
        " at many small launches, which a larger batch or CUDA graphs cure."
    )
    return [f"The GPU is mostly idle: it runs nothing for {idle}.{mode}", advice, "", *lines]


def _work(row: ModuleTime) -> str:
    if row.is_library:
        return "library call"
    counts = Counter(row.operations)
    operations = _few([name + f" ×{count}" * (count > 1) for name, count in counts.items()])
    group = f"fusable group with {_few(row.includes, 3)}" if row.includes else "fusable" * (len(row.operations) > 1)
    return f"{group}: {operations}" if group else operations


def _table(found: CapturedModel) -> list[str]:
    on_gpu = found.clock == "gpu"
    columns = {"GPU time" if on_gpu else "CPU time": "time_us"}
    if any(each.backward_us for each in found.modules):
        columns |= {"Forward": "forward_us", "Backward": "backward_us"}
    if any(each.floor_us is not None for each in found.modules):
        columns |= {"Floor": "floor_us", "Headroom": "headroom_us"}
    has_several = len({each.model for each in found.modules if any(each.names)}) > 1
    rows = [["Share", *columns, "Module: its own work"]]
    for row in found.modules[:SHOWN_ROWS]:
        times = [duration(getattr(row, field)) if getattr(row, field) else "-" for field in columns.values()]
        name = label(row.names, row.class_name, f"{short_class(row.model)}." * has_several)
        rows.append([f"{row.share_pct:.1f}%", *times, f"{name}: {_work(row)}"])
    rest = {f"outside modules: {name}": time_us for name, time_us in found.outside_us.items() if time_us > 0}
    if hidden := found.modules[SHOWN_ROWS:]:
        rest = {f"{len(hidden):,} more, listed by --json": sum(each.time_us for each in hidden)} | rest
    for name, time_us in rest.items():
        rows.append([f"{100 * time_us / found.time_us:.1f}%", duration(time_us), *[""] * (len(columns) - 1), name])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in rows]


def _gains(found: CapturedModel) -> list[str]:
    best = sorted((each for each in found.modules if each.gain_us > 0), key=lambda each: -each.gain_us)[:5]
    has_floor = any(each.floor_us is not None for each in best)
    heading = (
        "By headroom outside library calls:" if has_floor else f"By {found.clock.upper()} time outside library calls:"
    )
    lines = [
        f"{100 * each.gain_us / found.time_us:5.1f}%  {duration(each.gain_us):>9}  {label(each.names, each.class_name)}"
        for each in best
    ]
    return [heading, *lines] if lines else []


def _own_kernels(found: CapturedModel) -> list[str]:
    own = [each for each in found.kernels if each.share_pct >= 1 and not _LIBRARY_KERNEL.search(each.name)]
    names = [f"{function_name(each.name)} ({each.share_pct:.1f}%)" for each in own[:SHOWN_KERNELS]]
    advice = "--kernel NAME makes a task of an extension's CUDA kernel, and --kernels lists all."
    return [f"Other kernels than PyTorch's usual ones: {', '.join(names)}. {advice}"] if names else []


def _tasks(found: CapturedModel) -> list[str]:
    lines = []
    for task in found.tasks:
        passes = "forward and backward" if task.backward else "forward only"
        lines.append(f"Wrote {task.folder}: {label(task.names, task.class_name)}, {passes}.")
        lines += [f"  Note: {note}" for note in task.notes]
    if found.tasks:
        folder = shlex.quote(found.tasks[0].folder)
        lines.append(f"Next: kbtool analyze {folder}, then kbtool trial start {folder}")
    return lines


def describe(found: CapturedModel) -> str:
    notes = [f"Note: {each}" for each in found.notes]
    blocks = [_opening(found), _table(found), _gains(found), [*_own_kernels(found), *notes], _tasks(found)]
    return "\n\n".join("\n".join(block) for block in blocks if block)

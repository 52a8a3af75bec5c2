"""Runs a bundled Triton probe small, on the CPU, and prints each row's error against PyTorch in float64.

It is a script because TRITON_INTERPRET must be set before Triton is imported.
"""

import json
import runpy
import sys
from pathlib import Path

import torch

from kbtool.probing.rehearsal import stand_in_plan
from kbtool.probing.session import open_probe
from kbtool.spec.plan import Pointer


def softmax(b, p):
    return b["x"].view(p["rows"], -1).softmax(1)


def linear(b, p):
    return b["a"].view(p["m"], -1) @ b["w"].view(p["n"], -1).T


# For each experiment, smaller parameters and the right answer.
SMALL = {
    "tile": ({"n": 2048}, lambda b, p: b["x"] + b["r"]),
    "direction": ({"cols": 1024, "rows": 2}, lambda b, p: b["x"].view(p["rows"], -1) * b["w"]),
    "passes": ({"n": 2048}, lambda b, p: (1.5 * b["x"]).relu() + b["r"]),
    "promotion": ({"n": 2048}, lambda b, p: b["x"] * (b["beta"] * b["x"]).sigmoid()),
    "wide": ({"cols": 2048, "rows": 2}, softmax),
    "short": ({"rows": 64}, softmax),
    "atomics": ({"n": 4096}, lambda b, p: b["x"].sum()),
    "loop": ({"m": 128, "n": 256}, lambda b, p: (b["x"][:, None] - b["p"]).abs().sum(1)),
    "half": ({"m": 128, "n": 256, "k": 80}, linear),
    "ragged": ({"m": 128, "n": 128, "k": 40}, linear),
    "single": ({"m": 128, "n": 128, "k": 48}, linear),
    "gelu": ({"m": 128, "n": 128, "k": 1024}, lambda b, p: torch.nn.functional.gelu(linear(b, p))),
}


def generate(buffer):
    values = torch.empty(buffer.count, dtype=getattr(torch, buffer.dtype))
    if buffer.role == "out":
        return values.fill_(torch.nan)
    if buffer.fill == "uniform":
        return values.uniform_(buffer.low, buffer.high)
    return values.fill_(buffer.low if buffer.fill == "constant" else 0)


def error(kernels, plan, case, program, answer):
    buffers = {name: generate(buffer) for name, buffer in plan.buffers.items()}
    want = answer({name: each.double() for name, each in buffers.items()}, case.params).flatten()
    for launch in program.launches:
        args = [buffers[arg.buffer] if isinstance(arg, Pointer) else arg.value for arg in launch.args]
        kernels[launch.kernel][launch.grid_for(1)](*args, **dict(launch.triton.constants))
    (output,) = case.outputs
    return ((buffers[output] - want).abs() / (want.abs() + want.abs().mean())).max().item()


def plain_range(*bounds):
    """With NumPy 2.4, Triton 3.6's interpreter cannot turn a scalar argument into a loop's bound."""
    return range(*(each if isinstance(each, int) else each.handle.data.item() for each in bounds))


def rows(folder):
    probe, kernels = open_probe(folder), runpy.run_path(str(folder / "kernels.py"), {"range": plain_range})
    for name, experiment in probe.spec.experiments.items():
        params, answer = SMALL[name]
        experiment.params |= {key: str(value) for key, value in params.items()}
        plan = stand_in_plan(probe, experiment)
        runs = [("reference", plan.cases[0], plan.cases[0].reference), *((c.label, c, c.program) for c in plan.cases)]
        for label, case, program in runs:
            yield f"{name}.{label}", (error(kernels, plan, case, program, answer), case.tolerance)


if __name__ == "__main__":
    torch.manual_seed(0)
    print(json.dumps({name: row for folder in sys.argv[1:] for name, row in rows(Path(folder))}))

"""Calls the candidates in a folder, and prints as JSON what each raised or how far its result is from the first one's.

With TRITON_INTERPRET=1 they run on the CPU. Otherwise Triton compiles them for an H100 and nothing is launched.
"""

import importlib.util
import json
import os
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget


def run_once(call, quantiles):
    call()
    run_once.calls += 1
    return [-run_once.calls] * 3  # the last configuration wins, which is the one that a variation added


run_once.calls = 0
triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        get_benchmarker=lambda: run_once,
        launcher_cls=lambda *_: lambda *_: None,
        utils=SimpleNamespace(
            get_device_properties=lambda device: {"max_shared_mem": 227 * 1024},
            load_binary=lambda *_: (1, 1, 32, 0, 1024),
        ),
    )
)
torch.manual_seed(0)
x = torch.randn(*map(int, sys.argv[2:]))
results, first = {}, {}
for path in sorted(Path(sys.argv[1]).glob("*.py")):
    try:
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        y = module.ModelNew()(x.clone())
    except Exception as error:
        results[path.stem] = "".join(traceback.format_exception(error))
        continue
    expected = first.setdefault(path.stem.split("_")[0], y.clone())
    results[path.stem] = (
        ((y - expected).abs().max() / expected.abs().max()).item() if os.getenv("TRITON_INTERPRET") else 0
    )
    y.fill_(float("nan"))  # the next candidate may get this memory, and must not find the answer in it
print(json.dumps(results))

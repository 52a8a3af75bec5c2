"""A GPU that is not there. Candidates assert that their inputs are on one, select it, and size grids by it."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from types import FrameType, SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from triton.backends.compiler import GPUTarget
from triton.runtime import driver

from kbagent.backends.torch.device.watch import caller_of_torch
from kbagent.backends.torch.running import loaded_text
from kbagent.backends.torch.task_constants import imports_triton
from kbtool.hardware.limits import limits

SM_COUNT = 4  # few, so that a persistent kernel loops at a small size
_DEVICE = torch.device("cuda", 0)


def _is_candidates(frame: FrameType) -> bool:
    """PyTorch's own code, and a plain reference, must hear the truth."""
    return imports_triton(loaded_text(frame.f_code.co_filename))


class _PassingForCuda(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        tensor: Any = torch.Tensor
        if func == tensor.is_cuda.__get__:
            return True
        if func == tensor.device.__get__ and _is_candidates(caller_of_torch()):
            return _DEVICE
        return func(*args, **(kwargs or {}))


def _answering(real: Callable[..., Any], answer: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: answer if _is_candidates(sys._getframe(1)) else real(*args, **kwargs)


def pretend(arch: int) -> TorchFunctionMode:
    """Changes this process for good. Tensors pass for CUDA's within the mode that it returns."""
    major, minor = divmod(arch, 10)
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "set_device": None,
        "synchronize": None,
        "device": nullcontext(),
        "device_of": nullcontext(),
        "get_device_name": "no GPU",
        "get_device_capability": (major, minor),
        "get_device_properties": SimpleNamespace(
            multi_processor_count=SM_COUNT, major=major, minor=minor, name="no GPU", warp_size=32
        ),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, _answering(getattr(torch.cuda, name), answer))
    properties = {
        "multiprocessor_count": SM_COUNT,
        "max_shared_mem": limits(arch).block_smem_bytes,
        "max_num_regs": 2**16,
        "warpSize": 32,
    }
    driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda _: 0,
            get_current_target=lambda: GPUTarget("cuda", arch, 32),
            get_active_torch_device=lambda: _DEVICE,
            utils=SimpleNamespace(get_device_properties=lambda _: properties),
        )
    )
    return _PassingForCuda()

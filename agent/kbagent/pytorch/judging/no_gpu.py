"""A candidate with no GPU: run by Triton's interpreter, and compiled for a card that is not there."""

import sys
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import triton.language as tl
from torch.overrides import TorchFunctionMode
from triton.backends.compiler import GPUTarget
from triton.runtime import JITFunction, OutOfResources, driver, interpreter

from kbagent.outcome import Outcome, TaskFault
from kbagent.pytorch.judging.autotuning import tune_by_chance
from kbagent.pytorch.judging.contender import Raised, model_class
from kbagent.pytorch.judging.judge import Judge
from kbagent.pytorch.running import on_device
from kbtool.errors import KbError
from kbtool.hardware.arch import arch_number
from kbtool.hardware.limits import limits


class _PassingForCuda(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return True if func == torch.Tensor.is_cuda.__get__ else func(*args, **(kwargs or {}))  # type: ignore[attr-defined]


def _pass_for_cuda() -> _PassingForCuda:
    """Candidates assert that their inputs are on a GPU, and size persistent grids by its multiprocessors."""
    properties: Any = SimpleNamespace(multi_processor_count=4, major=9, minor=0, name="no GPU")
    torch.cuda.get_device_properties = lambda device=None: properties
    return _PassingForCuda()


def _mend_interpreter() -> None:
    """It keeps scalars as arrays of one, which NumPy 2.4 takes for no index, and does bfloat16 sums on the bits."""
    patch_tensor = interpreter._patch_lang_tensor

    def patched(tensor: Any, scope: Any) -> None:
        patch_tensor(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

    def widened(method: Any) -> Any:
        def call(builder: Any, *args: Any) -> Any:
            is_narrow = [getattr(each, "dtype", None) == tl.bfloat16 for each in args]
            wide = [
                builder.cast_impl(a, tl.float32) if narrow else a for a, narrow in zip(args, is_narrow, strict=True)
            ]
            result = method(builder, *wide)
            keeps_type = is_narrow[0] and result.data.dtype == np.float32 and method.__name__ != "create_dot"
            return builder.cast_impl(result, tl.bfloat16) if keeps_type else result

        return call

    patch_language, is_patched = interpreter._patch_lang, set[int]()

    def once_a_launch(function: Any) -> Any:
        """It patches the language anew for every `tl.sum`, which is most of a small kernel's time."""
        if sys._getframe(1).f_code is interpreter.GridExecutor.__call__.__code__:
            is_patched.clear()
        elif id(function.__globals__) in is_patched:
            return None
        is_patched.add(id(function.__globals__))
        return patch_language(function)

    interpreter._patch_lang_tensor, interpreter._patch_lang = patched, once_a_launch
    for name in ("binary_op", "unary_op", "create_dot"):
        setattr(interpreter.InterpreterBuilder, name, widened(getattr(interpreter.InterpreterBuilder, name)))


def _refuse_stray_reads(judge: Judge) -> None:
    load = interpreter.InterpreterBuilder.create_masked_load

    def checked(builder: Any, pointers: Any, mask: Any, *rest: Any) -> Any:
        read = pointers.data[np.broadcast_to(mask.data, pointers.data.shape).astype(bool)]
        for guarded in judge.guards:
            for band in guarded.bands:
                if ((read >= band.data_ptr()) & (read < band.data_ptr() + band.numel())).any():
                    raise KbError(f"It reads outside {guarded.name}. Mask the loads.")
        return load(builder, pointers, mask, *rest)

    interpreter.InterpreterBuilder.create_masked_load = checked


def interpret(judge: Judge, source: str) -> Outcome:
    if not judge.tested:
        raise TaskFault(
            "No size small enough for the interpreter could be found. Add a `ci` variant to the task's YAML."
        )
    tune_by_chance()
    _mend_interpreter()
    _refuse_stray_reads(judge)
    with _pass_for_cuda(), np.errstate(all="ignore"):
        judge.verify(source)
    return Outcome(status="verified", checks=[*judge.checks(timed=False), "no read outside an input"])


def compile_only(judge: Judge, source: str) -> Outcome:
    """At the timed size, on tensors that hold no data. The interpreter accepts much that the compiler does not."""
    arch, size, run, compiled = judge.job.arch, judge.problem.timed, JITFunction.run, []
    most_bytes, target = limits(arch_number(arch)).block_smem_bytes, GPUTarget("cuda", arch_number(arch), 32)

    def only_compiled(kernel: Any, *args: Any, warmup: bool, **kwargs: Any) -> Any:
        built = run(kernel, *args, warmup=True, **kwargs)
        if built.metadata.shared > most_bytes:
            raise OutOfResources(built.metadata.shared, most_bytes, "shared memory")
        compiled.append(built.name)
        return built

    tune_by_chance()
    JITFunction.run = only_compiled
    driver.set_active(
        SimpleNamespace(get_current_device=lambda: 0, get_current_stream=lambda _: 0, get_current_target=lambda: target)
    )
    try:
        module = size.load(source, judge.spec.source)
        with _pass_for_cuda(), on_device("meta"):
            size.build(model_class(module), "meta")(*size.inputs("meta"))
    except (Exception, SystemExit) as error:
        if (raised := Raised(error, source, judge.spec.source)).is_compilers:
            raise raised from error
        return Outcome(
            status="verified", notes=[f"It was not compiled for {arch}, since it needs data or a GPU: {raised}"]
        )
    return Outcome(
        status="verified", checks=[f"compiling {', '.join(dict.fromkeys(compiled))} for {arch}"] * bool(compiled)
    )

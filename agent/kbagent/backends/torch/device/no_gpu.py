"""A candidate with no GPU: run by Triton's interpreter, and compiled for a card that is not there."""

from typing import Any

import numpy as np
from triton.runtime import JITFunction, OutOfResources

from kbagent.backends.torch.device.absent_gpu import pretend
from kbagent.backends.torch.device.accesses import check_accesses
from kbagent.backends.torch.device.autotuning import tune_by_chance
from kbagent.backends.torch.device.contender import Raised, model_class
from kbagent.backends.torch.device.interpreter_patches import mend_interpreter
from kbagent.backends.torch.device.judge import Judge
from kbagent.backends.torch.device.libdevice import supply_libdevice
from kbagent.backends.torch.running import on_device
from kbagent.outcome import Outcome, TaskFault
from kbtool.hardware.arch import arch_number
from kbtool.hardware.limits import limits


def interpret(judge: Judge, source: str) -> Outcome:
    if not judge.tested:
        raise TaskFault(
            "No size small enough for the interpreter could be found. Add a `ci` variant to the task's YAML."
        )
    tune_by_chance()
    mend_interpreter()
    supply_libdevice()
    check_accesses(lambda: judge.guards)
    with pretend(arch_number(judge.job.arch)), np.errstate(all="ignore"):
        judge.verify(source)
    return Outcome(status="verified", checks=[*judge.checks(timed=False), "no read outside an input"])


def compile_only(judge: Judge, source: str) -> Outcome:
    """At the timed size, on tensors that hold no data. The interpreter accepts much that the compiler does not."""
    arch, size, run, compiled = judge.job.arch, judge.problem.timed, JITFunction.run, []
    most_bytes = limits(arch_number(arch)).block_smem_bytes

    def only_compiled(kernel: Any, *args: Any, warmup: bool, **kwargs: Any) -> Any:
        built = run(kernel, *args, warmup=True, **kwargs)
        if built.metadata.shared > most_bytes:
            raise OutOfResources(built.metadata.shared, most_bytes, "shared memory")
        compiled.append(built.name)
        return built

    tune_by_chance()
    JITFunction.run = only_compiled
    try:
        with pretend(arch_number(arch)):
            with on_device("cpu"):
                module = size.load(source, judge.spec.source)
            with on_device("meta"):
                size.build(model_class(module), "meta")(*size.inputs("meta"))
    except (Exception, SystemExit) as error:
        if (raised := Raised(error, source, judge.spec.source)).is_compilers or raised.problem.page:
            raise raised from error
        return Outcome(
            status="verified", notes=[f"It was not compiled for {arch}, since it needs data or a GPU: {raised}"]
        )
    return Outcome(
        status="verified", checks=[f"compiling {', '.join(dict.fromkeys(compiled))} for {arch}"] * bool(compiled)
    )

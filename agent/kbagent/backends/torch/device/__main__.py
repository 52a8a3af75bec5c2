"""`python -m kbagent.backends.torch.device ROLE FOLDER`, with the job in that folder."""

import random
import sys
from pathlib import Path

import torch

from kbagent.backends.torch.job import Job
from kbagent.backends.torch.problem import ModuleAtSize as Size
from kbagent.backends.torch.problem import ModuleProblem as Problem
from kbagent.backends.torch.running import allow_tf32
from kbagent.judging.child import Child

SANITIZED_SIZES = 2  # the ragged ones come last, and each is compiled anew


def _bare_call(size: Size, job: Job) -> tuple[torch.nn.Module, list[object]]:
    """With no guard bands, so that the first byte outside a tensor is outside its allocation."""
    module = size.load(job.candidates[0], job.spec.source)
    return size.build(getattr(module, "ModelNew", None) or module.Model, "cuda"), size.inputs("cuda")


@torch.no_grad()
def _inspect(child: Child, job: Job) -> None:
    problem = Problem(job.spec, job.folder)
    allow_tf32(job.spec.tf32)
    if child.role == "profile":
        model, inputs = _bare_call(problem.timed, job)
        model(*inputs)
        torch.cuda.synchronize()
        child.wait_to_profile()
        with torch.cuda.profiler.profile():
            model(*inputs)
            torch.cuda.synchronize()
        return
    from kbagent.backends.torch.device.autotuning import tune_by_chance

    tune_by_chance()
    for size in problem.tested(random.Random(job.seed))[-SANITIZED_SIZES:] or [problem.timed]:
        model, inputs = _bare_call(size, job)
        model(*inputs)
        torch.cuda.synchronize()
    child.mark("done")


def _judge(child: Child, job: Job) -> None:
    from kbagent.backends.torch.device.judge import Judge
    from kbagent.outcome import Outcome

    source = job.candidates[0]
    if child.role in ("interpret", "compile"):
        from kbagent.backends.torch.device import no_gpu

        judge, work = Judge(job, "cpu"), no_gpu.interpret if child.role == "interpret" else no_gpu.compile_only
        child.mark("started")
        if child.role == "compile":
            judge.note_flaws()
        child.answer(judge.judged(lambda: work(judge, source)))
        return
    from kbagent.backends.torch.device.measure import measure, screen
    from kbagent.backends.torch.device.timing import open_harness

    harness, judge = open_harness(), Judge(job, "cuda")
    child.mark("started")

    def verify_and_time() -> Outcome:
        if job.rival is None:
            judge.note_flaws()
        judge.verify(source)
        return measure(judge, harness, source, child.wait_to_time)

    if child.role == "screen":
        screen(judge, harness, child.screened)
    else:
        child.answer(judge.judged(verify_and_time))


if __name__ == "__main__":
    given = Job.model_validate_json(Path(sys.argv[2], "job.json").read_bytes())
    with Child(sys.argv[1], Path(sys.argv[2]), given.parent) as process:
        (_inspect if process.role in ("profile", "memcheck") else _judge)(process, given)

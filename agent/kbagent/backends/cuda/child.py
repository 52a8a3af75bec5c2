"""The process that touches the GPU."""

import sys
from contextlib import ExitStack
from pathlib import Path

from kbagent.backends.cuda.arena import Runnable
from kbagent.backends.cuda.job import Job
from kbagent.backends.cuda.judge import Judge
from kbagent.judging.child import Child
from kbtool.gpu.device import Gpu
from kbtool.gpu.harness import Harness
from kbtool.gpu.launch import show_profiler

SANITIZED_ELEMENTS = 2**21  # the sanitizer runs kernels up to a thousand times slower


def _sanitize(judge: Judge, source: str) -> None:
    """Without guard bands, so that the first byte outside a buffer is outside its allocation."""
    sizes = sorted([*judge.tested, judge.timed], key=lambda size: size.elements)
    for size in [size for size in sizes if size.elements <= SANITIZED_ELEMENTS] or sizes[:1]:
        with ExitStack() as owner:
            arena = judge.arena(size, owner, guard_bytes=0)
            arena.fill()
            runnable = Runnable(arena, size.plan(source))
            runnable.reset()
            runnable.load(owner)()
            judge.harness.gpu.synchronize()


def _profile(judge: Judge, source: str, child: Child) -> None:
    with ExitStack() as owner:
        arena = judge.arena(judge.timed, owner)
        arena.fill()
        runnable = Runnable(arena, judge.timed.plan(source))
        runnable.reset()
        work = runnable.load(owner)
        judge.harness.gpu.synchronize()
        child.wait_to_profile()
        show_profiler(work)


def main(role: str, folder: Path) -> None:
    job = Job.model_validate_json((folder / "job.json").read_bytes())
    with Child(role, folder, job.parent) as child:
        judge = Judge(Harness(Gpu(), ExitStack()), job)
        child.mark("started")
        if role == "judge":
            child.answer(judge.judge(job.candidates[0], child.wait_to_time))
        elif role == "screen":
            judge.screen(child.screened)
        elif role == "profile":
            _profile(judge, job.candidates[0], child)
        else:
            _sanitize(judge, job.candidates[0])
            child.mark("done")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

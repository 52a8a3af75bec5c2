"""The process that touches the GPU: `python -m kbagent.cuda.child ROLE FOLDER`, with the job in that folder."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path

from kbagent.cuda.arena import Runnable
from kbagent.cuda.job import Job
from kbagent.cuda.judge import Judge
from kbagent.processes import wait_for
from kbtool.errors import KbError
from kbtool.files import write_atomic
from kbtool.gpu.device import Gpu
from kbtool.gpu.harness import Harness
from kbtool.gpu.launch import show_profiler

SANITIZED_ELEMENTS = 2**21  # the sanitizer runs kernels up to a thousand times slower


def _sanitize(judge: Judge, source: str, folder: Path, role: str) -> None:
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
    (folder / f"{role}.done").touch()


def _profile(judge: Judge, source: str, folder: Path) -> None:
    """Starts up beside the other children, and launches only once the timing is over."""
    with ExitStack() as owner:
        arena = judge.arena(judge.timed, owner)
        arena.fill()
        runnable = Runnable(arena, judge.timed.plan(source))
        runnable.reset()
        work = runnable.load(owner)
        judge.harness.gpu.synchronize()
        (folder / "profile.ready").touch()
        wait_for(folder / "profile.go", judge.job.parent)
        show_profiler(work)


def _screen(judge: Judge, folder: Path) -> None:
    times: list[float | None] = []

    def report(time_us: float | None) -> None:
        times.append(time_us)
        write_atomic(folder / "times.json", json.dumps(times))

    write_atomic(folder / "times.json", "[]")
    judge.screen(report)


def main(role: str, folder: Path) -> None:
    job = Job.model_validate_json((folder / "job.json").read_bytes())
    try:
        judge = Judge(Harness(Gpu(), ExitStack()), job)
        (folder / f"{role}.started").touch()
        if role == "judge":
            outcome = judge.judge(job.candidates[0], lambda: wait_for(folder / "time.go", job.parent))
            write_atomic(folder / "outcome.json", outcome.model_dump_json())
        elif role == "screen":
            _screen(judge, folder)
        elif role == "profile":
            _profile(judge, job.candidates[0], folder)
        else:
            _sanitize(judge, job.candidates[0], folder, role)
    except KbError as error:
        write_atomic(folder / f"{role}.fault", str(error))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

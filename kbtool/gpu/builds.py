"""Compiles planned programs, each with the compiler of its language."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor

from kbtool.gpu.compiler import Compiled, compile_source, version
from kbtool.gpu.triton_compiler import compile_triton
from kbtool.spec.plan import Build, PlannedLaunch, PlannedProgram


def compile_programs(programs: Iterable[PlannedProgram], sources: Mapping[str, str]) -> dict[Build, Compiled]:
    """Each distinct build once, side by side, with every launch's arguments checked."""
    launches: dict[Build, list[PlannedLaunch]] = {}
    for program in programs:
        launches.setdefault(program.build, []).extend(program.launches)

    def one(build: Build) -> Compiled:
        return compile_source(sources[build.source], build, (launch.kernel for launch in launches[build]))

    version()  # loads the library before threads race to
    cuda = [build for build in launches if not build.triton_kernels]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        builds = dict(zip(cuda, pool.map(one, cuda), strict=True))
    if triton := [build for build in launches if build.triton_kernels]:
        builds |= compile_triton(triton, sources)
    for build, compiled in builds.items():
        for code, launch in map(compiled.bind, launches[build]):
            code.check_arguments(launch)
    return builds

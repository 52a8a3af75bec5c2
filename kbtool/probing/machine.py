"""What this machine has of the things that kbtool can use."""

import sys
from collections.abc import Iterator

from pydantic import BaseModel

from kbtool.errors import KbError
from kbtool.probing.counters import can_read_counters, ncu_version
from kbtool.probing.worker import Worker
from kbtool.toolchain import finding


class Check(BaseModel):
    name: str
    ok: bool
    detail: str
    """What was found, or how to get it."""


def _compiler() -> Check:
    try:
        finding.require_bindings()
        from kbtool.gpu.compiler import version

        return Check(name="compiler", ok=True, detail="NVRTC {}.{}".format(*version()))
    except KbError as error:
        return Check(name="compiler", ok=False, detail=str(error))


def _gpu() -> Check:
    try:
        with Worker() as worker:
            card = worker.card
        return Check(name="gpu", ok=True, detail=f"{card.name}, {card.arch}, {card.sm_count} SMs")
    except KbError as error:
        return Check(name="gpu", ok=False, detail=str(error))


def _counters(has_gpu: bool) -> Check:
    try:
        if not has_gpu:
            raise KbError("They need a GPU and ncu. `kbtool diagnose kernel.cu` works without them.")
        can_read_counters()
        return Check(name="counters", ok=True, detail="ncu can read them")
    except KbError as error:
        return Check(name="counters", ok=False, detail=str(error))


def checks() -> Iterator[Check]:
    yield Check(name="python", ok=True, detail=sys.version.split()[0])
    driver = finding.driver_cuda_version()
    lacking = "No NVIDIA driver. Only measuring needs one: `kbtool probe`, `trial` and `optimize`."
    yield Check(name="driver", ok=bool(driver), detail="supports CUDA {}.{}".format(*driver) if driver else lacking)
    yield _compiler()
    yield (gpu := _gpu())
    nvcc = finding.find_tool("nvcc")
    lacking = "Not found. Install the CUDA toolkit to diagnose .cu files and to run `lint --compile`."
    yield Check(name="nvcc", ok=bool(nvcc), detail=str(nvcc or lacking))
    ncu = ncu_version()
    yield Check(name="ncu", ok=bool(ncu), detail=ncu or "Not found. Install Nsight Compute to collect counters.")
    yield _counters(gpu.ok and bool(ncu))

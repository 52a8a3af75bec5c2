"""The least time that the needed bytes and FLOP can take, from the ceilings measured on a card."""

from typing import Literal

from pydantic import BaseModel

from kbagent.backends.torch.analysis.tracing import Trace
from kbtool.compiled.catalog import DEFAULT_CARD, Catalog, Run, nearest_first
from kbtool.hardware.arch import card_model, members

_BANDWIDTH, _COMPUTE, _LAUNCH = "ceilings-bandwidth", "ceilings-compute", "ceilings-launch"
# Where a card has no wgmma, mma is its quickest. Nothing measures 8-bit products alone.
_RATES = {"fp32": ["fp32_tflops"], "fp64": ["fp64_tflops"], "tensor16": ["tensor_tflops", "mma_tflops"]}


class MeasuredCeiling(BaseModel):
    """A measured rate of a card, and the time that the task takes at that rate."""

    value: str
    """The probe and its value, as a page refers to it."""
    rate: float
    unit: str
    time_us: float


class Floor(BaseModel):
    """The least time that a task can take on a card, and what bounds it."""

    card: str
    time_us: float
    bound: Literal["memory", "compute", "launch"]
    ceilings: dict[str, MeasuredCeiling]
    """By bound. One that the card's records lack is left out."""


def _run(catalog: Catalog, probe: str, arch: str) -> Run | None:
    """A card's name asks for that very card; another's ceilings would mislead. An architecture takes any of its."""
    for run in nearest_first(catalog.runs.get(probe, []), arch if len(members(arch)) == 1 else None):
        if card_model(run.card) == card_model(arch) if card_model(arch) else members(run.arch)[0] in members(arch):
            return run
    return None


def floor(traced: Trace, catalog: Catalog, arch: str | None) -> tuple[Floor | None, list[str]]:
    """The floor, and what it lacks."""
    arch = arch or DEFAULT_CARD
    command = f"`kbtool probe {_BANDWIDTH} {_COMPUTE} {_LAUNCH}`"
    if not (memory := _run(catalog, _BANDWIDTH, arch)) or "dram_copy_gbs" not in memory.numbers:
        cards = ", ".join(run.card for run in catalog.runs.get(_BANDWIDTH, [])) or "no card"
        return None, [f"No floor: the wiki has measured ceilings for {cards}, not for {arch}. On it, run {command}."]

    def numbers(probe: str) -> dict[str, float]:
        return next((run.numbers for run in catalog.runs.get(probe, []) if run.card == memory.card), {})

    # Reading alone and writing alone are quicker than copying, and a floor must not be too high.
    written = sum(each.bytes for each in traced.outputs) / max(traced.needed_bytes, 1)
    value = "dram_read_gbs" if written < 1 / 4 else "dram_write_gbs" if written > 3 / 4 else "dram_copy_gbs"
    value = max(value, "dram_copy_gbs", key=lambda name: memory.numbers.get(name, 0))
    gbs, notes = memory.numbers[value], []
    time_us = traced.needed_bytes / gbs / 1e3
    ceilings = {"memory": MeasuredCeiling(value=f"{_BANDWIDTH}.{value}", rate=gbs, unit="GB/s", time_us=time_us)}
    if rate := next((name for name in _RATES.get(traced.math, []) if numbers(_COMPUTE).get(name)), None):
        tflops = numbers(_COMPUTE)[rate]
        time_us = traced.needed_flop / tflops / 1e6
        ceilings["compute"] = MeasuredCeiling(value=f"{_COMPUTE}.{rate}", rate=tflops, unit="TFLOP/s", time_us=time_us)
    elif traced.needed_flop:
        notes.append(f"The floor leaves out the arithmetic: {memory.card} has no measured {traced.math} rate.")
    if queued_us := numbers(_LAUNCH).get("queued_us"):
        ceilings["launch"] = MeasuredCeiling(value=f"{_LAUNCH}.queued_us", rate=queued_us, unit="µs", time_us=queued_us)
    bound = max(ceilings, key=lambda name: ceilings[name].time_us)
    found = {"card": memory.card, "time_us": ceilings[bound].time_us, "bound": bound, "ceilings": ceilings}
    return Floor.model_validate(found), notes

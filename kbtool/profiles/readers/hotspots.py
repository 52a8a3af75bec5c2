"""Turns the profiler's readings at each instruction into a launch's opcode counts, lines and hot loop."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from kbtool.profiles.listing import SassLine, describe
from kbtool.profiles.model import KernelRun
from kbtool.profiles.readers.labels import stall
from kbtool.profiles.sass_loops import opcode_of

SAMPLED_STALL = "smsp__pcsamp_warps_issue_stalled_"
SAMPLES = "smsp__pcsamp_sample_count"
EXECUTED = "inst_executed"


def add_listing(launch: KernelRun, rows: Sequence[tuple[SassLine, Mapping[str, float]]]) -> None:
    """Each row is an instruction, and its readings by raw counter name."""
    opcodes: dict[str, float] = defaultdict(float)
    by_line: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for instruction, readings in rows:
        instruction.executed = readings.get(EXECUTED)
        counted = {name: value for name, value in readings.items() if value > 0 and not name.endswith("_not_issued")}
        for name in [name for name in counted if name.startswith(SAMPLED_STALL)]:
            reason = name.removeprefix(SAMPLED_STALL)
            instruction.stalls[reason] = counted[name]
            counted[stall(reason)] = counted[name]  # only samples have addresses, but detectors read average cycles
        instruction.samples = sum(instruction.stalls.values()) or counted.get(SAMPLES, 0)
        opcode = opcode_of(instruction.text)
        if opcode and EXECUTED in counted:
            opcodes[opcode] += counted[EXECUTED]
            counted[f"opcode__{opcode}"] = counted[EXECUTED]
        if instruction.line:
            for name, value in counted.items():
                by_line[name][instruction.line] += value
    launch.opcodes = launch.opcodes or dict(opcodes)
    launch.lines = {name: max(totals, key=totals.__getitem__) for name, totals in by_line.items()}
    describe(launch, (instruction for instruction, _ in rows))

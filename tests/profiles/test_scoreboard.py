"""A stall is traced back to the slow instruction whose result it waits for."""

import pytest

from kbtool.profiles.listing import SassLine, describe
from kbtool.profiles.model import KernelRun
from kbtool.profiles.scoreboard import awaited


@pytest.mark.parametrize(
    ("texts", "stall", "expected"),
    [
        (["LDG.E.128 R4, desc[UR4][R2.64]", "LDG.E R8, [R2.64]", "FADD R0, R7, R1"], "long_scoreboard", 0),
        (["LDSM.16.M88.4 R4, [R2]", "STS [R6], R1", "HMMA.16816.F32 R8, R6, R12, R8"], "short_scoreboard", 0),
        (["SHFL.BFLY PT, R5, R4, 0x1, 0x1f", "VIMNMX R4, R4, R5, PT"], "short_scoreboard", 0),
        (["SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR4], R3", "@!P0 BRA 0x100"], "long_scoreboard", 0),
        (["LDS R1, [R2]", "LDG.E R3, [R4.64]", "FADD R0, R1, R3"], "short_scoreboard", 0),
        (["LDG.E R1, [R2.64]", "MOV R1, R9", "FADD R0, R1, R3"], "long_scoreboard", None),
        (["LDG.E R1, [R2.64]", "FADD R0, R1, R3"], "barrier", None),
        (["", "FADD R0, R1, R3"], "long_scoreboard", None),
    ],
)
def test_the_last_slow_writer_of_an_operand_is_named(texts, stall, expected):
    assert awaited(texts, [1] * len(texts), len(texts) - 1, stall) == expected


def test_a_prefetch_at_the_end_of_a_loop_is_named_and_not_the_one_before_it():
    rows = [
        ("LDG.E R1, [R2.64]", 1, 0),
        ("FADD R0, R0, R1", 100, 90),
        ("LDG.E R1, [R2.64]", 100, 0),
        ("@P0 BRA 0x10", 100, 0),
    ]
    listing = [
        SassLine(16 * at, text, f"k.cu:{at + 1}", executed, samples, {"long_scoreboard": samples})
        for at, (text, executed, samples) in enumerate(rows)
    ]
    launch = KernelRun("k")
    describe(launch, listing)
    [hot] = launch.hot_lines
    assert (hot.line, hot.awaited_opcode, hot.awaited_line) == ("k.cu:2", "LDG", "k.cu:3")

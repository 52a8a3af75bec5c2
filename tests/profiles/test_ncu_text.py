import io
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kbtool.errors import KbError
from kbtool.profiles.readers import read_profile
from kbtool.profiles.readers.labels import ACTIVE, DURATION, ELAPSED, stall

DETAILS = (Path(__file__).parent / "fixtures" / "details.txt").read_text()
HEADER = "  k (1, 1, 1)x(32, 1, 1), Context 1, Stream 7, Device 0, CC 9.0\n"


def read(text, **options):
    return read_profile(io.BytesIO(text.encode()), **options)


def counters(body):
    return read(HEADER + body + "\n").launches[0].counters


def test_details_page():
    profile = read(DETAILS)
    (launch,) = profile.launches
    assert (profile.evidence, profile.notes) == ("ncu", [])
    assert (launch.name, launch.arch) == ("void scale<float, (int)4>(T1 *, int)", "sm86")
    assert (launch.grid, launch.block) == ((2048, 1, 1), (128, 2, 1))
    assert launch.counters == pytest.approx(
        {
            DURATION: 1.25e6,
            "gpc__cycles_elapsed.avg.per_second": 1.5e9,
            "gpc__cycles_elapsed.max": 1_875_000,
            f"gpu__compute_memory_throughput{ELAPSED}": 71.25,
            f"gpu__dram_throughput{ELAPSED}": 40.5,
            f"sm__throughput{ELAPSED}": 12.75,
            "dram__bytes.sum.per_second": 310.2e9,
            "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.ratio": 8,
            "launch__grid_size": 2048,
            "launch__block_size": 256,
            "launch__registers_per_thread": 40,
            "launch__sm_count": 56,
            "device__attribute_multiprocessor_count": 56,
            "launch__waves_per_multiprocessor": 6.1,
            "launch__occupancy_limit_blocks": 16,
            f"sm__warps_active{ACTIVE}": 88.4,
        }
    )


def in_locale(group):
    marks = {ord(","): group, ord("."): ","}
    return re.sub(r"(?m)(?<=  )[\d.,]+$", lambda found: found[0].translate(marks), DETAILS)


@pytest.mark.parametrize("group", [".", " ", "\u202f", "\xa0"])
def test_decimal_commas(group):
    assert read(in_locale(group)).launches == read(DETAILS).launches


def test_runs_in_two_locales_share_a_file():
    assert read(DETAILS + in_locale(".")).launches == read(DETAILS).launches * 2


def test_an_ambiguous_number_is_left_out_and_said():
    profile = read(f"{HEADER}    {DURATION}   us   1,952\n")
    assert DURATION not in profile.launches[0].counters
    assert "'1,952' is ambiguous" in profile.notes[0]


def test_a_counter_that_is_not_kept_still_shows_the_locale():
    text = f"{HEADER}    {DURATION}   us   1,952\n    lts__t_sector_hit_rate.pct  %  41,06\n"
    assert read(text, keep=DURATION.__eq__).launches[0].counters == {DURATION: 1952}


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.integers(DETAILS.index("Section:"), len(DETAILS)))
def test_a_file_cut_anywhere_gives_no_wrong_value(length):
    whole = read(DETAILS).launches[0].counters
    assert read(DETAILS[:length]).launches[0].counters.items() <= whole.items()


def test_a_cut_table_is_said():
    assert "ends inside a table" in read(DETAILS[: DETAILS.index("1.25\n    L2") + 3]).notes[0]


def test_old_labels_and_wrapped_names():
    name = stall("short_scoreboard")
    ruler = f"    {'-' * 70} {'-' * 15} {'-' * 30}\n"
    rows = [("SOL FB", "%", "38.16"), ("SM [%]", "%", "23.5"), (name[:70], "inst", "3.20"), (name[70:], "", "")]
    table = "".join(f"    {label:70} {unit:>15} {value:>30}\n" for label, unit, value in rows)
    (launch,) = read(f"  k(int*), 2020-Feb-20 22:42:24, Context 1, Stream 7\n{ruler}{table}{ruler}").launches
    assert (launch.name, launch.arch) == ("k(int*)", None)
    assert launch.counters == {f"gpu__dram_throughput{ELAPSED}": 38.16, f"sm__throughput{ELAPSED}": 23.5, name: 3.2}


@pytest.mark.parametrize("values", ["1,000.00 3,000.00 2,500.50", "1 000,00 3 000,00 2 500,50"])
def test_summary_uses_the_average(values):
    text = (
        "  Device 0, CC 7.5\n    k(int) (4, 1, 1)x(32, 1, 1), Invocations 10\n"
        f"      -------- -- -------- -------- --------\n      Duration us {values}\n"
    )
    (launch,) = read(text).launches
    assert (launch.count, launch.arch, launch.counters[DURATION]) == (10, "sm75", 2_500_500)


def test_tables_of_print_details_all():
    (launch,) = read(
        HEADER + "    IDC: Request Cycles Active   %   4.93\n"
        "    Table Name : Pipe Utilization (% of active cycles)\n    FP64   %   61.00\n"
        "    Table Name : Pipe Utilization (% of peak instructions executed over elapsed cycles)\n    XU   %   7.00\n"
        "    Table Name : Warp State (All Cycles)\n    Stall MIO Throttle   inst   88.39\n"
        "    Some New Label (lts__t_sectors.sum)  sector  12\n"
        "    Executed Warp-Level Instructions By Basic SASS Opcode   3,500 (DFMA:\n      2,000; LDG: 1,500)\n"
    ).launches
    assert launch.opcodes == {"DFMA": 2000, "LDG": 1500}
    assert launch.counters.items() >= {
        (f"idc__request_cycles_active{ELAPSED}", 4.93),
        (f"sm__pipe_fp64_cycles_active{ACTIVE}", 61),
        (f"sm__inst_executed_pipe_xu{ELAPSED}", 7),
        (stall("mio_throttle"), 88.39),
        ("lts__t_sectors.sum", 12),
    }


@pytest.mark.parametrize(("printed", "of_elapsed"), [(50, 12.5), (12.5, 12.5)])
def test_issue_slots_busy_in_either_of_its_meanings(printed, of_elapsed):
    rows = "  Executed Ipc Active  inst/cycle  2.00\n  Executed Ipc Elapsed  inst/cycle  0.50\n"
    assert counters(f"{rows}  Issue Slots Busy  %  {printed}")[f"sm__inst_issued{ELAPSED}"] == of_elapsed


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("spends 68.1 cycles being stalled waiting for sibling warps at a CTA barrier.", {stall("barrier"): 68.1}),
        (
            "a total of 700 excessive sectors (70% of the total 1000 sectors).",
            {"memory_l2_theoretical_sectors_global": 1000, "memory_l2_theoretical_sectors_global_ideal": 300},
        ),
        (
            "a 8.0 - way bank conflict across all 10 shared store requests.This results in 70 bank conflicts, which "
            "represent 87.5% of the overall 80 wavefronts",
            {"rule__shared_st_conflict_ways": 8, "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum": 80},
        ),
        (
            "for global stores in L1TEX might not be optimal. On average, this kernel accesses 4.0 bytes per thread "
            "per memory request; but the pattern results in 16.0 sectors per request",
            {"smsp__sass_average_data_bytes_per_sector_mem_global_op_st.ratio": 8},
        ),
        (
            "FP64 is the highest-utilized pipeline (86.0%) based on active cycles",
            {f"sm__pipe_fp64_cycles_active{ACTIVE}": 86, "rule__top_pipe_pct": 86},
        ),
        ("Est. Local Speedup: 97.5%\n     All compute pipelines are under-utilized.", {"rule__top_pipe_pct": 2.5}),
        ("3 full waves and a partial wave of 929 thread blocks", {"rule__full_waves": 3, "rule__tail_blocks": 929}),
    ],
)
def test_rule_sentences(sentence, expected):
    assert counters(f"    OPT   {sentence}").items() >= expected.items()


def test_the_busiest_pipeline_is_also_given_over_active_cycles():
    rows = "  Elapsed Cycles  cycle  4000\n  SM Active Cycles  cycle  1000\n"
    rule = "  INF  FMA is the highest-utilized pipeline (20.0%) based on elapsed cycles in the workload"
    assert counters(rows + rule)[f"sm__pipe_fma_cycles_active{ACTIVE}"] == 80


def test_rows_picked_out_with_grep():
    profile = read("    Duration   us   5.50\n    Duration   us   7.50\n")
    assert [launch.counters[DURATION] for launch in profile.launches] == [5500, 7500]
    assert "kernel's name" in profile.notes[0]


def test_a_log_with_time_stamps():
    stamped = "".join(f"2025-01-01T10:00:{n:02}Z {line}\n" for n, line in enumerate(DETAILS.splitlines()))
    assert read(stamped).launches == read(DETAILS).launches


def test_the_source_page_as_text_is_refused_with_the_cure():
    with pytest.raises(KbError, match="--csv"):
        read("Kernel Name   k\nAddress   Source   Warp S Warp S\n")


def test_a_raw_page_keeps_the_same_values_when_most_rows_are_passed_over():
    names = ["gpu__time_duration.sum", *(f"sm__counter_{n}.sum" for n in range(12))]
    ruler = f"  {'-' * 30} {'-' * 5} {'-' * 12}\n"
    text = "".join(
        f"  k{n} (1, 1, 1)x(32, 1, 1), Context 1, Stream 7, Device 0, CC 9.0\n{ruler}"
        + "".join(f"  {name:30} {'' if at else 'ns':>5} {100 * n + at:12.2f}\n" for at, name in enumerate(names))
        + ruler
        for n in range(1, 4)
    )
    kept = read_profile(io.BytesIO(text.encode()), keep={names[2], names[11]}.__contains__).launches
    assert [each.counters for each in kept] == [{names[2]: n + 2, names[11]: n + 11} for n in (100, 200, 300)]
    cut = read_profile(io.BytesIO(text.removesuffix(ruler)[:-30].encode()), keep=names[2].__eq__)
    assert any("ends inside a table" in note for note in cut.notes)

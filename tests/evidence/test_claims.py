from pathlib import Path

import pytest

from kbtool.evidence.claims import judge
from kbtool.evidence.record import KernelFacts, read_record
from kbtool.evidence.records_folder import results_folder, user_results
from kbtool.evidence.rows_view import experiment_table
from kbtool.evidence.values import shown_values
from kbtool.files import __file__ as installed_file
from kbtool.metrics.counters import RAW
from kbtool.spec.probe import Value
from tests.little_wiki import A100, record, row

NOISY = [100, 110, 120, 130, 140] * 2
KERNEL = KernelFacts(
    name="copy",
    grid=(3168, 1, 1),
    block=(128, 1, 1),
    registers=37,
    spill_store_bytes=8,
    spill_load_bytes=4,
    stack_bytes=0,
    static_smem_bytes=0,
    dynamic_smem_bytes=0,
    blocks_per_sm=12,
)


def verdict(wiki, rows, expression="gain >= 1.2", **fields):
    spec = wiki.probe.spec
    spec.claims["wide_wins"].expr = expression
    [found] = judge(spec, record(rows, **fields))
    return found.reason or found.outcome


@pytest.mark.parametrize(
    ("narrow", "expected"),
    [
        (row(1, 123), "holds"),
        (row(1, 122), "within noise"),
        (row(1, 118), "within noise"),
        (row(1, 117), "refuted"),
        (row(1, [each + 10 for each in NOISY]), "within noise"),
        (row(1, [each + 100 for each in NOISY]), "holds"),
        (row(1, 200, throttled=True), "the card was throttled"),
        (row(1, []), "not measured on this card"),
    ],
)
def test_verdicts(wiki, narrow, expected):
    assert verdict(wiki, [narrow, row(4, 100)]) == expected


def test_a_shared_gpu_spoils_only_claims_about_times(wiki):
    rows = [row(1, 200, kernel=KERNEL, throttled=True), row(4, 100)]
    assert verdict(wiki, rows, shared_gpu=True) == "another process used the GPU"
    assert verdict(wiki, rows, "copy.wide(width=1).registers == 37", shared_gpu=True) == "holds"


@pytest.mark.parametrize(("first_us", "expected"), [(103, "within noise"), (105, "holds")])
def test_all_four_times_of_a_ratio_of_ratios_move_against_it(wiki, first_us, expected):
    rows = [row(1, first_us), row(2, 100), row(3, 100), row(4, 100)]
    a, b, c, d = (f"copy(width={width}).time_us" for width in (1, 2, 3, 4))
    assert verdict(wiki, rows, f"{a} / {b} > {c} / {d}") == expected


def test_a_time_that_only_a_later_operand_reads_moves_too(wiki):
    expression = "copy(width=1).time_us > 100 or copy(width=4).time_us > 100"
    assert verdict(wiki, [row(1, 100.5), row(4, 100.5)], expression) == "within noise"
    assert verdict(wiki, [row(1, 100.5), row(4, 200)], expression) == "holds"


def test_a_close_winner_among_many_rows_is_within_noise(wiki):
    rows = [row(width, 200) for width in range(1, 8)]
    assert verdict(wiki, [*rows, row(8, 199)], "fastest(copy).width == 8") == "within noise"
    assert verdict(wiki, [*rows, row(8, 190)], "fastest(copy).width == 8") == "holds"


def test_a_claim_reads_counters_and_what_is_derived_from_them(wiki):
    counters = {RAW["load_sectors"]: 3200, RAW["global_loads"]: 100}
    rows = [row(1, 100, counters=counters), row(4, 100)]
    assert verdict(wiki, rows, "copy(width=1).sectors_per_load == 32") == "holds"
    assert verdict(wiki, rows, "copy(width=1).global_loads > 100") == "refuted"
    assert verdict(wiki, rows, "copy(width=4).global_loads < 1") == "not measured on this card"


def test_a_table_is_not_true_by_itself(wiki):
    assert "Pick a field" in verdict(wiki, [row(1, 100)], "all(copy.wide)")


def test_a_card_that_skipped_the_experiment_decides_nothing(wiki):
    [found] = judge(wiki.probe.spec, record([], on=A100))
    assert (found.outcome, found.reason, found.about_this_card) == ("inconclusive", "not measured on this card", False)


@pytest.mark.parametrize(
    ("expression", "unit", "shown"),
    [
        ("copy(width=1).gbs", "GB/s", "4,000 GB/s"),
        ("copy(width=1).tflops", "", "10"),
        ("copy(width=1).occupancy_pct", "%", "75%"),
        ("copy(width=1).waves", "", "2"),
        ("copy(width=1).spill_bytes", "B", "12 B"),
        ("copy(width=1).calculated_blocks_per_sm", "", "12"),
        ("copy(width=1).cycles", "", "29"),
        ("slowest(copy.wide).width", "", "1"),
        ("copy(width=1).failure", "", "no error"),
        ("copy(width=4).failure", "", "`invalid value`"),
        ("gain > card.sm_count", "", "no"),
        ("copy(width=4).registers", "", None),
        ("copy.time_us", "", None),
    ],
)
def test_values(wiki, expression, unit, shown):
    spec = wiki.probe.spec
    spec.values["it"] = Value(expr=expression, unit=unit)
    first = row(1, 200, kernel=KERNEL, needed_bytes=8e8, needed_flop=2e9, readings={"cycles": 29})
    assert shown_values(spec, record([first, row(4, 100, failure="invalid\nvalue")])).get("it") == shown


def test_a_record_reads_back_as_written_under_its_cards_name(wiki):
    rows = [row(1, 200, kernel=KERNEL, counters={"a": 1.5}), row(4, [], failure="refused")]
    path = wiki.measure(rows=rows, on=A100)
    assert path.name == "a100-sxm4-80gb.json"
    assert read_record(path) == record(rows, A100, wiki.probe.digest)


def test_records_of_an_installed_probe_go_to_the_users_folder(wiki):
    assert results_folder(wiki.probe.folder) == wiki.probe.folder / "results"
    assert results_folder(Path(installed_file).parent / "evidence") == user_results("evidence")


def test_the_table_leaves_out_empty_columns(wiki):
    table = experiment_table(wiki.probe.spec, record([row(1, 1270), row(4, 100, throttled=True)]), "copy")
    assert table == [["row", "µs", "note"], ["wide width=1", "1,270", ""], ["wide width=4", "100", "throttled"]]

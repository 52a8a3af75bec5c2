"""Launches as real cards ran them, from the bundled probes' records."""

from pathlib import Path

from kbtool.evidence.record import read_record
from kbtool.profiles.model import KernelRun

PROBES = Path(__file__).parents[1] / "probes"


def recorded_launch(probe, row, language=None):
    """`row` is `experiment.variant`, on the H200."""
    record = read_record(PROBES / probe / "results/h200.json")
    found = next(each for each in record.rows if f"{each.experiment}.{each.variant}" == row)
    assert found.counters, f"{row} was not profiled"
    return KernelRun("k", record.card.arch, record.card.name, counters=dict(found.counters), language=language)

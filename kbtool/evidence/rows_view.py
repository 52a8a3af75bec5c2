"""A record's rows as a table for people."""

from kbtool.evidence.record import Record
from kbtool.evidence.tables import ProbeScope
from kbtool.spec.probe import ProbeSpec
from kbtool.wording import number

_COLUMNS = {
    "µs": "time_us",
    "± %": "noise_pct",
    "GB/s": "gbs",
    "TFLOP/s": "tflops",
    "regs": "registers",
    "spill B": "spill_bytes",
    "smem B": "smem_bytes",
    "blocks/SM": "blocks_per_sm",
    "occ %": "occupancy_pct",
    "suggested": "suggested_block",
    "MHz": "clock_mhz",
    "error": "error",
    "wrong": "mismatches",
}


def experiment_table(spec: ProbeSpec, record: Record, experiment: str) -> list[list[str]]:
    """A header, then a line a row. Columns with nothing but zeros and blanks are left out."""
    scope = ProbeScope(spec, record.card, record.rows)
    rows = {at: row for at, row in enumerate(record.rows) if row.experiment == experiment}
    fields = _COLUMNS | {name: name for row in rows.values() for name in row.readings}
    columns = [["row", *(row.label for row in rows.values())]]
    for title, field in fields.items():
        values = [scope.read(at, field) for at in rows]
        if any(values) or field not in _COLUMNS.values():
            columns.append(
                [title, *("" if v is None else number(v, 1 if field == "noise_pct" else None) for v in values)]
            )
    notes = [row.failure or "throttled" * row.throttled for row in rows.values()]
    return [list(line) for line in zip(*columns, *([["note", *notes]] if any(notes) else []), strict=True)]

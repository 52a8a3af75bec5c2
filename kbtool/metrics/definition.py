"""How a derived metric is written down."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    """An expression over counters and other metrics. Where one of them is missing, the metric is unknown."""

    meaning: str
    expression: str

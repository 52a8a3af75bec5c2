"""Prints PyTorch trials' best kernels beside the eager and torch.compile times that were taken in turn with them.

python benchmarks/loop/baselines.py TRIAL_FOLDER...
"""

import sys
from pathlib import Path
from statistics import geometric_mean

from kbagent.trials.folder import read_trial

gains: dict[str, list[float]] = {}
for trial in map(read_trial, map(Path, sys.argv[1:])):
    best, cells = trial.best, []
    assert best.time_us and best.outcome.card
    for name, time_us in best.baselines_us.items():
        gains.setdefault(name, []).append(time_us / best.time_us)
        cells.append(f"{name} {time_us:,.1f} µs ({gains[name][-1]:.2f}×)")
    print(
        f"{trial.state.name} on {best.outcome.card.name}: attempt {best.number}, {best.time_us:,.1f} µs",
        *cells,
        sep="; ",
    )
for name, each in gains.items():
    print(f"Geometric mean of {len(each)} against {name}: {geometric_mean(each):.3f}×")

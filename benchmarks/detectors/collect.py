"""On a GPU with ncu, PyTorch and Triton: measures this benchmark's probes, and profiles the library kernels."""

import json
import sys
from pathlib import Path

from kbtool.files import write_atomic
from kbtool.metrics.counters import COLLECTED
from kbtool.probing import session
from kbtool.probing.counters import profile
from kbtool.probing.worker import Worker
from kbtool.profiles.names import function_name

HERE = Path(__file__).resolve().parent


def main() -> None:
    for _, result in session.measured(session.choose(HERE / "probes", []), print, only_stale=True, counters=True):
        print(result.probe, result.status, result.message)
    with Worker() as worker:
        card = worker.card
    launches = profile([sys.executable, str(HERE / "library_kernels.py")], [*COLLECTED])
    rows = [{"name": function_name(each.name), "counters": each.counters, "opcodes": each.opcodes} for each in launches]
    results = {"card": card.name, "arch": card.arch, "kernels": rows}
    write_atomic(HERE / "library/results" / f"{card.slug}.json", json.dumps(results))


if __name__ == "__main__":
    main()

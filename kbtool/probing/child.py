"""The process that touches the GPU for a probe: it names the card, measures, or launches for the profiler."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from kbtool.execution.children import Children, Mailbox, as_child
from kbtool.spec.probe import open_probe


def probe_children(folder: Path | None, stack: ExitStack, environment: Mapping[str, str] = {}) -> Children:
    """In the parent: what starts this module."""
    return Children("kbtool.probing.child", json.dumps(folder and str(folder)), stack, environment)


def _work(mailbox: Mailbox) -> None:
    from kbtool.gpu.device import Gpu
    from kbtool.gpu.harness import Harness
    from kbtool.gpu.launch import show_profiler
    from kbtool.gpu.measure import run_for_profiler
    from kbtool.probing.run import prepare, run_probe

    harness, folder = Harness(Gpu(), ExitStack()), json.loads(mailbox.request())
    if mailbox.role == "card":
        mailbox.post("answer", harness.gpu.card.model_dump_json())
    elif mailbox.role == "measure":
        record = run_probe(open_probe(Path(folder)), harness, partial(mailbox.post, "step"))
        mailbox.post("answer", record.model_dump_json())
    elif folder is None:
        show_profiler(harness.flush)
    else:
        plans, builds = prepare(open_probe(Path(folder)), harness)
        for each in plans.values():
            if any(case.spec.profile for case in each.cases):
                run_for_profiler(harness, each, builds)


if __name__ == "__main__":
    with as_child() as own_mailbox:
        _work(own_mailbox)

"""The jobs that measure, on the machine that has the GPU. `kbtool.probing.child` does their work."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from kbtool.errors import KbError
from kbtool.evidence.record import Record
from kbtool.execution.children import Child
from kbtool.execution.gpu_lock import gpu_turn
from kbtool.execution.job import Report
from kbtool.execution.scope import wait_until
from kbtool.hardware.card import Card
from kbtool.probing.child import probe_children
from kbtool.probing.counters import add_counters
from kbtool.spec.probe import open_probe
from kbtool.toolchain.finding import find_triton, require_driver

STEP_SECONDS = 90  # an experiment takes a second or two, and a slow card ten times that


def _answer(child: Child, report: Report) -> str:
    """Reports each step that the child begins, and gives each its own time limit."""
    step = "starting"
    while not child.is_over():
        if not wait_until(lambda: child.is_over() or child.read("step") not in (None, step), STEP_SECONDS):  # noqa: B023
            raise KbError(f"{step}: no end after {STEP_SECONDS} s. Look for a hang, or use smaller sizes.")
        if child.read("step") not in (None, step):
            step = str(child.read("step"))
            report(step)
    child.raise_fault()
    answer = child.read("answer")
    if answer is None:
        raise KbError(
            f"{step}: the measuring process crashed. Run `kbtool doctor`, and check any host.py. {child.last_output()}"
        )
    return answer


def find_card() -> Card:
    require_driver()
    with ExitStack() as stack:
        return Card.model_validate_json(_answer(probe_children(None, stack).start("card"), lambda _: None))


def describe_machine(report: Report) -> dict[str, Any]:
    """What decides which probes can run here."""
    return {"card": find_card().model_dump(mode="json"), "has_triton": bool(find_triton())}


def measure(report: Report, folder: Path, counters: bool) -> dict[str, Any]:
    """A probe's record, and a note on what it lacks."""
    require_driver()
    probe, note = open_probe(folder), ""
    with gpu_turn(report, seats=1) as turn:
        turn.have_alone()
        with ExitStack() as stack:
            child = probe_children(folder, stack, turn.environment).start("measure")
            record = Record.model_validate_json(_answer(child, report))
        variants = (each for experiment in probe.spec.experiments.values() for each in experiment.variants.values())
        if counters and any(each.profile for each in variants):
            report("counters")
            try:
                add_counters(probe, record, turn.environment)
            except KbError as error:
                note = f"No counters were stored. {error}"
    return {"record": record.model_dump_json(), "note": note}

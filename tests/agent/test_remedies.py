"""The no-model proposer's changes: which are offered, and that each is a candidate that compiles."""

from typing import get_args

import pytest

from kbagent.backends.cuda.arena import Builds
from kbagent.backends.cuda.candidate import settings
from kbagent.backends.cuda.plans import plan_size
from kbagent.backends.cuda.remedies import REMEDIES, Kernel
from kbagent.backends.kinds import find_task, read_task
from kbagent.outcome import Outcome, Profiled
from kbagent.proposers.mechanical import proposals
from kbagent.trials.folder import Attempt, Settings, State, Trial
from kbtool.compiled.cache import load_catalog
from kbtool.evidence.record import read_record
from kbtool.files import bundled_folder
from kbtool.pages.schema import Remedy

TASK = read_task(find_task("softmax"))
SOURCE = """__global__ void __launch_bounds__(1024, 2) softmax(const float* in, float* out, int rows, int cols) {
  // 0.5 stays in a comment
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < rows * cols; i += gridDim.x * blockDim.x)
    out[i] = 0.5 * in[i] + 1e-3 + 2.0f;
}
"""


def record(probe):
    return read_record(bundled_folder() / "probes" / probe / "results/h200.json")


def changes(remedy):
    return dict(REMEDIES[remedy](Kernel(SOURCE, settings(SOURCE, TASK.spec), 0)))


@pytest.mark.parametrize("remedy", [each for each in get_args(Remedy) if not each.startswith("triton-")])
def test_each_remedy_gives_other_candidates_that_compile(remedy):
    size, found = plan_size(TASK.spec, {}, record("occupancy-sweep").card), changes(remedy)
    assert found
    for source in found.values():
        assert source != SOURCE
        assert Builds().get(size.plan(source)).cubin


def test_a_new_block_size_keeps_the_thread_count():
    size = plan_size(TASK.spec, {}, record("occupancy-sweep").card)
    (launch,) = size.plan(changes("block-size")["blocks of 32"]).program.launches
    assert (launch.block, launch.grid_for(1)) == ((32, 1, 1), (16384 // 32, 1, 1))


def test_only_double_literals_in_code_become_floats():
    source = changes("float-literals")["float literals"]
    assert "0.5f * in[i] + 1e-3f + 2.0f;" in source
    assert "// 0.5 stays" in source


def test_proposals_follow_the_diagnosis_and_are_not_repeated(tmp_path):
    row = next(row for row in record("pair-arithmetic").rows if (row.experiment, row.variant) == ("literals", "slow"))
    outcome = Outcome(
        status="verified", samples_us=[1], profiled=Profiled(name="softmax", arch="sm90", counters=row.counters)
    )
    trial = Trial(tmp_path, State(name="t", origin="", settings=Settings(), attempts=[]), TASK)
    catalog = load_catalog(bundled_folder() / "wiki")

    def add(files, verdict):
        number = len(trial.state.attempts)
        facts = {"parent": None, "round": number, "date": "", "cost_seconds": 0, "files": list(files)}
        trial.add(Attempt(number=number, verdict=verdict, outcome=outcome, **facts), files)

    add({"kernel.cu": SOURCE}, "original")
    first = proposals(trial, catalog)[0]
    assert (first.note, first.pitfalls) == ("float literals", ["accidental-fp64"])
    add(first.files, "slower")
    assert "float literals" not in [each.note for each in proposals(trial, catalog)]

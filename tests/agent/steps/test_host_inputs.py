import numpy as np
import pytest

from kbagent.backends.cuda.host_inputs import host_input
from kbagent.backends.cuda.plans import plan_size
from kbagent.backends.kinds import read_task
from kbagent.tasks.spec import TaskBuffer
from kbtool.errors import KbError


@pytest.fixture
def make_input(scale_task, card):
    def make(**keys):
        spec = read_task(scale_task / "task.yaml").spec
        spec.buffers["x"] = TaskBuffer(role="in", dtype="int32", count="n", **keys)
        return host_input(plan_size(spec, {"n": 33}, card), "x", scale_task, np.random.default_rng(1))

    return make


def test_generated_indices_are_valid(make_input):
    assert make_input() is None
    assert sorted(make_input(fill="permutation")) == list(range(33))
    offsets = make_input(fill="offsets", high="4 * n")
    assert (len(offsets), offsets[0], offsets[-1], np.diff(offsets).min() >= 0) == (33, 0, 132, True)


def test_saved_arrays(make_input, scale_task):
    np.save(scale_task / "x33.npy", np.arange(33).reshape(3, 11))
    np.save(scale_task / "short.npy", np.arange(3))
    np.save(scale_task / "objects.npy", np.array([{}] * 33))
    assert make_input(file="x{n}.npy").sum() == 528
    for file, said in {"short.npy": "33 elements", "objects.npy": "Cannot read", "../x.npy": "outside"}.items():
        with pytest.raises(KbError, match=said):
            make_input(file=file)

import numpy as np
import pytest

from kbagent.backends.cuda import arrays
from kbagent.backends.cuda.plans import plan_size
from kbagent.backends.kinds import read_task
from kbagent.tasks.spec import TaskBuffer
from kbtool.errors import KbError

INF, NAN = np.inf, np.nan


@pytest.fixture
def make_input(scale_task, card):
    def make(**keys):
        spec = read_task(scale_task / "task.yaml").spec
        spec.buffers["x"] = TaskBuffer(role="in", dtype="int32", count="n", **keys)
        return arrays.host_input(plan_size(spec, {"n": 33}, card), "x", scale_task, np.random.default_rng(1))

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


def test_bfloat16_rounds_to_even_and_keeps_special_values():
    values = np.array([1 + 2**-8, 1 + 3 * 2**-8, -INF, NAN])
    back = arrays.to_values(arrays.to_stored(values, "bfloat16"), "bfloat16")
    np.testing.assert_array_equal(back, [1, 1 + 2**-6, -INF, NAN])


def test_special_values_leave_most_of_an_input_alone():
    ones, random = np.ones(10_000, np.float32), np.random.default_rng(1)
    assert 0 < np.isnan(arrays.with_special(ones, "nan", random)).sum() < 100
    assert np.isneginf(arrays.with_special(ones[:1], "-inf", random)).all()
    assert (arrays.with_special(ones, "zeros", random).any(), ones.all()) == (False, True)


def test_poison_is_told_from_a_computed_nan():
    stored = np.array([0xFFFFFFFF, 0x7FFFFFFF, 0], np.uint32).view(np.float32)
    assert arrays.unwritten(stored).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("got", "want", "agrees"),
    [
        (1.000001, 1.0, True),
        (1.001, 1.0, False),
        (0.0, 1e-9, False),
        (NAN, 1.0, False),
        (NAN, INF, True),
        (-INF, INF, False),
        (0.0, NAN, False),
        (10**9 + 1, 10**9, False),
    ],
)
def test_difference(got, want, agrees):
    scale = abs(want) if np.isfinite(want) else 1
    assert (arrays.difference(np.array([got]), np.array([want]), 1e-5, scale) is None) == agrees


def test_moments_tell_distributions_apart():
    random = np.random.default_rng(1)
    want, again = random.normal(size=(2, 100_000))
    assert arrays.moments_difference(again, want) is None
    assert "variance" in arrays.moments_difference(np.zeros_like(want), want)
    assert "kurtosis" in arrays.moments_difference(random.uniform(-(3**0.5), 3**0.5, want.size), want)

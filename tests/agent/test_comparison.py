"""When an output counts as the reference's."""

import numpy as np
import pytest

from kbagent.judging.comparison import Output, check_distribution, check_values
from kbagent.judging.failures import WrongValues

INF, NAN = np.inf, np.nan


def output(got, want, floor=1.0, **more):
    got, want = np.atleast_1d(got), np.atleast_1d(want)
    return Output("y", np, got, want, str(want.dtype), 1e-5, floor, want.shape[-1], **more)


def complaint(check, *arguments, **options):
    try:
        check(*arguments, **options)
    except WrongValues as error:
        return str(error)
    return ""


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
def test_one_element(got, want, agrees):
    floor = abs(want) if np.isfinite(want) else 1
    assert (not complaint(check_values, output(got, want, floor))) == agrees


def test_small_entries_count_only_in_heavy_tailed_rows():
    rows = np.exp(np.random.default_rng(1).uniform(-40, 0, (8, 256)))
    dropped = np.where(rows < 1e-7, 0, rows)
    assert "among the small entries" in complaint(check_values, output(dropped, rows, rows.mean()))
    assert not complaint(check_values, output(rows * 1.000001, rows, rows.mean()))
    signed = rows * np.resize([1, -1], 256)  # sums of either sign are small by cancellation
    assert not complaint(check_values, output(np.where(rows < 1e-7, 0, signed), signed, rows.mean()))


def test_an_answer_nearer_the_exact_one_than_the_references_passes():
    assert not complaint(check_values, output(1.0, 1.001, exact=lambda: np.array([1.0])))
    assert complaint(check_values, output(1.1, 1.001, exact=lambda: np.array([1.0])))


def test_extreme_inputs_allow_what_the_reference_itself_moves_by():
    def said(got, nudged):
        return complaint(check_values, output(got, 1.0, nudged=lambda: np.array([nudged])), is_loose=True)

    assert not said(1.2, nudged=1.1)
    assert said(1.2, nudged=1.00001)
    assert said(NAN, nudged=1.1)


def test_moments_tell_distributions_apart():
    random = np.random.default_rng(1)
    want, again = random.normal(size=(2, 100_000))
    assert not complaint(check_distribution, output(again, want))
    assert "variance" in complaint(check_distribution, output(np.zeros_like(want), want))
    assert "kurtosis" in complaint(check_distribution, output(random.uniform(-(3**0.5), 3**0.5, want.size), want))

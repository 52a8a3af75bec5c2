"""Kernels that are right on ordinary inputs and wrong on others: on a real GPU, else on the fake one."""

import re
from pathlib import Path

import pytest

from kbagent.backend import Context
from kbagent.backends.cuda.backend import CudaBackend
from kbagent.backends.kinds import read_task

pytestmark = pytest.mark.usefixtures("any_gpu")

TRIALS = Path(__file__).with_name("trials")
FIND_MAXIMUM = "for (int c = 0; c < cols; ++c) most = fmaxf(most, x[c]);"
ADD_UP = "for (int c = 0; c < cols; ++c) sum += expf(x[c] - most);"
FIRST_LINE = "x += blockIdx.x * cols, y += blockIdx.x * cols;"
DEVIATIONS = "for (int c = 0; c < cols; ++c) squares += (x[c] - mean) * (x[c] - mean);"


@pytest.fixture
def evaluate(monkeypatch):
    """Judges the task's original with some text replaced."""
    monkeypatch.setattr(CudaBackend, "sanitizers", ())

    def run(task, replacements, *, as_original=False, adjust=lambda spec: None):
        source = original = (TRIALS / task / "kernel.cu").read_text(encoding="utf-8")
        for old, new in replacements.items():
            assert old in source
            source = source.replace(old, new)
        adjust(spec := read_task(TRIALS / task / "task.yaml").spec)
        rival = {"kernel.cu": source if as_original else original}
        backend = CudaBackend(spec, Context(TRIALS / task, TRIALS / task, rival, print, counters=False))
        return backend.evaluate({"kernel.cu": source}, None if as_original else rival)

    return run


def assert_rejected(outcome, words, page):
    assert (outcome.status, outcome.page) == ("rejected", page), (outcome.message, outcome.errors)
    assert re.search(words, outcome.message), outcome.message
    assert page is None or outcome.message.endswith(f"See {page}.")


def test_a_softmax_must_subtract_the_maximum(evaluate):
    assert_rejected(evaluate("softmax", {FIND_MAXIMUM: "most = 0;"}), "cols=200, with large inputs", "exp-overflow")


def test_a_stated_range_allows_a_softmax_without_the_maximum(evaluate):
    def state_range(spec):
        spec.buffers["x"] = spec.buffers["x"].model_copy(update={"low": "-5", "high": "5"})
        spec.special_values = []

    outcome = evaluate("softmax", {FIND_MAXIMUM: "most = 0;"}, adjust=state_range)
    assert outcome.status == "verified", outcome.message
    assert not any("large" in each for each in outcome.checks)


def test_an_online_softmax_passes_every_family(evaluate):
    online = """most = -3e38f;
      for (int c = cols - 1; c >= 0; --c) {
        float next = fmaxf(most, x[c]);
        sum = sum * expf(most - next) + expf(x[c] - next), most = next;
      }"""
    outcome = evaluate("softmax", {FIND_MAXIMUM: online, ADD_UP: ""})
    assert outcome.status == "verified", outcome.message
    assert {"wide, large, tiny, offset inputs", "a size above the timed one"} <= set(outcome.checks)


def test_the_small_entries_of_a_row_count(evaluate):
    outcome = evaluate("softmax", {"y[c] = expf": "y[c] = x[c] - most < -17 ? 0 : expf"})
    assert_rejected(outcome, "16 times as large.*among the small entries of their rows", None)


def test_a_variance_in_one_pass_fails_on_offset_inputs(evaluate):
    one_pass = "for (int c = 0; c < cols; ++c) squares += x[c] * x[c];\n  squares -= sum * mean;"
    assert_rejected(evaluate("variance", {DEVIATIONS: one_pass}), "a large offset", "variance-cancellation")


def test_welfords_variance_passes(evaluate):
    welford = """float running = 0;
      for (int c = 0; c < cols; ++c) {
        float step = x[c] - running;
        running += step / (c + 1), squares += step * (x[c] - running);
      }"""
    outcome = evaluate("variance", {DEVIATIONS: welford})
    assert outcome.status == "verified", outcome.message


def test_a_fixed_block_is_found_above_the_timed_size(evaluate):
    outcome = evaluate("softmax", {FIRST_LINE: f"{FIRST_LINE} if (cols > 256) cols = 256;"})
    assert_rejected(outcome, "cols=512, with a size above the timed one", "fixed-block-size")


def test_a_kernel_that_refuses_a_larger_size_passes_with_a_note(evaluate):
    outcome = evaluate("softmax", {FIRST_LINE: f"{FIRST_LINE} if (cols > 256) __trap();"})
    assert outcome.status == "verified", outcome.message
    assert any(each.startswith("It refuses a size above the timed one (rows=5, cols=512)") for each in outcome.notes)
    assert "a size above the timed one" not in outcome.checks


def test_special_values_meet_the_path_that_is_timed(evaluate):
    outcome = evaluate("relu", {"x[i] < 0 ? 0": "x[i] < 0 || (n == 65536 && x[i] != x[i]) ? 0"})
    assert_rejected(outcome, "At n=65536, with inputs that hold nan, in a timed launch", None)


def test_the_users_own_kernel_is_the_starting_point_whatever_the_extra_tests_say(evaluate):
    outcome = evaluate("softmax", {FIRST_LINE: f"{FIRST_LINE} if (cols > 256) cols = 256;"}, as_original=True)
    assert outcome.status == "verified", outcome.message


def test_a_wild_write_costs_only_its_own_verdict(evaluate):
    outcome = evaluate("relu", {"y[i] =": "y[i + (1LL << 44)] ="})
    assert_rejected(outcome, "Its process crashed|CUDA_ERROR_ILLEGAL_ADDRESS", None)

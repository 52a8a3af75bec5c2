import difflib
import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from kbagent.backends.torch.tuning import variations
from kbagent.backends.torch.validation import validate

SAMPLES = Path(__file__).parent / "kernels_to_check"
GRID, LAUNCH, INIT = "cdiv(n, BLOCK_SIZE)", "BLOCK=BLOCK_SIZE", "super().__init__()"
LISTED = """[
        triton.Config({"BLOCK": 128}, num_warps=2),
        triton.Config({"BLOCK": 256}, num_warps=4),  # the larger
    ]"""


def edited(sample, *pairs):
    source = (SAMPLES / f"{sample}.txt").read_text(encoding="utf-8")
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in source
        source = source.replace(old, new, 1)
    return source


def sized_by(name, *pairs):
    return "scale", GRID, f"cdiv(n, {name})", LAUNCH, f"BLOCK={name}", *pairs


WAYS = [  # a way to write a setting, a variation's note, and each line that it changes (or a part of it)
    (("scale",), "BLOCK = 512", ["BLOCK_SIZE = 512  # größe: éléments for each program"]),
    (("scale", "BLOCK_SIZE = 256", "é = '日本'; BLOCK_SIZE = 1 << 8"), "BLOCK = 512", ["'日本'; BLOCK_SIZE = 512  #"]),
    (sized_by("self.B", "    def __init__", "    B = 256\n    def __init__"), "BLOCK = 512", ["B = 512"]),
    (sized_by("self.b", "(self):", "(self, b=256):", INIT, f"{INIT}; self.b = b"), "BLOCK = 512", ["b=512"]),
    (sized_by("b", "n = x.numel()", "n, b = x.numel(), 256"), "BLOCK = 512", ["x.numel(), 512"]),
    (
        sized_by("b", "n = x.numel()", "n = x.numel(); b = 256 if n > 9 else 64"),
        "BLOCK = 512",
        ["512 if n > 9 else 128"],
    ),
    (sized_by("256"), "BLOCK = 512", ["cdiv(n, 512)", "BLOCK=512"]),
    (("scale", f"triton.{GRID}", "(n + 256 - 1) // 256"), "BLOCK = 512", ["= 512  #", "(n + 512 - 1) // 512"]),
    (
        ("scale", GRID, "cdiv(n, 256)", f", {LAUNCH}", "", "constexpr", "constexpr = 256"),
        "BLOCK = 512",
        ["constexpr = 512", "cdiv(n, 512)"],
    ),
    (("scale", LAUNCH, "(BLOCK_SIZE)"), "num_warps = 8", ["(BLOCK_SIZE), num_warps=8)"]),
    (("scale", LAUNCH, f"{LAUNCH}, num_warps=W", "BLOCK_SIZE =", "W = 2\nBLOCK_SIZE ="), "num_warps = 4", ["W = 4"]),
    (("scale", LAUNCH, f"{LAUNCH}, num_warps=4 if n > 9 else 2"), "num_warps = 8", ["num_warps=8)"]),
    (("scale", LAUNCH, "**dict(BLOCK=BLOCK_SIZE, num_warps=4)"), "num_warps = 8", ["num_warps=8))"]),
    (("softmax",), "BLOCK = 128", ["min(triton.next_power_of_2(cols), 128)"]),
    (
        sized_by("T[x.dtype]['B']", "BLOCK_SIZE = 256", "T = {torch.float32: {'B': 256}, torch.half: {'B': 512}}"),
        "BLOCK = 512",
        ["{'B': 512}, torch.half: {'B': 1024}}"],
    ),
    (("softmax",), "num_stages of the loop = 2", ["tl.range(0, cols, BLOCK, num_stages=2)"] * 2),
    (("product",), "BN = 64", ["(triton.cdiv(M, 32), (N + 63) // 64)", "BN=64,"]),
    (("product",), "BK = 64", ["BK=64,  # the depth"]),
    (("product",), "num_stages = 4", ["            num_stages=4,"]),
    (("autotuned",), "autotune also BLOCK = 64, num_warps = 2", ['  triton.Config({"BLOCK": 64}, num_warps=2']),
    (
        ("autotuned", LISTED, '[triton.Config({"BLOCK": b}) for b in (128, 256)]'),
        "autotune also BLOCK = 512, num_warps = 4",
        ['for b in (128, 256)], triton.Config({"BLOCK": 512}'],
    ),
]


def vary(source, note):
    return next(changed for each, changed, _ in variations(source) if each.startswith(note))


@pytest.mark.parametrize(("case", "note", "parts"), WAYS)
def test_a_setting_changes_where_it_is_written(case, note, parts):
    source = edited(*case)
    changed = {each: text for each, text, _ in variations(source)}.get(note) or vary(source, note)
    lines = [line for line in difflib.ndiff(source.splitlines(), changed.splitlines()) if line[0] == "+"]
    assert len(lines) == len(parts) and all(part in line for part, line in zip(parts, lines, strict=True)), lines


@pytest.mark.parametrize("sample", ["scale", "softmax", "product", "autotuned"])
def test_variations_are_few_distinct_and_valid(sample):
    found = variations(edited(sample))
    assert 10 <= len({source for _, source, _ in found} - {edited(sample)}) == len(found) <= 24
    assert not any(validate(source) for _, source, _ in found)
    stages = {"triton-stages"} if sample in ("softmax", "product") else set()
    assert {remedy for _, _, remedy in found} == {"triton-blocks", "triton-warps"} | stages


def test_a_file_from_windows_stays_one():
    def saved(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    source = edited("product")
    assert variations(saved(source)) == [(note, saved(text), remedy) for note, text, remedy in variations(source)]


def test_a_block_that_must_hold_a_row_is_left_alone():
    source = edited("scale", f"triton.{GRID}", "1", "tl.program_id(0) * BLOCK + ", "")
    assert {remedy for _, _, remedy in variations(source)} == {"triton-warps"}


def test_a_size_of_the_problem_is_left_alone():
    source = edited("softmax", "= x.shape", "= 8, 4096", "triton.next_power_of_2(cols)", "cols")
    assert "min(cols, 1024)" in vary(source, "BLOCK = 1024")
    assert all("= 8, 4096" in text for _, text, _ in variations(source))


def test_an_in_place_kernel_gets_no_second_config():
    one = edited("autotuned", LISTED, '[triton.Config({"BLOCK": 128})]')
    assert variations(one) and not variations(one.replace("store(y_ptr", "store(x_ptr"))


def test_each_kernel_gets_its_share():
    source = edited("softmax", "class ModelNew", "class Softmax") + edited("product", "x.t()", "softmax(x).t()")
    owners = [note.split(":")[0] for note, _, _ in variations(source)]
    assert min(owners.count("softmax_kernel"), owners.count("product_kernel")) >= 10


def test_what_cannot_be_read_has_no_variations():
    assert variations("def broken(") == variations("") == variations("\0") == []


@pytest.mark.parametrize(
    ("case", "best"),
    [
        (("scale", "= 256", "= 16"), {"BLOCK_SIZE": 8192, "num_warps": 16}),
        (("product",), {"BM": 256, "BN": 128, "BK": 64, "num_warps": 8, "num_stages": 4}),
    ],
)
def test_four_rounds_lead_from_a_poor_start_to_a_far_optimum(case, best):
    def distance(source):
        now = {"num_warps": "4", "num_stages": "3"} | dict(re.findall(r"(\w+) ?= ?(\d+)", source))
        return sum(abs(math.log2(int(now[name]) / value)) for name, value in best.items())

    source = edited(*case)
    for _ in range(4):
        source = min([source, *(text for _, text, _ in variations(source))], key=distance)
    assert distance(source) == 0


def test_variations_compute_the_same(tmp_path):
    pytest.importorskip("triton")
    for at, case in enumerate(dict.fromkeys(case for case, _, _ in WAYS)):
        # With NumPy 2.4, Triton 3.6's interpreter cannot loop to a bound that is not a constexpr.
        source = (
            edited(*case)
            .replace("cols, BLOCK:", "cols: tl.constexpr, BLOCK:")
            .replace("K, BM:", "K: tl.constexpr, BM:")
        )
        others = [text for _, text, remedy in variations(source) if remedy != "triton-warps"]
        for number, text in enumerate([source, *others[: 6 if len(case) == 1 else 2]]):
            (tmp_path / f"case{at}_{number:02}.py").write_text(text, encoding="utf-8")
    (tmp_path / "case0_broken.py").write_text(edited("scale", GRID, "cdiv(n, 512)"), encoding="utf-8")
    command = [sys.executable, SAMPLES / "run.py", tmp_path, "37", "35"]
    run = subprocess.run(command, env={**os.environ, "TRITON_INTERPRET": "1"}, capture_output=True, check=True)
    results = json.loads(run.stdout)
    assert {name for name, error in results.items() if isinstance(error, str) or not error < 1e-4} == {"case0_broken"}

"""Takes the wiki's one-stage wgmma product through a trial on a Hopper card, led by the briefs alone.

Each round submits the kernel of the `matmul-wgmma` probe that mends the brief's first finding, and the trial ends when
a brief has none. Usage: hopper_ladder.py NEW_FOLDER
"""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

PROBE = Path(__file__).resolve().parents[2] / "probes/matmul-wgmma/kernels.cu"
TASK = """
title: Half-precision product by TMA and wgmma
operator: matmul
requires_sm: [sm90]
sizes:
  timed: {m128: 32, n256: 16, k64: 64}
  tested: [{m128: [1, 3], n256: [1, 2], k64: [4, 7]}]
params: {m: 128 * m128, n: 256 * n256, k: 64 * k64}
buffers:
  a: {role: in, dtype: float16, count: m * k}
  b: {role: in, dtype: float16, count: n * k}
  c: {role: out, dtype: float16, count: m * n}
bytes: 2 * ((m + n) * k + m * n)
flop: 2 * m * n * k
math: tensor16
arch_specific: true
tensor_maps:
  map_a: {buffer: a, dims: [k, m], box: [64, 128], swizzle: 128}
  map_b: {buffer: b, dims: [k, n], box: [64, 256], swizzle: 128}
  map_c: {buffer: c, dims: [n, m], box: [64, 16], swizzle: 128}
"""


@dataclass(frozen=True)
class Rung:
    """One of the probe's pipelines, and its launch."""

    pipeline: str
    threads: int
    stages: int
    stores_by_tma: bool = False

    def launches(self) -> str:
        launch = {
            "kernel": "product",
            "grid": "sm_count" if self.stores_by_tma else "m128 * n256",
            "block": self.threads,
            "smem": self.stages * 384 * 128 + 2048 + 32768 * self.stores_by_tma,
            "args": ["map_a", "map_b", "map_c" if self.stores_by_tma else "c", "int(m)", "int(n)", "int(k)"],
        }
        return yaml.safe_dump({"launches": [launch]}, default_flow_style=None)

    def source(self) -> str:
        parameter, argument = ("MAP c", "&c") if self.stores_by_tma else ("unsigned short* c", "c")
        kernel = f"KERNEL_WITH({parameter}, product, {self.threads}) {{ {self.pipeline}(a, b, {argument}, m, n, k); }}"
        pipelines = re.sub(r"^KERNEL.*\n", "", PROBE.read_text(encoding="utf-8"), flags=re.MULTILINE)
        return f"/* kbtool\n{self.launches()}*/\n{pipelines}{kernel}\n"


START = Rung("lockstep<1>", 256, 1)
FIXES = {
    "no-copy-overlap": Rung("lockstep<4>", 256, 4),
    "barrier-bound-loop": Rung("specialized<1, 256, 256>", 384, 4),
    "exposed-epilogue": Rung("specialized<1, 256, 256, TMA_STORE>", 384, 4, stores_by_tma=True),
}


def step(*arguments: object) -> Any:
    command = [sys.executable, "-m", "kbtool", "trial", *map(str, arguments), "--json"]
    brief = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    print(brief["text"].partition("\n\n")[0], end="\n\n", flush=True)
    return brief


def main(folder: Path) -> None:
    task, trial, candidate = folder / "task", folder / "trial", folder / "candidate.cu"
    task.mkdir(parents=True)
    (task / "task.yaml").write_text(TASK + START.launches(), encoding="utf-8")
    (task / "kernel.cu").write_text(START.source(), encoding="utf-8")
    brief = step("start", task, "--trial", trial)
    untried = dict(FIXES)
    while brief["findings"] and brief["findings"][0] in untried:
        cause = brief["findings"][0]
        candidate.write_text(untried.pop(cause).source(), encoding="utf-8")
        brief = step("submit", candidate, "--trial", trial, "--pitfall", cause)
        if brief["last"]["verdict"] != "faster":
            sys.exit(f"The fix for {cause} was judged {brief['last']['verdict']}.")
    sys.exit(f"The briefs did not lead to: {', '.join(untried)}" if untried else 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

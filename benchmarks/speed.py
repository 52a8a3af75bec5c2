"""Measures every figure of docs/speed.md beside its baseline and target. Run it on a quiet Linux machine."""

import argparse
import json
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CHILD = str(ROOT / "benchmarks/speed_child.py")
KBTOOL, STAND_IN, UNIT = ("-m", "kbtool"), (CHILD, "--stand-in"), ("-c", "import chromadb")
TEXT = ("query", "slower after I added launch bounds", "--arch", "h200")
FILTERS = ("query", "--arch", "h200", "--bottleneck", "memory")
DIAGNOSE = ("diagnose", "tests/profiles/fixtures/details.txt")
LARGE_PAGES, HUGE_PAGES = 3000, 30_000
FIRST_SECONDS, WARM_MS = 30, 30
PARTS = ("bundled", "large", "scaling")


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    output: str


class Bench:
    """One wiki with its cache."""

    def __init__(self, work: Path, pages: int | None = None, cache: str | None = None) -> None:
        self.wiki = work / f"pages-{pages}/wiki" if pages else ROOT / "wiki"
        self._env = {key: value for key, value in os.environ.items() if not key.startswith(("KBTOOL_", "PYTHONDONT"))}
        self._env |= {"KBTOOL_WIKI": str(self.wiki), "KBTOOL_CACHE": cache or str(work / "cache")}
        self._env |= {"KBTOOL_DATA": str(work / "data"), "PYTHONPYCACHEPREFIX": str(work / "bytecode")}
        if not (self.wiki / "vocabulary.yaml").exists():
            self.run("benchmarks/large_wiki.py", str(self.wiki.parent), "--pages", str(pages))

    def run(self, *arguments: str, cache: str | None = None) -> Cost:
        env = self._env | ({"KBTOOL_CACHE": cache} if cache else {})
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            start = time.perf_counter()
            process = subprocess.Popen([sys.executable, *arguments], cwd=ROOT, env=env, stdout=out, stderr=err)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            out.seek(0)
            err.seek(0)
            if process.returncode:
                sys.exit(f"{' '.join(arguments)} failed:\n{out.read()[-2000:]}{err.read()[-2000:]}")
            return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, out.read())

    def uncached(self, *arguments: str) -> Cost:
        with tempfile.TemporaryDirectory() as cache:
            return self.run(*arguments, cache=cache)

    @contextmanager
    def editing(self, *start: str) -> Iterator[Callable[[], Cost]]:
        """Gives a step that changes a page's title, and so nearly all its passages, and then asks."""
        page = min(self.wiki.rglob("*.md"))
        before = page.read_text(encoding="utf-8")

        def edit_and_ask() -> Cost:
            word = f"w{secrets.token_hex(4)}"
            front, _, body = before.removeprefix("---\n").partition("\n---\n")
            lines = [f"title: Now about {word}" if line.startswith("title:") else line for line in front.split("\n")]
            page.write_text("\n".join(["---", *lines, "---", body]), encoding="utf-8")
            if word not in (cost := self.run(*start, "query", word)).output:
                sys.exit("The query did not see the edit.")
            return cost

        try:
            yield edit_and_ask
        finally:
            page.write_text(before, encoding="utf-8")


def medians(steps: dict[str, Callable[[], Cost]], runs: int) -> dict[str, Cost]:
    """Taken in turns, so that a change in the machine's load falls on all alike. The first round only warms up."""
    rounds = [{name: step() for name, step in steps.items()} for _ in range(1 + runs)][1:]
    return {name: sorted((each[name] for each in rounds), key=lambda cost: cost.seconds)[runs // 2] for name in steps}


def row(name: str, measured: str, baseline: str, figure: float, target: float, unit: str) -> None:
    verdict = "met" if figure <= target else "MISSED"
    print(f"| {name} | {measured} | {baseline} | {figure:.3g} {unit} | {target:g} | {verdict} |", flush=True)


def heading(title: str) -> None:
    print(f"\n## {title}\n\n| What | Measured | Baseline | Figure | At most | |\n{'|---' * 6}|", flush=True)


def times(cost: Cost) -> str:
    return f"{cost.seconds:.2f} s ({cost.cpu_seconds:.2f} s CPU)"


def in_units(bench: Bench, steps: dict[str, tuple[Callable[[], Cost], float]], runs: int) -> None:
    costs = medians({"unit": lambda: bench.run(*UNIT)} | {name: step for name, (step, _) in steps.items()}, runs)
    for name, (_, target) in steps.items():
        row(
            name,
            times(costs[name]),
            times(costs["unit"]),
            costs[name].seconds / costs["unit"].seconds,
            target,
            "imports",
        )


def first_and_warm(bench: Bench) -> None:
    for name, client in (("Python", "python"), ("MCP", "mcp")):
        cuts = statistics.quantiles(json.loads(bench.run(CHILD, client).output), n=20)
        row(f"Warm query, {name}, 95th percentile", f"median {cuts[9]:.1f} ms", "", cuts[18], WARM_MS, "ms")
    first = bench.uncached(*KBTOOL, *TEXT)
    row("First query, empty cache", times(first), "", first.seconds, FIRST_SECONDS, "s")


def bundled(work: Path, runs: int) -> None:
    bench = Bench(work)
    bench.run(CHILD, "index")
    heading(f"The bundled wiki, {len(list(bench.wiki.rglob('*.md'))):,} pages")
    steps = {
        "Text query": (lambda: bench.run(*KBTOOL, *TEXT), 2),
        "Filter-only query": (lambda: bench.run(*KBTOOL, *FILTERS), 0.7),
        "`diagnose`, one launch": (lambda: bench.run(*KBTOOL, *DIAGNOSE), 0.8),
        "`lint`, empty cache": (lambda: bench.uncached(*KBTOOL, "lint"), 2),
    }
    in_units(bench, steps, runs)
    first_and_warm(bench)


def large(work: Path, runs: int) -> None:
    bench = Bench(work, LARGE_PAGES)
    bench.run(CHILD, "index")
    heading(f"{LARGE_PAGES:,} pages")
    with bench.editing(*KBTOOL) as edit_and_ask:
        steps = {
            "Text query": (lambda: bench.run(*KBTOOL, *TEXT), 2.5),
            "`lint`, empty cache": (lambda: bench.uncached(*KBTOOL, "lint"), 6),
            "Query after one edit": (edit_and_ask, 4),
        }
        in_units(bench, steps, runs)
    first_and_warm(bench)


def _scaled(work: Path, pages: int, runs: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory(dir=work) as cache:
        bench = Bench(work, pages, cache)
        costs = {"Whole index, empty cache": bench.run(*STAND_IN, "index"), "`lint`": bench.uncached(*KBTOOL, "lint")}
        with bench.editing(*STAND_IN) as edit_and_ask:
            steps = {
                "Text query": lambda: bench.run(*STAND_IN, *TEXT),
                "Filter-only query": lambda: bench.run(*KBTOOL, *FILTERS),
                "Query after one edit": edit_and_ask,
            }
            return costs | medians(steps, runs)


def scaling(work: Path, runs: int) -> None:
    base, huge = (_scaled(work, pages, runs) for pages in (LARGE_PAGES, HUGE_PAGES))
    heading(f"{HUGE_PAGES:,} pages over {LARGE_PAGES:,}, with stand-in vectors")
    for name, few in base.items():
        many, most = huge[name], HUGE_PAGES / LARGE_PAGES
        row(f"{name}: time", times(many), times(few), many.seconds / few.seconds, most, "times")
        growth = many.peak_mib / few.peak_mib
        row(f"{name}: peak memory", f"{many.peak_mib:,.0f} MiB", f"{few.peak_mib:,.0f} MiB", growth, most, "times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--work", type=Path, help="keeps the generated wikis and their indexes for the next run")
    parser.add_argument("--runs", type=int, default=5, help="of each command; the median is shown")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1.")
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        for part in (bundled, large, scaling):
            if part.__name__ in arguments.parts:
                part(work, arguments.runs)


if __name__ == "__main__":
    main()

"""Static instruction counts of a kernel and all it calls, under `ptx__` names."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from kbtool.metrics.ptx_counters import PTX_CAUSES
from kbtool.profiles.model import KernelRun
from kbtool.profiles.static import flow
from kbtool.profiles.static.costs import POWER_SPLIT, SECTOR_BYTES, conflict_ways
from kbtool.profiles.static.dataflow import Dataflow
from kbtool.profiles.static.hot_code import PricedFunction, Share, Weigher
from kbtool.profiles.static.pricing import Pricer
from kbtool.profiles.static.ptx import Function, Instruction
from kbtool.profiles.static.strides import Lanes, Stride, analyse, stride_of
from kbtool.profiles.static.trips import TripCounter

KINDS = (
    "instructions",
    "fp64_arithmetic",
    "fp32_arithmetic",
    "half_arithmetic",
    "fp64_conversions",
    "integer_divisions",
    "integer_divisions_64",
    "precise_div_sqrt",
    "slow_math",
    "precise_trig",
    "local_loads",
    "local_stores",
    "global_loads",
    "global_stores",
    "generic_accesses",
    "async_copies",
    "global_atomics",
    "same_address_atomics",
    "shared_atomics",
    "shared_loads",
    "shared_stores",
    "barriers",
    "shuffles",
    "mma",
    "constant_loads",
    "divergent_constant_loads",
    "strided_global_loads",
    "strided_global_stores",
    "gapped_global_loads",
    "gapped_global_stores",
    "conflicting_shared_accesses",
)

_ARITHMETIC = frozenset({"add", "sub", "mul", "fma", "mad", "div", "rcp", "sqrt", "rsqrt"})
_PRECISIONS = {"f64": "fp64", "f32": "fp32", "f32x2": "fp32"} | dict.fromkeys(
    ("f16", "f16x2", "bf16", "bf16x2"), "half"
)
# The math library is inlined, and known by the bit patterns with which powf, log2f and logf split their argument.
_LOGARITHM_SPLITS = frozenset({POWER_SPLIT, "-1059760811"})
_GLOBAL_WRITES = frozenset({"global_stores", "global_atomics"})
_LIBRARY_PREFIX = "__internal_"


class Site(NamedTuple):
    """One instruction that is counted, with its source line."""

    kind: str
    in_loop: bool
    line: str | None
    amount: int
    """The width in bytes of a global access, or the ways of a bank conflict."""


class FunctionCounts(NamedTuple):
    """The instruction counts of one function, without those of the functions that it calls."""

    sites: dict[int, list[Site]]
    """By the instruction's index."""
    calls: list[tuple[str, bool]]
    """Each function that it calls, with whether it does so in a loop."""
    outline: PricedFunction


def _access(instruction: Instruction, stride: Stride) -> Iterator[tuple[str, int]]:
    space, width = instruction.space, instruction.width_bytes
    direction = "stores" if instruction.op == "st" else "loads"
    if space is None:
        yield "generic_accesses", 0
    elif space == "const":
        yield "constant_loads", 0
        if stride not in (0, Lanes.UNKNOWN):
            yield "divergent_constant_loads", 0
    elif space != "param":
        yield f"{space}_{direction}", width
    if space == "shared" and isinstance(stride, int) and (ways := conflict_ways(stride, width)) > 1:
        yield "conflicting_shared_accesses", ways
    if space == "global" and (stride is Lanes.RUNTIME or (isinstance(stride, int) and abs(stride) > width)):
        near = isinstance(stride, int) and abs(stride) < SECTOR_BYTES
        yield f"{'gapped' if near else 'strided'}_global_{direction}", 0


def _arithmetic(instruction: Instruction) -> Iterator[str]:
    op, modifiers = instruction.op, instruction.modifiers
    if precision := next((_PRECISIONS[modifier] for modifier in modifiers if modifier in _PRECISIONS), None):
        yield f"{precision}_arithmetic"
        if op in ("div", "sqrt", "rcp") and not {"approx", "full"} & set(modifiers):
            yield "precise_div_sqrt"
    elif op in ("div", "rem") and instruction.operands and not instruction.operands[-1].lstrip("-")[:1].isdigit():
        yield "integer_divisions"
        if {"s64", "u64"} & set(modifiers):
            yield "integer_divisions_64"
    elif _LOGARITHM_SPLITS & set(instruction.operands):
        yield "slow_math"


def _others(instruction: Instruction, stride: Stride) -> Iterator[str]:
    op, modifiers = instruction.op, set(instruction.modifiers)
    if op in _ARITHMETIC or op == "rem":
        yield from _arithmetic(instruction)
    elif op == "cvt" and {"f32", "f64"} <= modifiers:
        yield "fp64_conversions"
    elif op == "setp" and flow.TRIG_LIMIT in instruction.operands:
        yield from ("slow_math", "precise_trig")
    elif op == "call" and any(operand.startswith(_LIBRARY_PREFIX) for operand in instruction.operands):
        yield "slow_math"
    elif op in ("atom", "red"):
        yield "shared_atomics" if instruction.space == "shared" else "global_atomics"
        if instruction.space != "shared" and stride == 0:
            yield "same_address_atomics"
    elif op in ("bar", "barrier") and "warp" not in modifiers:
        yield "barriers"
    elif op == "mma" or (op in ("wmma", "wgmma", "tcgen05") and {"mma", "mma_async"} & modifiers):
        yield "mma"
    elif op in ("shfl", "redux"):
        yield "shuffles"
    elif op == "cp" and "global" in modifiers:
        yield "async_copies"
    elif op in ("ldmatrix", "stmatrix"):
        yield "shared_loads" if op == "ldmatrix" else "shared_stores"


class Counts:
    """Analyses each function of a module once, however many kernels call it."""

    def __init__(self, functions: dict[str, Function]) -> None:
        self._functions = functions
        self._analysed: dict[str, FunctionCounts] = {}
        self._weigher = Weigher(lambda symbol: self._analyse(symbol).outline)

    def _analyse(self, symbol: str) -> FunctionCounts:
        if symbol in self._analysed:
            return self._analysed[symbol]
        function = self._functions[symbol]
        graph, strides = flow.successors(function), analyse(function)
        loops, cold = flow.loops(graph), flow.cold_trig_paths(function, graph)
        looped = {index for loop in loops for index in loop.members}
        # That all lanes hit one address is a claim of sameness, which a value chosen by branches would falsify.
        certain = analyse(function, merges=False) if any(i.op in ("atom", "red") for i in function.body) else {}
        lane_indices = {register for register, stride in strides.items() if isinstance(stride, int) and stride}
        alone = flow.one_lane_only(function, graph, lane_indices)
        dataflow = Dataflow(function)
        pricer = Pricer(function, dataflow, strides, alone)
        sites, prices, callees = {}, {}, {}
        for index, instruction in enumerate(function.body):
            if index in cold:
                continue
            is_access = instruction.op in ("ld", "ldu", "st")
            stride = Lanes.UNKNOWN if index in alone else stride_of(instruction, strides if is_access else certain)
            if is_access:
                found = list(_access(instruction, stride))
            else:
                found = [(kind, 0) for kind in _others(instruction, stride)]
            counted = [("instructions", 0), *found]
            sites[index] = [Site(kind, index in looped, instruction.line, amount) for kind, amount in counted]
            prices[index] = pricer.price(index, [kind for kind, _ in found])
            if instruction.op == "call":
                defined = [name for name in instruction.operands if name in self._functions]
                callees[index] = [name for name in defined if not name.startswith(_LIBRARY_PREFIX)]
        calls = [(name, index in looped) for index, names in callees.items() for name in names]
        lines = [instruction.line for instruction in function.body]
        uniform = {register for register, stride in strides.items() if stride == 0}
        alternatives = flow.alternatives(function, graph, uniform)
        writes = {index for index, own in sites.items() if any(site.kind in _GLOBAL_WRITES for site in own)}
        outline = PricedFunction(prices, lines, callees, alone, alternatives, writes, loops, TripCounter(dataflow).of)
        self._analysed[symbol] = FunctionCounts(sites, calls, outline)
        return self._analysed[symbol]

    def reached(self, kernel: str) -> dict[str, bool]:
        """The kernel and each function it reaches, with whether some call of it is in a loop."""
        reached, pending = {kernel: False}, [kernel]
        while pending:
            caller = pending.pop()
            for callee, in_loop in self._analyse(caller).calls:
                in_loop = in_loop or reached[caller]
                if callee not in reached or (in_loop and not reached[callee]):
                    reached[callee] = in_loop
                    pending.append(callee)
        return reached

    def fill(self, launch: KernelRun, kernel: str) -> None:
        sites: dict[str, list[Site]] = defaultdict(list)
        for symbol, called_in_loop in self.reached(kernel).items():
            for site in chain.from_iterable(self._analyse(symbol).sites.values()):
                sites[site.kind].append(site._replace(in_loop=True) if called_in_loop else site)
        for kind in KINDS:
            looped = [site for site in sites[kind] if site.in_loop]
            _put(launch, f"ptx__{kind}", len(sites[kind]), looped or sites[kind])
            _put(launch, f"ptx__{kind}_in_loop", len(looped), looped)
        for direction in ("load", "store"):
            if accesses := sites[f"global_{direction}s"]:
                widths = [site.amount for site in accesses]
                _put(launch, f"ptx__global_{direction}_max_bytes", max(widths), accesses)
                _put(launch, f"ptx__global_{direction}_mean_bytes", sum(widths) / len(widths), accesses)
        if conflicts := sites["conflicting_shared_accesses"]:
            worst = max(conflicts, key=lambda site: site.amount)
            _put(launch, "ptx__shared_conflict_ways", worst.amount, [worst])
        for name, values in self._functions[kernel].bounds.items():
            launch.counters[f"ptx__{name}"] = float(math.prod(values))
            if name == "reqntid":
                x, y, z, *_ = (*values, 1, 1)
                launch.block = x, y, z
        self._fill_hot(launch, kernel)

    def _fill_hot(self, launch: KernelRun, kernel: str) -> None:
        phases = self._weigher.hot_phases(kernel)
        sites: dict[str, list[Site]] = defaultdict(list)
        for symbol, index in sorted({place for phase in phases for place in phase}):
            for site in self._analyse(symbol).sites[index]:
                sites[site.kind].append(site)
        for kind in KINDS:
            _put(launch, f"ptx__{kind}_hot", len(sites[kind]), sites[kind])
        shares = self._weigher.shares(phases)
        for cause in PTX_CAUSES:
            pct, line = shares.get(cause, Share(0, None))
            launch.counters[f"ptx__{cause}_cost_pct"] = float(round(pct))
            if line:
                launch.lines[f"ptx__{cause}_cost_pct"] = line


def _put(launch: KernelRun, name: str, value: float, sites: list[Site]) -> None:
    launch.counters[name] = float(value)
    if lines := Counter(site.line for site in sites if site.line):
        launch.lines[name] = lines.most_common(1)[0][0]

"""Readings that the details page gives only inside the sentences of its rules."""

import re
from collections.abc import Callable, Iterator

from kbtool.profiles.readers.labels import pipe, stall

SECTOR_BYTES = 32
WARP_THREADS = 32

Readings = Iterator[tuple[str, float]]

# Rules are Python scripts, so their numbers have a decimal point and no separators in every locale.
_N = r"(\d{1,20}(?:\.\d{1,20})?)"
_OPS = {"load": "ld", "store": "st"}
# Words that tell the stall reasons apart, in every wording since 2019. The first match counts.
_STALLS = {
    "long_scoreboard": "scoreboard dependency on a L1TEX",
    "short_scoreboard": "scoreboard dependency on an? MIO",
    "lg_throttle": "local and global|local/global",
    "mio_throttle": "MIO.* queue",
    "tex_throttle": "texture operations|TEX.* queue",
    "barrier": "sibling warps|CTA barrier",
    "membar": "memory barrier",
    "branch_resolving": "branch target",
    "dispatch_stall": "dispatch",
    "drain": "after EXIT",
    "imc_miss": "immediate constant cache",
    "math_pipe_throttle": "execution pipe|math.* pipe",
    "no_instruction": "fetch an instruction|next instruction|instruction cache",
    "not_selected": "micro ?scheduler|not being selected",
    "sleeping": "sleep state",
    "wait": "fixed latency",
    "gmma": "GMMA|WARPGROUP",
    "misc": "miscellaneous",
}


def _stall(found: re.Match[str]) -> Readings:
    if reason := next((name for name, words in _STALLS.items() if re.search(words, found[2])), None):
        yield stall(reason), float(found[1])


def _bytes_per_sector(found: re.Match[str]) -> Readings:
    yield f"smsp__sass_average_data_bytes_per_sector_mem_{found[1]}_op_{_OPS[found[2]]}.ratio", float(found[3])


def _sectors_per_request(found: re.Match[str]) -> Readings:
    """The wording before 2024, from which the bytes used in a sector follow."""
    access, size, sectors = f"{found[1]}_op_{_OPS[found[2]]}", float(found[3]), float(found[4])
    yield f"l1tex__average_t_sectors_per_request_pipe_lsu_mem_{access}.ratio", sectors
    yield f"rule__{access}_bytes_per_thread", size
    if sectors:
        used = min(SECTOR_BYTES, size * WARP_THREADS / sectors)
        yield f"smsp__sass_average_data_bytes_per_sector_mem_{access}.ratio", used


def _bank_conflicts(found: re.Match[str]) -> Readings:
    op = _OPS[found[2]]
    yield f"rule__shared_{op}_conflict_ways", float(found[1])
    yield f"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{op}.sum", float(found[3])
    yield f"l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{op}.sum", float(found[4])


def _busiest_pipe(found: re.Match[str]) -> Readings:
    yield "rule__top_pipe_pct", float(found[2])
    if name := pipe(found[1], instructions=False, elapsed=found[3] == "elapsed"):
        yield name, float(found[2])


def _most_issued_pipe(found: re.Match[str]) -> Readings:
    if name := pipe(found[2], instructions=True, elapsed="elapsed cycles" in found.string):
        yield name, float(found[1])


def _idle_pipes(found: re.Match[str]) -> Readings:
    yield "rule__top_pipe_pct", 100 - float(found[1])  # the rule offers the busiest pipeline's idle share as its gain


def _imbalance(found: re.Match[str]) -> Readings:
    unit = found[1].lower()
    yield f"rule__{unit}_active_max_distance_pct", float(found[2])
    yield f"rule__{unit}_active_min_distance_pct", float(found[3])


def _named(*names: str) -> Callable[[re.Match[str]], Readings]:
    return lambda found: zip(names, map(float, found.groups()), strict=True)


# A phrase that is quick to look for, the sentence around it, and what to make of its groups.
_SENTENCES: tuple[tuple[str, str, Callable[[re.Match[str]], Readings]], ...] = (
    ("being stalled", rf"spends {_N} cycles being stalled ([^.]*)", _stall),
    ("per sector", rf"for (global|local) (load|store)s .{{0,80}}? only {_N} of the 32 bytes", _bytes_per_sector),
    (
        "sectors per request",
        rf"for (global|local) (load|store)s in L1TEX .{{0,80}}? {_N} bytes per thread .{{0,140}}? in {_N} sectors per",
        _sectors_per_request,
    ),
    (
        "bank conflict",
        rf"{_N} ?- ?way bank conflict across all \d+ shared (load|store) requests\. ?This results in {_N} bank"
        rf" .{{0,60}}? overall {_N} wavefronts",
        _bank_conflicts,
    ),
    ("shared load requests", rf"all {_N} shared load requests", _named("smsp__sass_inst_executed_op_shared_ld.sum")),
    ("shared store requests", rf"all {_N} shared store requests", _named("smsp__sass_inst_executed_op_shared_st.sum")),
    (
        "excessive sectors",
        rf"{_N} excessive sectors \([^)]* total {_N} sectors",
        _named("derived__memory_l2_theoretical_sectors_global_excessive", "memory_l2_theoretical_sectors_global"),
    ),
    (
        "excessive wavefronts",
        rf"{_N} excessive wavefronts \([^)]* total {_N} wavefronts",
        _named("derived__memory_l1_wavefronts_shared_excessive", "memory_l1_wavefronts_shared"),
    ),
    (
        "global access, expected",
        rf"expected {_N} \w+, got {_N} ",
        _named("rule__worst_global_ideal_sectors", "rule__worst_global_sectors"),
    ),
    (
        "shared access, expected",
        rf"expected {_N} [a-zA-Z1 ]+, got {_N} ",
        _named("rule__worst_shared_ideal_wavefronts", "rule__worst_shared_wavefronts"),
    ),
    (
        "highest-utilized",
        rf"(\w+(?: \([\w+ ]+\))?) is the highest-utilized pipeline \({_N}%\)(?: based on (\w+))?",
        _busiest_pipe,
    ),
    ("highest utilized", rf"highest utilized pipeline \({_N}%\) is (\w+(?: \([\w+ ]+\))?)", _most_issued_pipe),
    ("under-utilized", rf"Local Speedup: {_N}% All compute pipelines", _idle_pipes),
    ("ratio of peak float", rf"on this device is {_N}:1", _named("rule__fp32_to_fp64_peak_ratio")),
    (
        "ratio of peak float",
        rf"(?i){_N}% of this device.s fp32 peak performance and (?:close to )?{_N}% of its fp64",
        _named("rule__fp32_peak_pct", "rule__fp64_peak_pct"),
    ),
    ("non-fused FP32", rf"{_N} fused and {_N} non-fused FP32", _named("rule__fp32_fused", "rule__fp32_nonfused")),
    ("non-fused FP64", rf"{_N} fused and {_N} non-fused FP64", _named("rule__fp64_fused", "rule__fp64_nonfused")),
    ("local memory", rf"{_N}% of all sectors requested in L1TEX", _named("rule__local_l1_sectors_pct")),
    ("local memory", rf"amount to {_N}% of all executed instructions", _named("rule__local_instructions_pct")),
    ("register spilling", rf"{_N}% of (?:the|all) local memory", _named("rule__local_spill_pct")),
    ("register spilling", r"All of the local memory accesses", lambda _: iter([("rule__local_spill_pct", 100.0)])),
    ("partial wave", rf"{_N} full waves and a partial wave of {_N}", _named("rule__full_waves", "rule__tail_blocks")),
    ("multiprocessors", rf"less than the (?:GPU.s )?{_N} multiprocessors", _named("launch__sm_count")),
    ("per scheduler", rf"maximum of {_N} warps per scheduler", _named("smsp__warps_active.avg.peak_sustained")),
    (
        "instance value",
        rf"One or more (SM|L1|L2|DRAM)(?:s| Slices) .*? value is {_N}% above .*? value is {_N}% below",
        _imbalance,
    ),
)


def readings(message: str) -> Readings:
    text = " ".join(message.split())
    for phrase, sentence, read in _SENTENCES:
        if phrase in text and (found := re.search(sentence, text)):
            yield from read(found)

"""What diagnosis counts in the SASS of a kernel's hot loop, per pass, each under a short name."""

PATTERNS = {
    "wgmma": r"\b[HQIB]GMMA\b",
    "wgmma_drains": r"WARPGROUP\.DEPBAR\.LE gsb0, 0x0\b",
    "mma_sync": r"\b[HI]MMA\b",
    "fp8_unpacks": r"\bF2FP\.F16\.E[45]M[23]\.UNPACK",
    "scalar_half_math": r"\bH(FMA|MUL|ADD)2(\.MMA)?(\.BF16_V2)? R\d+, -?R\d+(\.reuse)?\.H([01])_H\5",
    "carries": r"\b(IADD3|IMAD(\.WIDE)?(\.U32)?)\.X\b|\bISETP\S*\.EX\b",
    "calls": r"\bCALL\b",
    "self_moves": r"\bMOV (R\d+), \1\b",
    "branches": r"\bBRA\b",
    "global_loads": r"\bLDG\b",
    "uncached_loads": r"\bLDG\S*\.STRONG\.(GPU|SYS)",
    "shared_compare_and_swaps": r"\bATOMS\.CAS",
    "shuffles": r"\bSHFL\b",
    "barriers": r"\bBAR\.SYNC",
}

KERNEL_PATTERNS = {"external_calls": r"\bCALL\.ABS", "subroutine_calls": r"\bCALL\.REL"}
"""Counted in the whole kernel's text, whether they run or not."""

SASS_COUNTERS = {
    **{f"hot_{name}": f"hot__{name}" for name in ("instructions", "is_loop", "share_pct", *PATTERNS)},
    **{name: f"listing__{name}" for name in KERNEL_PATTERNS},
}

"""The counts that diagnosis reads from PTX, each under a short name."""

_PTX_COUNTS = """instructions fp64_arithmetic fp32_arithmetic half_arithmetic fp64_conversions integer_divisions
    integer_divisions_64 precise_div_sqrt slow_math local_loads local_stores global_loads
    global_stores shared_loads global_atomics same_address_atomics barriers shuffles mma async_copies
    strided_global_loads strided_global_stores gapped_global_loads conflicting_shared_accesses
    divergent_constant_loads""".split()
_PTX_FACTS = ("global_load_max_bytes", "global_store_max_bytes", "shared_conflict_ways", "maxntid", "reqntid")
# Each has the share of the hot code's estimated time that its fix would save.
PTX_CAUSES = """fp64 division precise_math contended_atomic strided_load strided_store gapped_load gapped_store
    narrow_access bank_conflict divergent_constant local_array""".split()

PTX_COUNTERS = {
    **{f"ptx_{name}{part}": f"ptx__{name}{part}" for name in _PTX_COUNTS for part in ("", "_in_loop", "_hot")},
    **{f"ptx_{name}_cost_pct": f"ptx__{name}_cost_pct" for name in PTX_CAUSES},
    **{f"ptx_{name}": f"ptx__{name}" for name in _PTX_FACTS},
}

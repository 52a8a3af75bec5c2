"""How near a kernel's useful work is to each of the card's ceilings. A tall bar in the profiler need not be useful."""

from kbtool.metrics.definition import Metric

# The best kernels reach about these shares of the nominal peaks: see the ceilings probes.
DRAM_REACH_PCT, _PIPE_REACH_PCT, _TENSOR_REACH_PCT = 88, 96, 93
# At the power limit, needless DRAM traffic lowers the clock and leaves the tensor cores as busy: see matmul-wgmma.
_CLOCK_LEFT_BY_REREADS = 0.86
SHORTEST_KERNEL_US = 3  # about what a profiler shows for a kernel that only reads and writes one value

CEILINGS = {
    "rereads_rows": Metric(
        "whether rows are read from DRAM more than once",
        "reduces_rows and reads_per_write >= 1.6"
        " and first(traffic_excess >= 1.25, waves > 1.2 and not row_fits_on_chip and not reduces_in_one_loop)",
    ),
    "needed_share_by_job": Metric(
        "share of DRAM traffic that the job needs", "first(1 / traffic_excess, 1 / job_passes)"
    ),
    "needed_share_by_rereads": Metric(
        "share of DRAM traffic that would be left if nothing were read twice",
        "0.25 if first(rereads_operands, 0) else 2 / (1 + reads_per_write) if first(rereads_rows, 0) else 1",
    ),
    # TMA's traffic is in none of the counts of sectors.
    "needed_share_by_sectors": Metric(
        "share of DRAM traffic that is neither unused sectors nor local memory",
        "1 - first(local_pct, 0) / 100 if first(tma_loads, 0) > 0 else first(32 * global_sectors_ideal / dram_bytes,"
        " 1 - local_pct / 100 if local_pct > 0 else 1 / sector_waste, 0 if first(spill_pct, 0) > 1 else 1)",
    ),
    "useful_dram_pct": Metric(
        "DRAM throughput that the kernel's own accesses need",
        "dram_pct * min(1, first(needed_share_by_job, min(needed_share_by_rereads, needed_share_by_sectors)))",
    ),
    "unflushed_bytes": Metric(
        "output that is still in L2 when a streaming kernel ends",
        "min(l2_bytes / 3, max(0, store_sectors * store_bytes_per_sector - dram_write_bytes)) if dram_pct >= 60 else 0",
    ),
    "dram_reach_pct": Metric(
        "the card's measured copy rate, as a share of its peak",
        f"first(dram_pct * copy_gbs * 1e9 / dram_bytes_per_s, {DRAM_REACH_PCT})",
    ),
    # Volta, Turing and the A100 have 64 FP32 lanes per SM, so they reach their peak with half of the issue slots.
    "fp32_load_pct": Metric(
        "FP32 instructions, as a share of the most that an active SM can do",
        "issue_pct * fp32_share_pct / 100 if first(fp32_lanes, 128) == 128"
        " else min(2 * issue_pct * fp32_share_pct / 100, first(fma_pct, 100))",
    ),
    "useful_fp32_pct": Metric(
        "useful FP32 arithmetic, as a share of its peak",
        "fp32_load_pct * active_share * working_lanes / 32 * (1 - first(padding_share, 0))",
    ),
    "useful_tensor_pct": Metric(
        "useful tensor core work, as a share of its peak",
        "tensor_busy_pct * active_share * (1 - first(padding_share, 0))"
        f" * ({_CLOCK_LEFT_BY_REREADS} if first(rereads_operands, 0) else 1) if uses_tensor_cores else 0",
    ),
    "of_copy_pct": Metric(
        "useful bandwidth, as a share of the card's measured copy rate", "100 * needed_bytes / duration_ns / copy_gbs"
    ),
    "computes_in_fp64": Metric(
        "whether most of the floating-point arithmetic is in double precision",
        "first(dadd_per_cycle + dmul_per_cycle + dfma_per_cycle > fadd_per_cycle + fmul_per_cycle + ffma_per_cycle,"
        " ptx_fp64_arithmetic_hot > ptx_fp32_arithmetic_hot, 0) and not uses_tensor_cores",
    ),
    "of_math_pct": Metric(
        "useful FLOP/s, as a share of the card's measured rate",
        "0.1 * needed_flop / duration_ns / "
        "(tensor_tflops if uses_tensor_cores else fp64_tflops if computes_in_fp64 else fp32_tflops)",
    ),
    "dram_ceiling_share": Metric(
        "how near the kernel is to the DRAM ceiling",
        "first(of_copy_pct / 100, useful_dram_pct / dram_reach_pct * (1 + first(unflushed_bytes / dram_bytes, 0)))",
    ),
    "tensor_ceiling_share": Metric(
        "how near the kernel is to the tensor cores' ceiling",
        f"first(useful_tensor_pct / {_TENSOR_REACH_PCT}, of_math_pct / 100) if uses_tensor_cores else 0",
    ),
    "fp32_ceiling_share": Metric(
        "how near the kernel is to the FP32 ceiling",
        f"max(first(useful_fp32_pct / {_PIPE_REACH_PCT}, 0),"
        " 0 if uses_tensor_cores or computes_in_fp64 else first(of_math_pct / 100, 0))",
    ),
    # Double arithmetic on narrower data is a fault to mend, and no limit.
    "fp64_ceiling_share": Metric(
        "how near a kernel on double data is to the FP64 ceiling",
        f"first(fp64_pct * active_share * lane_use_pct / 100 / {_PIPE_REACH_PCT} if widest_bytes_per_lane >= 7 else 0,"
        " of_math_pct / 100 if computes_in_fp64 else 0)",
    ),
    "special_ceiling_share": Metric(
        "how near the kernel is to the special-function unit's ceiling",
        f"special_pct * active_share / {_PIPE_REACH_PCT} if special_share_pct >= 15 and first(fp64_pct, 0) < 1 else 0",
    ),
    "launch_ceiling_share": Metric(
        "how near the kernel is to the shortest possible duration", f"{SHORTEST_KERNEL_US} / duration_us"
    ),
    "headroom": Metric(
        "the largest share of its time that the kernel could save",
        "1 - max(first(dram_ceiling_share, 0), first(tensor_ceiling_share, 0), first(fp32_ceiling_share, 0),"
        " first(launch_ceiling_share, 0))",
    ),
}

"""Metrics of any kernel: its launch, its memory traffic, its instructions and its stalls."""

from kbtool.metrics.ceilings import DRAM_REACH_PCT
from kbtool.metrics.counters import STALLS
from kbtool.metrics.definition import Metric

_ADDRESS_REGISTERS = 8  # the least that a thread needs besides its data

GENERAL = {
    "duration_us": Metric("kernel time", "duration_ns / 1000"),
    "has_counters": Metric("whether hardware counters were read", "known(first(compute_pct, memory_pct))"),
    "sms": Metric("SMs", "first(sm_count, device_sm_count)"),
    "smem_bytes": Metric("shared memory per block", "static_smem_bytes + first(dynamic_smem_bytes, 0)"),
    "block_lanes": Metric("lanes per warp that the block size fills", "block_threads / ceil_div(block_threads, 32)"),
    "lane_use_pct": Metric(
        "share of a warp's launched lanes that are active", "100 * working_lanes / first(block_lanes, 32)"
    ),
    "compute_load_pct": Metric(
        "compute throughput, allowing for a tensor pipe that stops at 50%",
        "max(compute_pct, tensor_load_pct * active_share) if first(tensor_pipe_stops_at_half, 0) else compute_pct",
    ),
    # Where the GPU shares the host's memory, the memory throughput leaves DRAM out.
    "busiest_pct": Metric(
        "the higher of compute and memory throughput",
        "max(compute_load_pct, memory_pct, dram_pct if first(shares_host_memory, 0) else 0)",
    ),
    "slack": Metric(
        "share of the time that neither compute nor memory uses", f"max(0, 1 - busiest_pct / {DRAM_REACH_PCT})"
    ),
    "sm_active_pct": Metric(
        "the average SM's active time, relative to the busiest SM's",
        "100 * sm_cycles_mean / first(sm_cycles_max, elapsed_cycles)",
    ),
    "cycles_per_block": Metric("cycles between block launches, over the whole GPU", "elapsed_cycles / grid_blocks"),
    "other_block_limit": Metric(
        "blocks per SM that warps and block slots allow", "min(blocks_by_warps, blocks_by_limit)"
    ),
    "resident_blocks": Metric(
        "resident blocks per SM",
        "min(other_block_limit, blocks_by_registers, blocks_by_smem, ceil(grid_blocks / sms))",
    ),
    "active_share": Metric(
        "share of the time that the average SM is active", "first(sm_cycles_mean / elapsed_cycles, 1)"
    ),
    "even_active_pct": Metric(
        "share of the time that the average SM would be active if all blocks took equally long",
        "100 * (waves / ceil(waves) if waves > 1 else grid_blocks / sms / ceil(grid_blocks / sms))",
    ),
    "threads": Metric("threads in the grid", "grid_blocks * block_threads"),
    "loads_per_thread": Metric("global loads per thread", "32 * global_loads / threads"),
    "dram_bytes": Metric(
        "DRAM traffic", "first(dram_read_bytes + dram_write_bytes, dram_bytes_per_s * duration_ns / 1e9)"
    ),
    "dram_bytes_per_thread": Metric("DRAM traffic per thread", "dram_bytes / grid_blocks / block_threads"),
    "reads_per_write": Metric("bytes read from DRAM per byte written", "dram_read_bytes / dram_write_bytes"),
    "traffic_excess": Metric("DRAM traffic divided by the bytes that the job needs", "dram_bytes / needed_bytes"),
    "job_passes": Metric(
        "the time of all the job's kernels, in passes over the bytes that it needs",
        "job_ns * dram_bytes_per_s / 1e9 / job_bytes",
    ),
    "rewrites": Metric("bytes stored divided by bytes written to DRAM", "32 * store_sectors / dram_write_bytes"),
    "overfetch": Metric(
        "bytes read from DRAM divided by the bytes of the sectors loaded", "dram_read_bytes / 32 / load_sectors"
    ),
    "row_fits_on_chip": Metric(
        "whether a block's spare registers and shared memory could hold its output",
        f"dram_write_bytes / grid_blocks <= 4 * (registers - {_ADDRESS_REGISTERS}) * block_threads + smem_bytes",
    ),
    "reduces_rows": Metric(
        "whether threads exchange values and then write an output as large as a row",
        "(barrier_stall_pct >= 2 or first(hot_shuffles, 0) > 0 or special_share_pct >= 2)"
        " and reads_per_write < 6 and not uses_tensor_cores",
    ),
    "reduces_in_one_loop": Metric(
        "whether one loop loads, reduces and takes nearly all the time, which leaves none for a second pass",
        "first(hot_is_loop and hot_share_pct >= 90 and hot_global_loads > 0 and hot_shuffles > 0, 0)",
    ),
    "reduces_in_a_warp": Metric(
        "whether lanes exchange values, by shuffles or through shared memory",
        "first(hot_shuffles > 0, lsu_pct / 50 * instructions / issue_pct > 2 * (global_loads + global_stores))",
    ),
    "tma_box_bytes": Metric("bytes per TMA load", "tma_load_bytes / tma_loads"),
    "global_atomics": Metric("global atomic instructions", "global_atoms + global_reds"),
    "sectors_per_atomic": Metric("sectors per atomic request", "(atom_sectors + red_sectors) / global_atomics"),
    "sector_waste": Metric("global sectors moved divided by sectors needed", "global_sectors / global_sectors_ideal"),
    "sectors_per_load": Metric("sectors per load request (4 for coalesced floats)", "load_sectors / global_loads"),
    "sectors_per_store": Metric("sectors per store request", "store_sectors / global_stores"),
    "load_bytes_per_lane": Metric("bytes per lane per load", "sectors_per_load * load_bytes_per_sector / 32"),
    "store_bytes_per_lane": Metric("bytes per lane per store", "sectors_per_store * store_bytes_per_sector / 32"),
    "widest_bytes_per_lane": Metric(
        "bytes per lane per access, of loads or stores, whichever moves more",
        "load_bytes_per_lane if load_sectors >= store_sectors else store_bytes_per_lane",
    ),
    "local_sectors": Metric("local memory sectors", "local_load_sectors + local_store_sectors"),
    "l1_work": Metric(
        "sectors through L1, counting each shared memory wavefront as one",
        "load_sectors + store_sectors + first(atom_sectors + red_sectors, 0) + first(local_sectors, 0)"
        " + first(shared_passes, shared_wavefronts, 0)",
    ),
    "has_l1_counts": Metric(
        "whether the report counts L1's requests and sectors, which the details page does not",
        "known(first(load_sectors, store_sectors), first(global_loads, global_stores))",
    ),
    "wasted_load_pct": Metric(
        "share of L1's work that is unused load sectors",
        "100 * (load_sectors - max(global_loads, load_sectors * load_bytes_per_sector / 32)) / l1_work"
        " if has_l1_counts else"
        " 100 * (1 - 1 / sector_waste) * (1 if load_bytes_per_sector <= first(store_bytes_per_sector, 32) else 0.5)",
    ),
    "wasted_store_pct": Metric(
        "share of L1's work that is unused store sectors",
        "100 * (store_sectors - max(global_stores, store_sectors * store_bytes_per_sector / 32)) / l1_work"
        " if has_l1_counts else"
        " 100 * (1 - 1 / sector_waste) * (1 if store_bytes_per_sector < first(load_bytes_per_sector, 32) else 0.5)",
    ),
    "local_pct": Metric(
        "share of L1's work that is local memory", "first(100 * local_sectors / l1_work, advice_local_l1_sectors_pct)"
    ),
    "local_reloads": Metric("local loads per local store", "local_load_sectors / local_store_sectors"),
    "spill_pct": Metric(
        "share of instructions that are spill stores or loads", "100 * spill_instructions / instructions"
    ),
    "spills_of_local_pct": Metric(
        "share of local accesses that are spills", "100 * spill_instructions / (local_loads + local_stores)"
    ),
    "rereads": Metric(
        "bytes loaded divided by bytes read from DRAM", "load_sectors * load_bytes_per_sector / dram_read_bytes"
    ),
    "load_instruction_pct": Metric("share of instructions that are global loads", "100 * global_loads / instructions"),
    "conflict_ways": Metric(
        "shared memory wavefronts divided by the number needed without bank conflicts",
        "first(shared_wavefronts / shared_wavefronts_ideal, shared_passes / (shared_passes - shared_conflicts))",
    ),
    "conflict_pct": Metric(
        "share of cycles spent on bank conflicts",
        "100 * first(shared_wavefronts - shared_wavefronts_ideal, shared_conflicts)"
        " / sms / first(sm_cycles_mean, elapsed_cycles)",
    ),
    "shared_access_bytes": Metric(
        "bytes per lane of a shared memory access", "4 * shared_wavefronts_ideal / (shared_loads + shared_stores)"
    ),
    "passes_per_shared_atomic": Metric("wavefronts per shared memory atomic", "shared_atomic_passes / shared_atomics"),
    "shared_atomic_pct": Metric(
        "share of cycles spent on shared memory atomics", "100 * shared_atomic_passes / sms / sm_cycles_mean"
    ),
    "fp32_share_pct": Metric(
        "share of instructions that are float adds, multiplies and FMAs",
        "100 * first((fadd_per_cycle + fmul_per_cycle + ffma_per_cycle) * elapsed_cycles / working_lanes,"
        " advice_fp32_fused + advice_fp32_nonfused, advice_fp32_peak_pct * instructions / issue_pct) / instructions",
    ),
    # The unit takes a warp instruction every 8 cycles of a scheduler.
    "special_share_pct": Metric("share of instructions on the special-function unit", "12.5 * special_pct / issue_pct"),
    "branch_share_pct": Metric("share of instructions that are branches", "100 * branches / instructions"),
    **{
        f"{name}_stall_pct": Metric(f"share of warp time stalled on {name}", f"100 * {name}_cycles / cycles_per_issue")
        for name in STALLS
    },
}

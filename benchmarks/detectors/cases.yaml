# The causes are model-labelled, from the source alone, before any kernel was run. Any one of a case's causes is right.
triton-products/square.one_stage: {causes: [no-copy-overlap], fix: square.fixed}
triton-products/square.one_stage_128: {causes: [no-copy-overlap], fix: square.fixed}
triton-products/square.one_stage_128_on_8_warps: {causes: [no-copy-overlap], fix: square.fixed}
triton-products/square.two_stages: {causes: [too-few-stages, no-copy-overlap], fix: square.fixed}
triton-products/square.two_short_stages: {causes: [too-few-stages, no-copy-overlap], fix: square.fixed}
triton-products/square.tile_64: {causes: [tiles-too-small-for-l2, narrow-wgmma], fix: square.fixed}
triton-products/square.tile_64_128: {causes: [tiles-too-small-for-l2], fix: square.fixed}
triton-products/square.tile_32: {causes: [tiles-too-small-for-l2, mma-sync-on-hopper], fix: square.fixed}
triton-products/square.rows_32: {causes: [tiles-too-small-for-l2, mma-sync-on-hopper], fix: square.fixed}
triton-products/square.rows_16: {causes: [tiles-too-small-for-l2, mma-sync-on-hopper], fix: square.fixed}
triton-products/square.columns_32: {causes: [tiles-too-small-for-l2, narrow-wgmma], fix: square.fixed}
triton-products/square.large_tile_on_4_warps: {causes: [too-many-live-values], fix: square.fixed}
triton-products/square.tile_256: {causes: [too-many-live-values], fix: square.fixed}
triton-products/square.two_warps: {causes: [mma-sync-on-hopper, tiles-too-small-for-l2], fix: square.fixed}
triton-products/wide.one_stage: {causes: [no-copy-overlap], fix: wide.fixed}
triton-products/wide.two_stages: {causes: [too-few-stages, no-copy-overlap], fix: wide.fixed}
triton-products/wide.tile_64: {causes: [tiles-too-small-for-l2, narrow-wgmma], fix: wide.fixed}
triton-products/wide.rows_32: {causes: [tiles-too-small-for-l2, mma-sync-on-hopper], fix: wide.fixed}
triton-products/wide.large_tile_on_4_warps: {causes: [too-many-live-values], fix: wide.fixed}
triton-products/large.by_rows: {causes: [unswizzled-tile-order], fix: large.fixed}
triton-products/large.by_rows_128: {causes: [unswizzled-tile-order, tiles-too-small-for-l2], fix: large.fixed}
triton-products/deep.tile_128: {causes: [few-tiles-long-k], fix: deep.fixed}
triton-products/deep.tile_64: {causes: [few-tiles-long-k], fix: deep.fixed}
triton-products/shallow.split: {causes: [needless-split-k], fix: shallow.fixed}
triton-products/over_a_wave.tile_256: {causes: [tile-quantization, tail-wave], fix: over_a_wave.fixed}
triton-products/edge.tile_128: {causes: [tile-quantization], fix: edge.fixed}
triton-products/odd.odd_k: {causes: [odd-gemm-dimensions], fix: square.tile_128}
triton-products/single.ieee_128: {causes: [fp32-product-off-tensor-cores], fix: single.fixed}
triton-products/single.ieee_64: {causes: [fp32-product-off-tensor-cores], fix: single.fixed}
triton-products/attention.four_warps: {causes: [one-consumer-warpgroup, too-many-live-values], fix: attention.fixed}
triton-products/attention.four_warps_keys_64: {causes: [one-consumer-warpgroup, too-many-live-values], fix: attention.fixed}
triton-products/attention.queries_64: {causes: [one-consumer-warpgroup], fix: attention.fixed}
triton-products/attention.one_stage: {causes: [no-copy-overlap], fix: attention.fixed}
triton-products/attention.one_stage_64: {causes: [no-copy-overlap], fix: attention.fixed}
triton-products/attention.queries_32: {causes: [mma-sync-on-hopper, tiles-too-small-for-l2], fix: attention.fixed}
triton-products/attention.queries_16: {causes: [mma-sync-on-hopper, tiles-too-small-for-l2], fix: attention.fixed}
triton-streams/gate.tile_64: {causes: [tiny-blocks, narrow-accesses], fix: gate.fixed}
triton-streams/gate.tile_128: {causes: [tiny-blocks, narrow-accesses], fix: gate.fixed}
triton-streams/gate.program_per_sm: {causes: [few-bytes-in-flight, small-grid], fix: gate.fixed}
triton-streams/gate.two_programs_per_sm: {causes: [few-bytes-in-flight, small-grid], fix: gate.fixed}
triton-streams/gate.programs_32: {causes: [small-grid], fix: gate.fixed}
triton-streams/odd.tile_2048: {causes: [struct-without-alignment, narrow-accesses], fix: gate.fixed}
triton-streams/odd.tile_512: {causes: [struct-without-alignment, narrow-accesses], fix: gate.fixed}
triton-streams/long_rows.passes: {causes: [rereading-rows], fix: long_rows.fixed}
triton-streams/long_rows.passes_of_4096: {causes: [rereading-rows], fix: long_rows.fixed}
triton-streams/long_rows.one_warp: {causes: [too-many-live-values], fix: long_rows.fixed}
triton-streams/half_rows.passes: {causes: [rereading-rows], fix: half_rows.fixed}
triton-streams/half_rows.one_warp: {causes: [too-many-live-values], fix: half_rows.fixed}
triton-streams/short_rows.row_per_program: {causes: [tiny-blocks, block-for-a-short-row], fix: short_rows.fixed}
triton-streams/short_rows.row_per_warp: {causes: [tiny-blocks, block-for-a-short-row], fix: short_rows.fixed}
triton-streams/columns.atomic_per_element: {causes: [contended-atomics], fix: columns.fixed}
triton-streams/transpose.one_row: {causes: [strided-stores], fix: transpose.fixed}
triton-streams/transpose.one_column: {causes: [strided-loads], fix: transpose.fixed}
triton-streams/segments.program_per_segment: {causes: [uneven-blocks], fix: segments.fixed}
public/fast-2: {causes: [no-copy-overlap, tiles-too-small-for-l2, narrow-wgmma], fix: fast-10}
public/fast-3: {causes: [no-copy-overlap], fix: fast-10}
public/fast-4: {causes: [one-consumer-warpgroup, tiles-too-small-for-l2, exposed-epilogue], fix: fast-10}
public/fast-5: {causes: [exposed-epilogue, barrier-bound-loop], fix: fast-10}
public/fast-6: {causes: [exposed-epilogue, barrier-bound-loop], fix: fast-10}
public/fast-7: {causes: [exposed-epilogue], fix: fast-10}
public/fast-8: {causes: [exposed-epilogue], fix: fast-10}
public/fast-9: {causes: [exposed-epilogue], fix: fast-10}
public/sgemm-2: {causes: [no-data-reuse], fix: sgemm-10}
public/sgemm-3: {causes: [one-output-per-thread], fix: sgemm-10}
public/sgemm-4: {causes: [small-register-tile], fix: sgemm-10}
public/sgemm-5: {causes: [bank-conflicts, strided-stores], fix: sgemm-10}
public/sgemm-6: {causes: [bank-conflicts], fix: sgemm-10}
public/softmax-1: {causes: [strided-loads, strided-stores, small-grid], fix: softmax-7}
public/softmax-2: {causes: [rereading-rows, few-bytes-in-flight, narrow-accesses], fix: softmax-7}
public/softmax-3: {causes: [rereading-rows, few-bytes-in-flight, narrow-accesses, tiny-blocks], fix: softmax-7}
public/softmax-4: {causes: [rereading-rows, few-bytes-in-flight, narrow-accesses], fix: softmax-7}
public/softmax-6: {causes: [rereading-rows, few-bytes-in-flight, narrow-accesses], fix: softmax-7}
public/layernorm-3: {causes: [rereading-rows, narrow-accesses], fix: layernorm-6}
public/layernorm-4: {causes: [rereading-rows, narrow-accesses], fix: layernorm-6}
public/layernorm-5: {causes: [rereading-rows, narrow-accesses], fix: layernorm-6}
public/gelu_backward-1: {causes: [narrow-accesses], fix: gelu_backward-2}
public/residual-1: {causes: [narrow-accesses], fix: residual-2}
public/bias-1: {causes: [strided-loads], fix: bias-9}
public/bias-2: {causes: [strided-loads], fix: bias-9}
public/bias-4: {causes: [small-grid, narrow-accesses, few-bytes-in-flight], fix: bias-9}
public/matmul-1: {causes: [strided-loads, no-data-reuse], fix: matmul-4}
public/fused-2: {causes: [strided-loads, strided-stores], fix: fused-5}
public/fused-3: {causes: [narrow-accesses, rereading-rows], fix: fused-5}
public/transpose-1: {causes: [strided-stores], fix: transpose-3}
public/transpose-2: {causes: [bank-conflicts], fix: transpose-3}
public/wmma-1: {causes: [tensor-cores-starved, mma-sync-on-hopper], fix: fast-10}
public/wmma-2: {causes: [mma-sync-on-hopper, no-copy-overlap], fix: fast-10}

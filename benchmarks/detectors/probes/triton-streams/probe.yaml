title: Memory-bound Triton kernels, well and badly configured
requires_sm: [sm90]
experiments:
  gate:
    params: {n: 2**26}
    buffers:
      x: {role: in, dtype: bfloat16, count: n}
      g: {role: in, dtype: bfloat16, count: n}
      y: {role: out, dtype: bfloat16, count: n}
    bytes: 6 * n
    tolerance: 1.0e-2
    reference:
      backend: triton
      launches: [{kernel: gate, grid: "ceil_div(n, 512)", args: [x, g, y, int(n)], constants: {BLOCK: 512}, num_warps: 4}]
    variants:
      fixed:
        <<: &triton {backend: triton, profile: true}
        launches: [{kernel: gate, grid: "ceil_div(n, 2048)", args: [x, g, y, int(n)], constants: {BLOCK: 2048}, num_warps: 8}]
      tile_64:
        <<: *triton
        launches: [{kernel: gate, grid: "ceil_div(n, 64)", args: [x, g, y, int(n)], constants: {BLOCK: 64}, num_warps: 1}]
      tile_128:
        <<: *triton
        launches: [{kernel: gate, grid: "ceil_div(n, 128)", args: [x, g, y, int(n)], constants: {BLOCK: 128}, num_warps: 4}]
      program_per_sm:
        <<: *triton
        launches: [{kernel: gate, grid: sm_count, args: [x, g, y, int(n)], constants: {BLOCK: 1024}, num_warps: 4}]
      two_programs_per_sm:
        <<: *triton
        launches: [{kernel: gate, grid: 2 * sm_count, args: [x, g, y, int(n)], constants: {BLOCK: 2048}, num_warps: 8}]
      programs_32:
        <<: *triton
        launches: [{kernel: gate, grid: 32, args: [x, g, y, int(n)], constants: {BLOCK: 4096}, num_warps: 8}]
  odd:
    params: {n: 2**26 - 3}
    buffers:
      x: {role: in, dtype: bfloat16, count: n}
      g: {role: in, dtype: bfloat16, count: n}
      y: {role: out, dtype: bfloat16, count: n}
    bytes: 6 * n
    tolerance: 1.0e-2
    reference:
      backend: triton
      launches: [{kernel: gate, grid: "ceil_div(n, 512)", args: [x, g, y, int(n)], constants: {BLOCK: 512}, num_warps: 4}]
    variants:
      tile_2048:
        <<: *triton
        launches: [{kernel: gate, grid: "ceil_div(n, 2048)", args: [x, g, y, int(n)], constants: {BLOCK: 2048}, num_warps: 8}]
      tile_512:
        <<: *triton
        launches: [{kernel: gate, grid: "ceil_div(n, 512)", args: [x, g, y, int(n)], constants: {BLOCK: 512}, num_warps: 4}]
  long_rows:
    params: {rows: 4096, cols: 16384}
    buffers:
      x: {role: in, dtype: float32, count: rows * cols}
      y: {role: out, dtype: float32, count: rows * cols}
    bytes: 8 * rows * cols
    tolerance: 1.0e-2
    reference:
      backend: triton
      launches: [{kernel: norm_in_passes, grid: rows, args: [x, y, int(cols)], constants: {BLOCK: 256}, num_warps: 4}]
    variants:
      fixed:
        <<: *triton
        launches: [{kernel: norm, grid: rows // 1, args: [x, y, int(cols)], constants: {COLS: cols, ROWS: 1}, num_warps: 16}]
      passes:
        <<: *triton
        launches: [{kernel: norm_in_passes, grid: rows, args: [x, y, int(cols)], constants: {BLOCK: 1024}, num_warps: 4}]
      passes_of_4096:
        <<: *triton
        launches: [{kernel: norm_in_passes, grid: rows, args: [x, y, int(cols)], constants: {BLOCK: 4096}, num_warps: 8}]
      one_warp:
        <<: *triton
        launches: [{kernel: norm, grid: rows // 1, args: [x, y, int(cols)], constants: {COLS: cols, ROWS: 1}, num_warps: 1}]
  half_rows:
    params: {rows: 16384, cols: 8192}
    buffers:
      x: {role: in, dtype: bfloat16, count: rows * cols}
      y: {role: out, dtype: bfloat16, count: rows * cols}
    bytes: 4 * rows * cols
    tolerance: 1.0e-2
    reference:
      backend: triton
      launches: [{kernel: norm_in_passes, grid: rows, args: [x, y, int(cols)], constants: {BLOCK: 256}, num_warps: 4}]
    variants:
      fixed:
        <<: *triton
        launches: [{kernel: norm, grid: rows // 1, args: [x, y, int(cols)], constants: {COLS: cols, ROWS: 1}, num_warps: 8}]
      passes:
        <<: *triton
        launches: [{kernel: norm_in_passes, grid: rows, args: [x, y, int(cols)], constants: {BLOCK: 1024}, num_warps: 4}]
      one_warp:
        <<: *triton
        launches: [{kernel: norm, grid: rows // 1, args: [x, y, int(cols)], constants: {COLS: cols, ROWS: 1}, num_warps: 1}]
  short_rows:
    params: {rows: 2**20, cols: 64}
    buffers:
      x: {role: in, dtype: bfloat16, count: rows * cols}
      y: {role: out, dtype: bfloat16, count: rows * cols}
    bytes: 4 * rows * cols
    tolerance: 1.0e-2
    reference:
      backend: triton
      launches: [{kernel: norm_in_passes, grid: rows, args: [x, y, int(cols)], constants: {BLOCK: 64}, num_warps: 1}]
    variants:
      fixed:
        <<: *triton
        launches: [{kernel: norm, grid: rows // 32, args: [x, y, int(cols)], constants: {COLS: cols, ROWS: 32}, num_warps: 4}]
      row_per_program:
        <<: *triton
        launches: [{kernel: norm, grid: rows // 1, args: [x, y, int(cols)], constants: {COLS: cols, ROWS: 1}, num_warps: 4}]
      row_per_warp:
        <<: *triton
        launches: [{kernel: norm, grid: rows // 1, args: [x, y, int(cols)], constants: {COLS: cols, ROWS: 1}, num_warps: 1}]
  columns:
    params: {rows: 131072, cols: 256}
    buffers:
      x: {role: in, dtype: float32, count: rows * cols, low: 0, high: 1}
      sums: {role: both, dtype: float32, count: cols, fill: zeros}
    bytes: 4 * rows * cols
    tolerance: 1.0e-3
    reference:
      backend: triton
      launches: [{kernel: column_sums, grid: [cols // 64, rows // 64], args: [x, sums, int(cols)], constants: {ROWS: 64, COLS: 64, REDUCED: 1}, num_warps: 8}]
    variants:
      fixed:
        <<: *triton
        launches: [{kernel: column_sums, grid: [cols // 64, rows // 256], args: [x, sums, int(cols)], constants: {ROWS: 256, COLS: 64, REDUCED: 1}, num_warps: 8}]
      atomic_per_element:
        <<: *triton
        launches: [{kernel: column_sums, grid: [cols // 128, rows // 32], args: [x, sums, int(cols)], constants: {ROWS: 32, COLS: 128, REDUCED: 0}, num_warps: 8}]
  transpose:
    params: {side: 8192}
    buffers:
      x: {role: in, dtype: float32, count: side * side}
      y: {role: out, dtype: float32, count: side * side}
    bytes: 8 * side * side
    reference:
      backend: triton
      launches: [{kernel: transpose, grid: [side // 16, side // 16], args: [x, y, int(side)], constants: {ROWS: 16, COLS: 16}, num_warps: 4}]
    variants:
      fixed:
        <<: *triton
        launches: [{kernel: transpose, grid: [side // 64, side // 64], args: [x, y, int(side)], constants: {ROWS: 64, COLS: 64}, num_warps: 4}]
      one_row:
        <<: *triton
        launches: [{kernel: transpose, grid: [side // 1024, side // 1], args: [x, y, int(side)], constants: {ROWS: 1, COLS: 1024}, num_warps: 4}]
      one_column:
        <<: *triton
        launches: [{kernel: transpose, grid: [side // 1, side // 1024], args: [x, y, int(side)], constants: {ROWS: 1024, COLS: 1}, num_warps: 4}]
  segments:
    params: {segments: 4096, short: 8192, long: 2**21, n: segments * short + segments // 512 * (long - short)}
    buffers:
      x: {role: in, dtype: float32, count: n}
      y: {role: out, dtype: float32, count: n}
    bytes: 8 * n
    reference:
      backend: triton
      launches: [{kernel: scale_segments, grid: [segments, 2], args: [x, y, int(short), int(long)], constants: {PIECES: 2}, num_warps: 4}]
    variants:
      fixed:
        <<: *triton
        launches: [{kernel: scale_segments, grid: [segments, 16], args: [x, y, int(short), int(long)], constants: {PIECES: 16}, num_warps: 4}]
      program_per_segment:
        <<: *triton
        launches: [{kernel: scale_segments, grid: [segments, 1], args: [x, y, int(short), int(long)], constants: {PIECES: 1}, num_warps: 4}]

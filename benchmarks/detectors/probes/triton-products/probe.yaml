title: Triton products and attention, well and badly configured
requires_sm: [sm90]
experiments:
  square:
    params: {m: 4096, n: 4096, k: 4096}
    buffers:
      a: {role: in, dtype: bfloat16, count: m * k}
      b: {role: in, dtype: bfloat16, count: k * n}
      c: {role: out, dtype: bfloat16, count: m * n}
    flop: 2 * m * n * k
    math: tensor16
    tolerance: 2.0e-2
    reference:
      backend: triton
      launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 64)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 64, BK: 32}, num_warps: 4, num_stages: 2}]
    variants:
      fixed:
        <<: &triton {backend: triton, profile: true}
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 256)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 256}, num_warps: 8, num_stages: 3}]
      tile_128:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 128)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 128}, num_warps: 8, num_stages: 4}]
      one_stage:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 256)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 256}, num_warps: 8, num_stages: 1}]
      one_stage_128:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 128)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 128}, num_warps: 4, num_stages: 1}]
      one_stage_128_on_8_warps:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 128)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 128}, num_warps: 8, num_stages: 1}]
      two_stages:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 256)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 256}, num_warps: 8, num_stages: 2}]
      two_short_stages:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 128)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 128, BK: 32}, num_warps: 8, num_stages: 2}]
      tile_64:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 64)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 64}, num_warps: 4, num_stages: 4}]
      tile_64_128:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 128)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 128}, num_warps: 4, num_stages: 4}]
      tile_32:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 32) * ceil_div(n, 32)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 32, BN: 32}, num_warps: 4, num_stages: 3}]
      rows_32:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 32) * ceil_div(n, 256)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 32, BN: 256}, num_warps: 4, num_stages: 3}]
      rows_16:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 16) * ceil_div(n, 128)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 16, BN: 128}, num_warps: 4, num_stages: 4}]
      columns_32:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 256) * ceil_div(n, 32)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 256, BN: 32}, num_warps: 4, num_stages: 4}]
      large_tile_on_4_warps:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 256) * ceil_div(n, 128)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 256, BN: 128}, num_warps: 4, num_stages: 3}]
      tile_256:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 256) * ceil_div(n, 256)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 256, BN: 256}, num_warps: 8, num_stages: 3}]
      two_warps:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 64)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 64}, num_warps: 2, num_stages: 4}]
  wide:
    params: {m: 2048, n: 12288, k: 3072}
    buffers:
      a: {role: in, dtype: float16, count: m * k}
      b: {role: in, dtype: float16, count: k * n}
      c: {role: out, dtype: float16, count: m * n}
    flop: 2 * m * n * k
    math: tensor16
    tolerance: 4.0e-3
    reference:
      backend: triton
      launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 64)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 64, BK: 32}, num_warps: 4, num_stages: 2}]
    variants:
      fixed:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 256)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 256}, num_warps: 8, num_stages: 4}]
      one_stage:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 256)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 256}, num_warps: 4, num_stages: 1}]
      two_stages:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 256) * ceil_div(n, 128)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 256, BN: 128}, num_warps: 8, num_stages: 2}]
      tile_64:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 64)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 64, BK: 128}, num_warps: 4, num_stages: 3}]
      rows_32:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 32) * ceil_div(n, 128)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 32, BN: 128}, num_warps: 4, num_stages: 4}]
      large_tile_on_4_warps:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 256)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 256}, num_warps: 4, num_stages: 4}]
  large:
    params: {m: 8192, n: 16384, k: 8192}
    buffers:
      a: {role: in, dtype: bfloat16, count: m * k}
      b: {role: in, dtype: bfloat16, count: k * n}
      c: {role: out, dtype: bfloat16, count: m * n}
    flop: 2 * m * n * k
    math: tensor16
    tolerance: 2.0e-2
    reference:
      backend: triton
      launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 64)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 64, BK: 32}, num_warps: 4, num_stages: 2}]
    variants:
      fixed:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 256)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 256}, num_warps: 8, num_stages: 3}]
      by_rows:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 256)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 256, GROUP: 1}, num_warps: 8, num_stages: 3}]
      by_rows_128:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 128)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 128, GROUP: 1}, num_warps: 8, num_stages: 4}]
  deep:
    params: {m: 256, n: 512, k: 65536}
    buffers:
      a: {role: in, dtype: bfloat16, count: m * k}
      b: {role: in, dtype: bfloat16, count: k * n}
      c: {role: both, dtype: float32, count: m * n, fill: zeros}
    flop: 2 * m * n * k
    math: tensor16
    tolerance: 2.0e-2
    reference:
      backend: triton
      launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 64)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 64, BK: 32}, num_warps: 4, num_stages: 2}]
    variants:
      fixed:
        <<: *triton
        launches: [{kernel: product, grid: ["ceil_div(m, 128) * ceil_div(n, 128)", 16], args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 128, SPLITS: 16}, num_warps: 8, num_stages: 4}]
      tile_128:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 128)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 128}, num_warps: 8, num_stages: 4}]
      tile_64:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 64)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 64}, num_warps: 4, num_stages: 4}]
  shallow:
    params: {m: 4096, n: 4096, k: 2048}
    buffers:
      a: {role: in, dtype: bfloat16, count: m * k}
      b: {role: in, dtype: bfloat16, count: k * n}
      c: {role: both, dtype: float32, count: m * n, fill: zeros}
    flop: 2 * m * n * k
    math: tensor16
    tolerance: 2.0e-2
    reference:
      backend: triton
      launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 64)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 64, BK: 32}, num_warps: 4, num_stages: 2}]
    variants:
      fixed:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 128)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 128}, num_warps: 8, num_stages: 3}]
      split:
        <<: *triton
        launches: [{kernel: product, grid: ["ceil_div(m, 128) * ceil_div(n, 128)", 8], args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 128, SPLITS: 8}, num_warps: 8, num_stages: 3}]
  over_a_wave:
    params: {m: 2176, n: 2048, k: 8192}
    buffers:
      a: {role: in, dtype: bfloat16, count: m * k}
      b: {role: in, dtype: bfloat16, count: k * n}
      c: {role: out, dtype: bfloat16, count: m * n}
    flop: 2 * m * n * k
    math: tensor16
    tolerance: 2.0e-2
    reference:
      backend: triton
      launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 64)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 64, BK: 32}, num_warps: 4, num_stages: 2}]
    variants:
      fixed:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 128)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 128}, num_warps: 4, num_stages: 4}]
      tile_256:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 256)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 256}, num_warps: 8, num_stages: 4}]
  edge:
    params: {m: 144, n: 33792, k: 4096}
    buffers:
      a: {role: in, dtype: bfloat16, count: m * k}
      b: {role: in, dtype: bfloat16, count: k * n}
      c: {role: out, dtype: bfloat16, count: m * n}
    flop: 2 * m * n * k
    math: tensor16
    tolerance: 2.0e-2
    reference:
      backend: triton
      launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 64)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 64, BK: 32}, num_warps: 4, num_stages: 2}]
    variants:
      fixed:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 256)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 256}, num_warps: 4, num_stages: 4}]
      tile_128:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 256)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 256}, num_warps: 8, num_stages: 4}]
  odd:
    params: {m: 4096, n: 4096, k: 4095}
    buffers:
      a: {role: in, dtype: bfloat16, count: m * k}
      b: {role: in, dtype: bfloat16, count: k * n}
      c: {role: out, dtype: bfloat16, count: m * n}
    flop: 2 * m * n * k
    math: tensor16
    tolerance: 2.0e-2
    reference:
      backend: triton
      launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 64)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 64, BK: 32}, num_warps: 4, num_stages: 2}]
    variants:
      odd_k:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 128)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 128}, num_warps: 8, num_stages: 4}]
  single:
    params: {m: 4096, n: 4096, k: 2048}
    buffers:
      a: {role: in, dtype: float32, count: m * k}
      b: {role: in, dtype: float32, count: k * n}
      c: {role: out, dtype: float32, count: m * n}
    flop: 2 * m * n * k
    math: tensor16
    tolerance: 2.0e-2
    reference:
      backend: triton
      launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 64)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 64, BK: 32}, num_warps: 4, num_stages: 2}]
    variants:
      fixed:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 128)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 128, BK: 32, PRECISION: "'tf32'"}, num_warps: 8, num_stages: 3}]
      ieee_128:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 128) * ceil_div(n, 128)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 128, BN: 128, BK: 32, PRECISION: "'ieee'"}, num_warps: 8, num_stages: 3}]
      ieee_64:
        <<: *triton
        launches: [{kernel: product, grid: "ceil_div(m, 64) * ceil_div(n, 64)", args: [a, b, c, int(m), int(n), int(k)], constants: {BM: 64, BN: 64, BK: 32, PRECISION: "'ieee'"}, num_warps: 4, num_stages: 3}]
  attention:
    params: {length: 4096, heads: 32}
    buffers:
      q: {role: in, dtype: bfloat16, count: heads * length * 128}
      k: {role: in, dtype: bfloat16, count: heads * length * 128}
      v: {role: in, dtype: bfloat16, count: heads * length * 128}
      out: {role: out, dtype: bfloat16, count: heads * length * 128}
    flop: 512 * heads * length * length
    math: tensor16
    tolerance: 5.0e-2
    reference:
      backend: triton
      launches: [{kernel: attend, grid: [length // 64, heads], args: [q, k, v, out, int(length)], constants: {BM: 64, BN: 32}, num_warps: 4, num_stages: 2}]
    variants:
      fixed:
        <<: *triton
        launches: [{kernel: attend, grid: [length // 128, heads], args: [q, k, v, out, int(length)], constants: {BM: 128, BN: 128}, num_warps: 8, num_stages: 3}]
      keys_64:
        <<: *triton
        launches: [{kernel: attend, grid: [length // 128, heads], args: [q, k, v, out, int(length)], constants: {BM: 128, BN: 64}, num_warps: 8, num_stages: 3}]
      four_warps:
        <<: *triton
        launches: [{kernel: attend, grid: [length // 128, heads], args: [q, k, v, out, int(length)], constants: {BM: 128, BN: 128}, num_warps: 4, num_stages: 3}]
      four_warps_keys_64:
        <<: *triton
        launches: [{kernel: attend, grid: [length // 128, heads], args: [q, k, v, out, int(length)], constants: {BM: 128, BN: 64}, num_warps: 4, num_stages: 4}]
      queries_64:
        <<: *triton
        launches: [{kernel: attend, grid: [length // 64, heads], args: [q, k, v, out, int(length)], constants: {BM: 64, BN: 128}, num_warps: 4, num_stages: 3}]
      one_stage:
        <<: *triton
        launches: [{kernel: attend, grid: [length // 128, heads], args: [q, k, v, out, int(length)], constants: {BM: 128, BN: 128}, num_warps: 8, num_stages: 1}]
      one_stage_64:
        <<: *triton
        launches: [{kernel: attend, grid: [length // 64, heads], args: [q, k, v, out, int(length)], constants: {BM: 64, BN: 64}, num_warps: 4, num_stages: 1}]
      queries_32:
        <<: *triton
        launches: [{kernel: attend, grid: [length // 32, heads], args: [q, k, v, out, int(length)], constants: {BM: 32, BN: 64}, num_warps: 4, num_stages: 3}]
      queries_16:
        <<: *triton
        launches: [{kernel: attend, grid: [length // 16, heads], args: [q, k, v, out, int(length)], constants: {BM: 16, BN: 64}, num_warps: 4, num_stages: 2}]

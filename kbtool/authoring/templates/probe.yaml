title: @title@
summary: @summary@
experiments:
  main:
    # TODO: your sizes and buffers. big_bytes is several times the L2 cache.
    params: {n: big_bytes // 4}
    buffers:
      x: {role: in, dtype: float32, count: n}
      y: {role: out, dtype: float32, count: n}
    # TODO: the bytes (or flop) that the job needs at least.
    bytes: 8 * n
    # TODO: the grid, block and arguments of your kernels.
    reference:
      launches:
        - {kernel: plain, grid: 8 * sm_count, block: 256, args: [x, y, long(n)]}
    variants:
      slow:
        launches:
          - {kernel: slow, grid: "ceil_div(n, 256)", block: 256, args: [x, y, long(n)]}
      fixed:
        launches:
          - {kernel: fixed, grid: "ceil_div(n, 256)", block: 256, args: [x, y, long(n)]}
values:
  gain: {expr: main.slow.time_us / main.fixed.time_us, unit: ×}
claims:
  # TODO: what you expect, said before you measure.
  fix_is_faster:
    says: The fixed kernel is at least twice as fast as the slow one.
    expr: gain >= 2
    # The cards or architectures that the claim is about. Only their records count.
    cards: [">=7.5"]

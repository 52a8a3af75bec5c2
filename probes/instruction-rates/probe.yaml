title: Instruction rates
summary: How many instructions of each kind an SM completes per cycle, which kinds share a pipe, and what a read of shared memory costs.
requires_sm: ">=8.0"
experiments:
  math:
    params: {threads: sm_count * threads_per_sm, steps: 4096}
    buffers:
      x: {role: in, dtype: uint32, count: 8 * threads, high: 2**31}
      out: {role: out, dtype: uint32, count: 8 * threads}
    reference:
      launches:
        - {kernel: repeat_reference, grid: threads // 256, block: 256, args: [x, out, int(first), int(second), int(steps)]}
    variants:  # `first` and `second` are places in the enum Op
      ffma:
        params: {first: 0, second: 0}
        launches: [&repeat {kernel: "repeat<FFMA>", grid: threads // 256, block: 256, args: [x, out, int(steps)]}]
      ffma_three_registers:
        params: {first: 18, second: 18}
        launches: [{<<: *repeat, kernel: "repeat<FFMA_3>"}]
      imad:
        params: {first: 1, second: 1}
        launches: [{<<: *repeat, kernel: "repeat<IMAD>"}]
      hfma2:
        params: {first: 2, second: 2}
        launches: [{<<: *repeat, kernel: "repeat<HFMA2>"}]
      dp4a:
        params: {first: 3, second: 3}
        launches: [{<<: *repeat, kernel: "repeat<DP4A>"}]
      imnmx:
        params: {first: 4, second: 4}
        launches: [{<<: *repeat, kernel: "repeat<IMNMX>"}]
      fmnmx:
        params: {first: 5, second: 5}
        launches: [{<<: *repeat, kernel: "repeat<FMNMX>"}]
      hmnmx2:
        params: {first: 6, second: 6}
        launches: [{<<: *repeat, kernel: "repeat<HMNMX2>"}]
      imnmx3:
        params: {first: 7, second: 7}
        launches: [{<<: *repeat, kernel: "repeat<IMNMX3>"}]
      lop3:
        params: {first: 8, second: 8}
        launches: [{<<: *repeat, kernel: "repeat<LOP3>"}]
      prmt:
        params: {first: 9, second: 9}
        launches: [{<<: *repeat, kernel: "repeat<PRMT>"}]
      shf:
        params: {first: 10, second: 10}
        launches: [{<<: *repeat, kernel: "repeat<SHF>"}]
      select:
        params: {first: 11, second: 11}
        launches: [{<<: *repeat, kernel: "repeat<SELECT>"}]
      f2fp:
        params: {first: 12, second: 12}
        launches: [{<<: *repeat, kernel: "repeat<F2FP>"}]
      i2fp:
        params: {first: 13, second: 13}
        launches: [{<<: *repeat, kernel: "repeat<I2FP>"}]
      f2i:
        params: {first: 14, second: 14}
        launches: [{<<: *repeat, kernel: "repeat<F2I>"}]
      ex2:
        params: {first: 15, second: 15}
        launches: [{<<: *repeat, kernel: "repeat<EX2>"}]
      popc:
        params: {first: 16, second: 16}
        launches: [{<<: *repeat, kernel: "repeat<POPC>"}]
      redux:
        params: {first: 17, second: 17}
        launches: [{<<: *repeat, kernel: "repeat<REDUX>"}]
      imnmx_with_imad:
        params: {first: 4, second: 1}
        launches: [{<<: *repeat, kernel: "repeat<IMNMX, IMAD>"}]
      imnmx_with_ffma:
        params: {first: 4, second: 0}
        launches: [{<<: *repeat, kernel: "repeat<IMNMX, FFMA>"}]
      imnmx_with_lop3:
        params: {first: 4, second: 8}
        launches: [{<<: *repeat, kernel: "repeat<IMNMX, LOP3>"}]
      imnmx_with_fmnmx:
        params: {first: 4, second: 5}
        launches: [{<<: *repeat, kernel: "repeat<IMNMX, FMNMX>"}]
      imnmx_with_hmnmx2:
        params: {first: 4, second: 6}
        launches: [{<<: *repeat, kernel: "repeat<IMNMX, HMNMX2>"}]
      imnmx_with_f2fp:
        params: {first: 4, second: 12}
        launches: [{<<: *repeat, kernel: "repeat<IMNMX, F2FP>"}]
  shared:
    params: {threads: sm_count * threads_per_sm, steps: 512}
    buffers:
      x: {role: in, dtype: uint32, count: 4096, high: 2**31}
      out: {role: out, dtype: uint32, count: threads}
    reference:
      launches:
        - kernel: read_reference
          grid: threads // 512
          block: 512
          args: [x, out, int(places), int(width), int(shuffles), int(steps)]
    variants:  # `places` is a place in the enum Places
      distinct_4:
        params: {places: 0, width: 1, shuffles: 0}
        launches: [&read {kernel: "read_tables<1>", grid: threads // 512, block: 512, args: [x, out, int(places), int(steps)]}]
      distinct_8:
        params: {places: 0, width: 2, shuffles: 0}
        launches: [{<<: *read, kernel: "read_tables<2>"}]
      distinct_16:
        params: {places: 0, width: 4, shuffles: 0}
        launches: [{<<: *read, kernel: "read_tables<4>"}]
      same_4:
        params: {places: 1, width: 1, shuffles: 0}
        launches: [{<<: *read, kernel: "read_tables<1>"}]
      same_8:
        params: {places: 1, width: 2, shuffles: 0}
        launches: [{<<: *read, kernel: "read_tables<2>"}]
      same_16:
        params: {places: 1, width: 4, shuffles: 0}
        launches: [{<<: *read, kernel: "read_tables<4>"}]
      random_4:
        params: {places: 2, width: 1, shuffles: 0}
        launches: [{<<: *read, kernel: "read_tables<1>"}]
      random_8:
        params: {places: 2, width: 2, shuffles: 0}
        launches: [{<<: *read, kernel: "read_tables<2>"}]
      random_16:
        params: {places: 2, width: 4, shuffles: 0}
        launches: [{<<: *read, kernel: "read_tables<4>"}]
      with_shuffle:
        params: {places: 0, width: 1, shuffles: 1}
        launches: [{<<: *read, kernel: "read_tables<1, true>"}]

values:  # results per SM and cycle, and then cycles of the SM per read by one warp
  ffma: {expr: 32768 * card.threads_per_sm / (math.ffma.time_us * math.ffma.clock_mhz), decimals: 0}
  ffma_three_registers: {expr: 32768 * card.threads_per_sm / (math.ffma_three_registers.time_us * math.ffma_three_registers.clock_mhz), decimals: 0}
  imad: {expr: 32768 * card.threads_per_sm / (math.imad.time_us * math.imad.clock_mhz), decimals: 0}
  hfma2: {expr: 32768 * card.threads_per_sm / (math.hfma2.time_us * math.hfma2.clock_mhz), decimals: 0}
  dp4a: {expr: 32768 * card.threads_per_sm / (math.dp4a.time_us * math.dp4a.clock_mhz), decimals: 0}
  imnmx: {expr: 32768 * card.threads_per_sm / (math.imnmx.time_us * math.imnmx.clock_mhz), decimals: 0}
  fmnmx: {expr: 32768 * card.threads_per_sm / (math.fmnmx.time_us * math.fmnmx.clock_mhz), decimals: 0}
  hmnmx2: {expr: 32768 * card.threads_per_sm / (math.hmnmx2.time_us * math.hmnmx2.clock_mhz), decimals: 0}
  imnmx3: {expr: 32768 * card.threads_per_sm / (math.imnmx3.time_us * math.imnmx3.clock_mhz), decimals: 0}
  lop3: {expr: 32768 * card.threads_per_sm / (math.lop3.time_us * math.lop3.clock_mhz), decimals: 0}
  prmt: {expr: 32768 * card.threads_per_sm / (math.prmt.time_us * math.prmt.clock_mhz), decimals: 0}
  shf: {expr: 32768 * card.threads_per_sm / (math.shf.time_us * math.shf.clock_mhz), decimals: 0}
  select: {expr: 32768 * card.threads_per_sm / (math.select.time_us * math.select.clock_mhz), decimals: 0}
  f2fp: {expr: 32768 * card.threads_per_sm / (math.f2fp.time_us * math.f2fp.clock_mhz), decimals: 0}
  i2fp: {expr: 32768 * card.threads_per_sm / (math.i2fp.time_us * math.i2fp.clock_mhz), decimals: 0}
  f2i: {expr: 32768 * card.threads_per_sm / (math.f2i.time_us * math.f2i.clock_mhz), decimals: 0}
  ex2: {expr: 32768 * card.threads_per_sm / (math.ex2.time_us * math.ex2.clock_mhz), decimals: 0}
  popc: {expr: 32768 * card.threads_per_sm / (math.popc.time_us * math.popc.clock_mhz), decimals: 0}
  redux: {expr: 32768 * card.threads_per_sm / (math.redux.time_us * math.redux.clock_mhz), decimals: 0}
  imnmx_with_imad: {expr: 32768 * card.threads_per_sm / (math.imnmx_with_imad.time_us * math.imnmx_with_imad.clock_mhz), decimals: 0}
  imnmx_with_ffma: {expr: 32768 * card.threads_per_sm / (math.imnmx_with_ffma.time_us * math.imnmx_with_ffma.clock_mhz), decimals: 0}
  imnmx_with_lop3: {expr: 32768 * card.threads_per_sm / (math.imnmx_with_lop3.time_us * math.imnmx_with_lop3.clock_mhz), decimals: 0}
  imnmx_with_fmnmx: {expr: 32768 * card.threads_per_sm / (math.imnmx_with_fmnmx.time_us * math.imnmx_with_fmnmx.clock_mhz), decimals: 0}
  imnmx_with_hmnmx2: {expr: 32768 * card.threads_per_sm / (math.imnmx_with_hmnmx2.time_us * math.imnmx_with_hmnmx2.clock_mhz), decimals: 0}
  imnmx_with_f2fp: {expr: 32768 * card.threads_per_sm / (math.imnmx_with_f2fp.time_us * math.imnmx_with_f2fp.clock_mhz), decimals: 0}
  distinct_4: {expr: shared.distinct_4.time_us * shared.distinct_4.clock_mhz / (128 * card.threads_per_sm), decimals: 1}
  distinct_8: {expr: shared.distinct_8.time_us * shared.distinct_8.clock_mhz / (128 * card.threads_per_sm), decimals: 1}
  distinct_16: {expr: shared.distinct_16.time_us * shared.distinct_16.clock_mhz / (128 * card.threads_per_sm), decimals: 1}
  same_4: {expr: shared.same_4.time_us * shared.same_4.clock_mhz / (128 * card.threads_per_sm), decimals: 1}
  same_8: {expr: shared.same_8.time_us * shared.same_8.clock_mhz / (128 * card.threads_per_sm), decimals: 1}
  same_16: {expr: shared.same_16.time_us * shared.same_16.clock_mhz / (128 * card.threads_per_sm), decimals: 1}
  random_4: {expr: shared.random_4.time_us * shared.random_4.clock_mhz / (128 * card.threads_per_sm), decimals: 1}
  random_8: {expr: shared.random_8.time_us * shared.random_8.clock_mhz / (128 * card.threads_per_sm), decimals: 1}
  random_16: {expr: shared.random_16.time_us * shared.random_16.clock_mhz / (128 * card.threads_per_sm), decimals: 1}
  with_shuffle: {expr: shared.with_shuffle.time_us * shared.with_shuffle.clock_mhz / (128 * card.threads_per_sm), decimals: 1}

claims:
  alu_is_half_rate:
    says: Minimums, logic, byte permutes and shifts each run at about half the rate of FFMA.
    expr: 0.4 * ffma < min(imnmx, fmnmx, lop3, prmt, shf) and max(imnmx, fmnmx, lop3, prmt, shf) < 0.62 * ffma
    cards: [sm90]
  pipes_run_side_by_side:
    says: Integer minimums in turn with IMAD run at least 1.5 times as fast as in turn with LOP3, which shares their pipe.
    expr: imnmx_with_imad >= 1.5 * imnmx_with_lop3
    cards: [sm90]
  width_is_not_free:
    says: A read of 16 bytes per lane occupies shared memory at least 3.5 times as long as one of 4 bytes.
    expr: distinct_16 >= 3.5 * distinct_4
    cards: [sm90]
  shuffles_share_the_pipe:
    says: A shuffle after each read of shared memory makes the loop take at least 1.7 times as long.
    expr: with_shuffle >= 1.7 * distinct_4
    cards: [sm90]

labels:
  math:
    title: Arithmetic
    variants:
      ffma: FFMA
      ffma_three_registers: FFMA of three registers that no neighbour reuses
      imad: IMAD
      hfma2: HFMA2
      dp4a: DP4A
      imnmx: Integer minimum
      fmnmx: Float minimum
      hmnmx2: Minimum of half2
      imnmx3: Minimum of three integers
      lop3: LOP3
      prmt: PRMT
      shf: Funnel shift
      select: Compare and select
      f2fp: Two floats to half2
      i2fp: Integer to float
      f2i: Float to integer
      ex2: Base-2 exponential
      popc: Population count
      redux: Warp reduction (redux)
      imnmx_with_imad: Integer minimum and IMAD in turn
      imnmx_with_ffma: Integer minimum and FFMA in turn
      imnmx_with_lop3: Integer minimum and LOP3 in turn
      imnmx_with_fmnmx: Integer and float minimum in turn
      imnmx_with_hmnmx2: Integer and half2 minimum in turn
      imnmx_with_f2fp: Integer minimum and conversion to half2 in turn
  shared:
    title: Reads of shared memory
    variants:
      distinct_4: 4 bytes per lane
      distinct_8: 8 bytes per lane
      distinct_16: 16 bytes per lane
      same_4: The same 4 bytes for all lanes
      same_8: The same 8 bytes for all lanes
      same_16: The same 16 bytes for all lanes
      random_4: 4 bytes at random places
      random_8: 8 bytes at random places
      random_16: 16 bytes at random places
      with_shuffle: 4 bytes per lane and a shuffle

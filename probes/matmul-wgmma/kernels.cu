// C (m x n, float or half) = A (m x k, half) times the transpose of B (n x k, half), by TMA and wgmma.
// A stage holds 64 along k: rows of 128 bytes under the 128-byte swizzle, first A's and then B's.

__device__ __forceinline__ float widen(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__device__ __forceinline__ unsigned pack(float low, float high) {
  unsigned bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

__device__ __forceinline__ void put(float* c, float value) { *c = value; }
__device__ __forceinline__ void put(unsigned short* c, float value) { *c = pack(value, 0.0f); }
__device__ __forceinline__ void put(float* c, float left, float right) { *(float2*)c = {left, right}; }
__device__ __forceinline__ void put(unsigned short* c, float left, float right) { *(unsigned*)c = pack(left, right); }

template <class Out>
__global__ void reference(const unsigned short* a, const unsigned short* b, Out* c, int n, int k) {
  __shared__ float as[16][17], bs[16][17];
  int tx = threadIdx.x % 16, ty = threadIdx.x / 16;
  float sum = 0.0f;
  for (int k0 = 0; k0 < k; k0 += 16) {
    as[ty][tx] = widen(a[(blockIdx.y * 16 + ty) * k + k0 + tx]);
    bs[ty][tx] = widen(b[(blockIdx.x * 16 + ty) * k + k0 + tx]);
    __syncthreads();
    for (int s = 0; s < 16; ++s) sum = fmaf(as[ty][s], bs[tx][s], sum);
    __syncthreads();
  }
  put(c + (blockIdx.y * 16 + ty) * n + blockIdx.x * 16 + tx, sum);
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

struct alignas(64) TensorMap {
  unsigned long long opaque[16];
};

constexpr int ROW_BYTES = 128;
constexpr long long PATIENCE = 1LL << 31;  // cycles, about a second: a broken pipeline ends instead of hanging

// The stages start at the first multiple of 1,024 bytes, where the swizzle pattern starts; the barriers follow them.
__device__ __forceinline__ unsigned first_stage() {
  extern __shared__ char smem[];
  return ((unsigned)__cvta_generic_to_shared(smem) + 1023) & ~1023u;
}

__device__ __forceinline__ void init(unsigned barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

__device__ __forceinline__ void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ __forceinline__ void expect(unsigned barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

__device__ __forceinline__ bool try_wait(unsigned barrier, int parity) {
  int done;
  asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p;}"
               : "=r"(done)
               : "r"(barrier), "r"(parity)
               : "memory");
  return done;
}

__device__ __forceinline__ void wait(unsigned barrier, int parity, long long deadline) {
  while (!try_wait(barrier, parity) && clock64() < deadline) {
  }
}

// Each consumer warp tells every block of the cluster that it has finished with a stage.
template <int CLUSTER>
__device__ __forceinline__ void release(unsigned barrier) {
  unsigned lane = threadIdx.x % 32;
  if (lane >= CLUSTER) return;
  if (CLUSTER == 1)
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
  else
    asm volatile("{.reg .b32 at; mapa.shared::cluster.u32 at, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [at];}" ::"r"(
                     barrier),
                 "r"(lane)
                 : "memory");
}

__device__ __forceinline__ void cluster_sync() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

__device__ __forceinline__ void load(unsigned to, const TensorMap& map, int k0, int row, unsigned barrier) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::
                   "r"(to),
               "l"(&map), "r"(k0), "r"(row), "r"(barrier)
               : "memory");
}

__device__ __forceinline__ void load_for_both(unsigned to, const TensorMap& map, int k0, int row, unsigned barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(to),
      "l"(&map), "r"(k0), "r"(row), "r"(barrier), "h"((unsigned short)3)
      : "memory");
}

// Start address, leading offset (unused), 1,024 bytes from one group of 8 rows to the next, 128-byte swizzle.
__device__ __forceinline__ unsigned long long describe(unsigned address) {
  return (address & 0x3FFFF) >> 4 | 1ULL << 16 | (1024ULL >> 4) << 32 | 1ULL << 62;
}

#define R16 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define R32 R16 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define R48 R32 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define R64 R48 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define R80 R64 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"
#define R96 R80 ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define R112 R96 ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111"
#define R128 R112 ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define D4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define D16(i) D4(i), D4(i + 4), D4(i + 8), D4(i + 12)
#define D32(i) D16(i), D16(i + 16)
#define WGMMA(WIDTH, registers, descriptors, ...)                                                             \
  if constexpr (N == WIDTH)                                                                                   \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #WIDTH "k16.f32.f16.f16 {" registers "}, " descriptors     \
               ", 1, 1, 1, 0, 0;"                                                                             \
               : __VA_ARGS__                                                                                  \
               : "l"(a), "l"(b))

template <int N>
__device__ __forceinline__ void wgmma(float* d, unsigned long long a, unsigned long long b) {
  WGMMA(32, R16, "%16, %17", D16(0));
  WGMMA(64, R32, "%32, %33", D32(0));
  WGMMA(128, R64, "%64, %65", D32(0), D32(32));
  WGMMA(192, R96, "%96, %97", D32(0), D32(32), D32(64));
  WGMMA(256, R128, "%128, %129", D32(0), D32(32), D32(64), D32(96));
}

template <int PENDING>
__device__ __forceinline__ void wait_wgmma() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// A warpgroup's share of a tile: SLABS x 64 rows by COLS columns, made by instructions N wide.
template <int SLABS, int COLS, int N>
struct Accumulator {
  float d[SLABS][COLS / 2] = {};

  // Keeps the compiler from moving its own reads and writes of d across this point.
  __device__ __forceinline__ void pin() {
#pragma unroll
    for (int i = 0; i < SLABS * COLS / 2; ++i) asm volatile("" : "+f"(d[i / (COLS / 2)][i % (COLS / 2)])::"memory");
  }

  // Starts the products of one stage, as one group.
  __device__ __forceinline__ void start(unsigned a, unsigned b) {
    unsigned long long da = describe(a), db = describe(b);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int byte = 0; byte < ROW_BYTES; byte += 32)
#pragma unroll
      for (int slab = 0; slab < SLABS; ++slab)
#pragma unroll
        for (int col = 0; col < COLS; col += N)
          wgmma<N>(d[slab] + col / 2, da + (64 * slab * ROW_BYTES + byte) / 16, db + (col * ROW_BYTES + byte) / 16);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  template <class Out>
  __device__ __forceinline__ void store(Out* c, int n) {
    int lane = threadIdx.x % 32;
    c += (threadIdx.x / 32 % 4 * 16 + lane / 4) * n + lane % 4 * 2;
#pragma unroll
    for (int slab = 0; slab < SLABS; ++slab)
#pragma unroll
      for (int i = 0; i < COLS / 2; i += 2)
        put(c + (64 * slab + i / 2 % 2 * 8) * n + i / 4 * 8, d[slab][i], d[slab][i + 1]);
  }

  // Each warp hands boxes of 16 x 64 halves to TMA, through two buffers of its own, and does not wait for the stores.
  __device__ __forceinline__ void store_by_tma(const TensorMap& c, unsigned buffers, int row, int col) {
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
#pragma unroll
    for (int box = 0; box < COLS / 64; ++box) {
      unsigned buffer = buffers + (2 * warp + box % 2) * 16 * ROW_BYTES;
      if (lane == 0) asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory");
      __syncwarp();
#pragma unroll
      for (int part = 0; part < 4; ++part) {
        const float* v = d[0] + 32 * box + 8 * part;
        unsigned at = buffer + lane % 16 * ROW_BYTES + ((2 * part + lane / 16) ^ (lane % 8)) * 16;
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(at), "r"(pack(v[0], v[1])),
                     "r"(pack(v[2], v[3])), "r"(pack(v[4], v[5])), "r"(pack(v[6], v[7]))
                     : "memory");
      }
      asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
      __syncwarp();
      if (lane == 0)
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3]; cp.async.bulk.commit_group;" ::
                         "l"(&c),
                     "r"(col + 64 * box), "r"(row + warp % 4 * 16), "r"(buffer)
                     : "memory");
    }
  }
};

// A warp's 64 x 64 share of a 128 x 256 tile, made by Ampere's ldmatrix and mma.sync.
struct WarpTile {
  float d[4][8][4] = {};

  static __device__ __forceinline__ void load_fragments(unsigned (&r)[4], unsigned tile, int row, int chunk) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(tile + row * ROW_BYTES + (chunk ^ (row % 8)) * 16)
                 : "memory");
  }

  // `a` is the warpgroup's 64 rows, and `b` the whole tile's 256.
  __device__ __forceinline__ void multiply(unsigned a, unsigned b) {
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32 % 4;
#pragma unroll
    for (int chunk = 0; chunk < 8; chunk += 2) {
      unsigned left[4][4], right[4][4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        load_fragments(left[i], a, 16 * i + lane % 16, chunk + lane / 16);
        load_fragments(right[i], b, 64 * warp + 16 * i + lane % 16, chunk + lane / 16);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i)
#pragma unroll
        for (int j = 0; j < 8; ++j)
          asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
              : "+f"(d[i][j][0]), "+f"(d[i][j][1]), "+f"(d[i][j][2]), "+f"(d[i][j][3])
              : "r"(left[i][0]), "r"(left[i][1]), "r"(left[i][2]), "r"(left[i][3]), "r"(right[j / 2][j % 2]),
                "r"(right[j / 2][j % 2 + 2]));
    }
  }

  template <class Out>
  __device__ __forceinline__ void store(Out* c, int n) {
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32 % 4;
    c += lane / 4 * n + 64 * warp + lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < 8; ++i)
#pragma unroll
      for (int j = 0; j < 8; ++j) put(c + 8 * i * n + 8 * j, d[i / 2][j][i % 2 * 2], d[i / 2][j][i % 2 * 2 + 1]);
  }
};

// Two warpgroups in step on a 128 x 256 tile; thread 0 refills a stage after a block-wide barrier.
template <int STAGES, class Out>
__device__ __forceinline__ void lockstep(const TensorMap& a, const TensorMap& b, Out* c, int m, int n, int k) {
  constexpr int STAGE_BYTES = (128 + 256) * ROW_BYTES;
  unsigned stages = first_stage(), full = stages + STAGES * STAGE_BYTES;
  int row = blockIdx.x % (m / 128) * 128, col = blockIdx.x / (m / 128) * 256, steps = k / 64;
  int group = __shfl_sync(~0u, threadIdx.x / 128, 0);
  long long deadline = clock64() + PATIENCE;
  auto fill = [&](int step) {
    unsigned stage = stages + step % STAGES * STAGE_BYTES, barrier = full + step % STAGES * 8;
    expect(barrier, STAGE_BYTES);
    load(stage, a, 64 * step, row, barrier);
    load(stage + 128 * ROW_BYTES, b, 64 * step, col, barrier);
  };
  if (threadIdx.x == 0) {
    for (int s = 0; s < STAGES; ++s) init(full + 8 * s, 1);
    publish_barriers();
    for (int s = 0; s < STAGES; ++s) fill(s);
  }
  __syncthreads();
  Accumulator<1, 256, 256> sum;
  sum.pin();
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    unsigned stage = stages + step % STAGES * STAGE_BYTES;
    wait(full + step % STAGES * 8, step / STAGES & 1, deadline);
    __syncwarp();
    sum.start(stage + 64 * group * ROW_BYTES, stage + 128 * ROW_BYTES);
    wait_wgmma<0>();
    __syncthreads();
    if (threadIdx.x == 0 && step + STAGES < steps) fill(step + STAGES);
  }
  sum.pin();
  sum.store(c + (row + 64 * group) * n + col, n);
}

enum Twist { NONE, MOVE_REGISTERS, MULTICAST, PRINTF, EARLY_RELEASE, EARLY_READ, MMA_SYNC, TMA_STORE, GROUPED };

// Tiles are numbered down the columns of a band of `band` tile rows, and then band by band.
__device__ __forceinline__ int2 tile_at(int tile, int band, int tile_cols) {
  return {tile / band % tile_cols, tile / (band * tile_cols) * band + tile % band};
}

// One producer warpgroup and its consumers on a ring of stages. A block takes every gridDim.x-th tile.
// `c` points to the output, or from TMA_STORE on to its tensor map.
template <int SLABS, int COLS, int N, Twist TWIST = NONE, int STAGES = 4, int CONSUMERS = 2, class Out>
__device__ __forceinline__ void specialized(const TensorMap& a, const TensorMap& b, Out* c, int m, int n, int k) {
  constexpr int ROWS = 64 * CONSUMERS * SLABS, STAGE_BYTES = (ROWS + COLS) * ROW_BYTES;
  constexpr int CLUSTER = TWIST == MULTICAST ? 2 : 1, CONSUMER_WARPS = 4 * CONSUMERS;
  constexpr bool MOVES_REGISTERS = TWIST == MOVE_REGISTERS || TWIST == MMA_SYNC;
  unsigned stages = first_stage(), full = stages + STAGES * STAGE_BYTES, empty = full + 8 * STAGES;
  int tile_cols = n / COLS, tiles = m / ROWS * tile_cols, steps = k / 64;
  int band = TWIST == GROUPED ? 16 : m / ROWS;
  int group = __shfl_sync(~0u, threadIdx.x / 128, 0);
  long long deadline = clock64() + PATIENCE;
  if (threadIdx.x == 0) {
    for (int s = 0; s < STAGES; ++s) init(full + 8 * s, 1), init(empty + 8 * s, CONSUMER_WARPS * CLUSTER);
    publish_barriers();
  }
  if (CLUSTER > 1) cluster_sync();
  else __syncthreads();

  unsigned use = 0;  // counts stages over all tiles, so that the phases carry on
  if (group == CONSUMERS) {
    if (MOVES_REGISTERS) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x == 128 * CONSUMERS)
      for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
        int2 at = tile_at(tile, band, tile_cols);
        int row = at.y * ROWS, col = at.x * COLS;
#pragma unroll 1
        for (int step = 0; step < steps; ++step, ++use) {
          unsigned stage = stages + use % STAGES * STAGE_BYTES, barrier = full + use % STAGES * 8;
          wait(empty + use % STAGES * 8, (use / STAGES & 1) ^ 1, deadline);
          expect(barrier, STAGE_BYTES);
          load(stage, a, 64 * step, row, barrier);
          // The two blocks of a cluster need the same rows of B, and each fetches half of them for both.
          int part = blockIdx.x % CLUSTER * (COLS / 2);
          if (CLUSTER > 1) load_for_both(stage + (ROWS + part) * ROW_BYTES, b, 64 * step, col + part, barrier);
          else load(stage + ROWS * ROW_BYTES, b, 64 * step, col, barrier);
        }
      }
  } else {
    if (MOVES_REGISTERS) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
      int2 at = tile_at(tile, band, tile_cols);
      int row = at.y * ROWS + 64 * SLABS * group, col = at.x * COLS;
      if constexpr (TWIST == MMA_SYNC) {
        WarpTile part;
#pragma unroll 1
        for (int step = 0; step < steps; ++step, ++use) {
          unsigned stage = stages + use % STAGES * STAGE_BYTES;
          wait(full + use % STAGES * 8, use / STAGES & 1, deadline);
          __syncwarp();
          part.multiply(stage + 64 * group * ROW_BYTES, stage + ROWS * ROW_BYTES);
          // Without it, TMA may overwrite the stage before the last ldmatrix has read it.
          asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
          __syncwarp();
          release<CLUSTER>(empty + use % STAGES * 8);
        }
        part.store(c + row * n + col, n);
        continue;
      }
      Accumulator<SLABS, COLS, N> sum;
      sum.pin();
#pragma unroll 1
      for (int step = 0; step < steps; ++step, ++use) {
        unsigned stage = stages + use % STAGES * STAGE_BYTES;
        wait(full + use % STAGES * 8, use / STAGES & 1, deadline);
        if (TWIST == PRINTF && c == nullptr) printf("no output\n");
        __syncwarp();
        sum.start(stage + 64 * SLABS * group * ROW_BYTES, stage + ROWS * ROW_BYTES);
        if (TWIST == EARLY_RELEASE) release<CLUSTER>(empty + use % STAGES * 8);
        wait_wgmma<1>();
        if (TWIST == EARLY_READ) sum.d[0][0] = fminf(sum.d[0][0], 1e30f);  // the newest group is still running
        if (TWIST != EARLY_RELEASE && step > 0) release<CLUSTER>(empty + (use - 1) % STAGES * 8);
      }
      __syncwarp();
      wait_wgmma<0>();
      sum.pin();
      if (TWIST != EARLY_RELEASE) release<CLUSTER>(empty + (use - 1) % STAGES * 8);
      if constexpr (TWIST >= TMA_STORE) sum.store_by_tma(*c, full + 1024, row, col);
      else sum.store(c + row * n + col, n);
    }
    if (TWIST >= TMA_STORE) asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
  }
  if (CLUSTER > 1) cluster_sync();  // the other block may still signal this one's barriers
}

#define MAP const __grid_constant__ TensorMap
#define KERNEL_WITH(output, name, threads) \
  extern "C" __global__ void __launch_bounds__(threads, 1) name(MAP a, MAP b, output, int m, int n, int k)
#define KERNEL(name, threads) KERNEL_WITH(float* c, name, threads)

KERNEL(one_stage, 256) { lockstep<1>(a, b, c, m, n, k); }
KERNEL(four_stages, 256) { lockstep<4>(a, b, c, m, n, k); }
KERNEL(n256, 384) { specialized<1, 256, 256>(a, b, c, m, n, k); }
KERNEL(n128, 384) { specialized<1, 256, 128>(a, b, c, m, n, k); }
KERNEL(n64, 384) { specialized<1, 256, 64>(a, b, c, m, n, k); }
KERNEL(n32, 384) { specialized<1, 256, 32>(a, b, c, m, n, k); }
KERNEL(multicast, 384) { specialized<1, 256, 256, MULTICAST>(a, b, c, m, n, k); }
KERNEL(n256_printf, 384) { specialized<1, 256, 256, PRINTF>(a, b, c, m, n, k); }
KERNEL(n64_printf, 384) { specialized<1, 256, 64, PRINTF>(a, b, c, m, n, k); }
KERNEL(early_release, 384) { specialized<1, 256, 256, EARLY_RELEASE>(a, b, c, m, n, k); }
KERNEL(n256_setmaxnreg, 384) { specialized<1, 256, 256, MOVE_REGISTERS>(a, b, c, m, n, k); }
KERNEL(early_read, 384) { specialized<1, 256, 64, EARLY_READ>(a, b, c, m, n, k); }
KERNEL(tall, 384) { specialized<2, 192, 192>(a, b, c, m, n, k); }
KERNEL(tall_setmaxnreg, 384) { specialized<2, 192, 192, MOVE_REGISTERS>(a, b, c, m, n, k); }

KERNEL_WITH(unsigned short* c, direct_store, 384) { specialized<1, 256, 256>(a, b, c, m, n, k); }
KERNEL_WITH(unsigned short* c, mma_sync, 384) { specialized<1, 256, 256, MMA_SYNC>(a, b, c, m, n, k); }
KERNEL_WITH(MAP c, tma_store, 384) { specialized<1, 256, 256, TMA_STORE>(a, b, &c, m, n, k); }
KERNEL_WITH(MAP c, grouped, 384) { specialized<1, 256, 256, GROUPED>(a, b, &c, m, n, k); }
KERNEL_WITH(MAP c, two_stages, 384) { specialized<1, 256, 256, TMA_STORE, 2>(a, b, &c, m, n, k); }
KERNEL_WITH(MAP c, small_tile, 384) { specialized<1, 64, 64, TMA_STORE, 8>(a, b, &c, m, n, k); }
KERNEL_WITH(unsigned short* c, one_consumer, 256) { specialized<2, 128, 128, NONE, 4, 1>(a, b, c, m, n, k); }

#endif

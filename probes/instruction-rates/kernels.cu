// Loops of one kind of instruction, or of two kinds in turn. Each thread keeps eight words, and each step makes a word
// from itself and up to two others. Results are used more than once, so the compiler can neither merge nor drop steps.
#include <cuda_fp16.h>

constexpr int WORDS = 8;

enum Op {
  FFMA, IMAD, HFMA2, DP4A, IMNMX, FMNMX, HMNMX2, IMNMX3, LOP3, PRMT, SHF, SELECT, F2FP, I2FP, F2I, EX2, POPC, REDUX,
  FFMA_3
};

__device__ __forceinline__ __half2 halves(unsigned word) { return *reinterpret_cast<__half2*>(&word); }
__device__ __forceinline__ unsigned word_of(__half2 pair) { return *reinterpret_cast<unsigned*>(&pair); }

__device__ __forceinline__ unsigned apply(int op, unsigned a, unsigned b, unsigned c) {
  float x = __uint_as_float(a), y = __uint_as_float(b), z = __uint_as_float(c);
  unsigned result;
  switch (op) {
    // With a constant operand, the full-rate instructions do not wait for the register file. FFMA_3 does.
    case FFMA: return __float_as_uint(fmaf(x, -0.5f, y));
    case FFMA_3: return __float_as_uint(fmaf(x, y, z));
    case IMAD: asm volatile("mad.lo.u32 %0, %1, %2, 12345;" : "=r"(result) : "r"(a), "r"(b)); return result;
    case HFMA2: return word_of(__hfma2(halves(a), __float2half2_rn(-0.5f), halves(b)));
    case DP4A: return __dp4a(a, b, c);
    case IMNMX: asm volatile("min.s32 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b)); return result;
    case FMNMX: asm volatile("min.f32 %0, %1, %2;" : "=f"(x) : "f"(x), "f"(y)); return __float_as_uint(x);
    case HMNMX2: return word_of(__hmin2(halves(a), halves(b)));
    case IMNMX3: return __vimin3_s32(a, b, c);
    case LOP3: asm volatile("lop3.b32 %0, %1, %2, %3, 0x6a;" : "=r"(result) : "r"(a), "r"(b), "r"(c)); return result;
    case PRMT: asm volatile("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c)); return result;
    case SHF: return __funnelshift_r(a, b, c);
    case SELECT: return x < y ? b : c;
    case F2FP: return word_of(__floats2half2_rn(x, y));
    case I2FP: return __float_as_uint((float)(int)a);
    case F2I: return __float2int_rn(x);
    case EX2: asm volatile("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x)); return __float_as_uint(x);
    case POPC: asm volatile("popc.b32 %0, %1;" : "=r"(result) : "r"(a)); return result;
    default: asm volatile("redux.sync.add.u32 %0, %1, 0xffffffff;" : "=r"(result) : "r"(a)); return result;
  }
}

// Even words take the first kind of instruction, and odd words the second.
__device__ __forceinline__ void step(unsigned (&words)[WORDS], int first, int second) {
#pragma unroll
  for (int i = 0; i < WORDS; ++i)
    words[i] = apply(i % 2 ? second : first, words[i], words[(i + 3) % WORDS], words[(i + 5) % WORDS]);
}

template <int UNROLL>
__device__ __forceinline__ void run(const unsigned* x, unsigned* out, int first, int second, int steps) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x, threads = gridDim.x * blockDim.x;
  unsigned words[WORDS];
  for (int i = 0; i < WORDS; ++i) words[i] = x[i * threads + thread];
#pragma unroll 1
  for (int done = 0; done < steps; done += UNROLL)
#pragma unroll
    for (int i = 0; i < UNROLL; ++i) step(words, first, second);
  for (int i = 0; i < WORDS; ++i) out[i * threads + thread] = words[i];
}

template <int FIRST, int SECOND = FIRST>
__global__ void repeat(const unsigned* x, unsigned* out, int steps) {
  run<32>(x, out, FIRST, SECOND, steps);
}

__global__ void repeat_reference(const unsigned* x, unsigned* out, int first, int second, int steps) {
  run<1>(x, out, first, second, steps);
}

// ---- Reads of shared memory. A lane reads `width` words at a time from its own place in each of eight tables.

constexpr int TABLE = 512;
enum Places { DISTINCT, SAME, RANDOM };

__device__ __forceinline__ int first_word(const unsigned* x, int places, int width) {
  unsigned place = places == DISTINCT ? threadIdx.x % 32 : places == SAME ? threadIdx.x / 32 : x[threadIdx.x] >> 8;
  return place * width % TABLE;
}

template <int WIDTH>
__device__ __forceinline__ unsigned read_shared(unsigned address) {
  unsigned a, b = 0, c = 0, d = 0;
  if (WIDTH == 1) asm volatile("ld.volatile.shared.u32 %0, [%1];" : "=r"(a) : "r"(address));
  if (WIDTH == 2) asm volatile("ld.volatile.shared.v2.u32 {%0, %1}, [%2];" : "=r"(a), "=r"(b) : "r"(address));
  if (WIDTH == 4)
    asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(address));
  return a + b + c + d;
}

// With SHUFFLES, each value that was read also passes through a shuffle.
template <int WIDTH, bool SHUFFLES = false>
__global__ void read_tables(const unsigned* x, unsigned* out, int places, int steps) {
  __shared__ __align__(16) unsigned tables[WORDS * TABLE];
  for (int i = threadIdx.x; i < WORDS * TABLE; i += blockDim.x) tables[i] = x[i];
  __syncthreads();
  unsigned address = __cvta_generic_to_shared(tables + first_word(x, places, WIDTH)), sum = 0;
#pragma unroll 4
  for (int done = 0; done < steps; ++done)
#pragma unroll
    for (int table = 0; table < WORDS; ++table) {
      unsigned value = read_shared<WIDTH>(address + 4 * TABLE * table);
      sum += SHUFFLES ? __shfl_xor_sync(0xffffffff, value, 1) : value;
    }
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

__global__ void read_reference(const unsigned* x, unsigned* out, int places, int width, int shuffles, int steps) {
  unsigned sum = 0;
  for (int table = 0; table < WORDS; ++table)
    for (int i = 0; i < width; ++i) sum += x[TABLE * table + first_word(x, places, width) + i];
  out[blockIdx.x * blockDim.x + (threadIdx.x ^ shuffles)] = sum * steps;
}

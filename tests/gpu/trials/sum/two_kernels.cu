/* kbtool
scratch: {partial: {dtype: float32, count: sm_count}}
launches:
  - {kernel: sum_blocks, grid: sm_count, block: 256, args: [x, partial, int(n)]}
  - {kernel: sum_warp, grid: 1, block: 32, args: [partial, total, int(sm_count)]}
*/
// On the fake GPU, each launch:
// takes 10 us
extern "C" __global__ void sum_blocks(const float* x, float* partial, int n) {
  __shared__ float sums[256];
  float mine = 0;
  for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) mine += x[i];
  sums[threadIdx.x] = mine;
  for (int step = 128; step; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) sums[threadIdx.x] += sums[threadIdx.x + step];
  }
  if (threadIdx.x == 0) partial[blockIdx.x] = sums[0];
}

extern "C" __global__ void sum_warp(const float* x, float* total, int n) {
  float mine = 0;
  for (int i = threadIdx.x; i < n; i += 32) mine += x[i];
  for (int step = 16; step; step /= 2) mine += __shfl_down_sync(~0u, mine, step);
  if (threadIdx.x == 0) *total = mine;
}

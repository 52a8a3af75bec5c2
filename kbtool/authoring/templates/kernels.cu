// Each kernel doubles every element of x into y. n is a multiple of 32.

// TODO: the plainest kernel that gives the right answer. Every variant's output is compared with its output.
extern "C" __global__ void plain(const float* x, float* y, long long n) {
  long long step = (long long)gridDim.x * blockDim.x;
  for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < n; i += step) y[i] = 2.0f * x[i];
}

// TODO: your kernel with the one fault.
// Neighbouring threads are 32 floats apart.
extern "C" __global__ void slow(const float* x, float* y, long long n) {
  long long thread = (long long)blockIdx.x * blockDim.x + threadIdx.x, rows = n / 32;
  long long i = thread % rows * 32 + thread / rows;
  if (thread < n) y[i] = 2.0f * x[i];
}

// TODO: the same kernel with only that fault mended.
// Neighbouring threads take neighbouring floats.
extern "C" __global__ void fixed(const float* x, float* y, long long n) {
  long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 2.0f * x[i];
}

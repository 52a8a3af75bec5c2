extern "C" __global__ void variance(const float* x, float* y, int cols) {
  x += blockIdx.x * cols;
  float sum = 0, squares = 0;
  for (int c = 0; c < cols; ++c) sum += x[c];
  float mean = sum / cols;
  for (int c = 0; c < cols; ++c) squares += (x[c] - mean) * (x[c] - mean);
  y[blockIdx.x] = squares / cols;
}

extern "C" __global__ void softmax(const float* x, float* y, int cols) {
  x += blockIdx.x * cols, y += blockIdx.x * cols;
  float most = x[0], sum = 0;
  for (int c = 0; c < cols; ++c) most = fmaxf(most, x[c]);
  for (int c = 0; c < cols; ++c) sum += expf(x[c] - most);
  for (int c = 0; c < cols; ++c) y[c] = expf(x[c] - most) / sum;
}

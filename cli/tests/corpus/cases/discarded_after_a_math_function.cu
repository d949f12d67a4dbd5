// Idle threads take functions of an element that nothing wrote, which branch on their argument.
// launch: --grid 1 --block 64 --arg f32[64]=random --arg i32=40
// expect: uninit-read
__global__ void k(float* values, int n) {
  __shared__ float tile[64], results[64];
  int t = threadIdx.x;
  if (t < n) tile[t] = values[t];
  __syncthreads();
  float x = tile[t ^ 1];  // site
  results[t] = sinf(x) + powf(x, 1.5f) + tanhf(x) + cos((double)x) + sinf(1e9f + x) + fmodf(x, 3);
  __syncthreads();
  if (t < FIX(64, n)) values[t] = results[t ^ 1];
}

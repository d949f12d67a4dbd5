// Idle threads clamp an element that nothing wrote. A debug build branches on it.
// launch: --grid 1 --block 64 --arg f32[64]=random --arg i32=40
// expect: uninit-read
__global__ void k(float* values, int n) {
  __shared__ float tile[64];
  int t = threadIdx.x;
  if (t < n) tile[t] = values[t];
  __syncthreads();
  float own = tile[t ^ 1];  // site
  float clamped = own > 0.5f ? own : 0.5f;
  if (t < FIX(64, n)) values[t] = clamped;
}

// Rows are 18 floats apart, so the 16-byte asynchronous copies from every second row are off their alignment.
// launch: --grid 1 --block 32 --arg f32[144]=iota --arg f32[128] --arg i32=18
// expect: misaligned
extern "C" __global__ void k(const float* in, float* out, int pitch) {
  __shared__ alignas(16) float tile[8][16];
  int t = threadIdx.x, row = t / 4, column = t % 4 * 4;
  unsigned to = __cvta_generic_to_shared(&tile[row][column]);
  size_t from = __cvta_generic_to_global(&in[row * pitch + column]);
#ifdef FIXED
  asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"(to), "l"(from) : "memory");
  asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"(to + 8), "l"(from + 8) : "memory");
#else
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");  // site
#endif
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
  for (int i = t; i < 128; i += 32) out[i] = tile[i % 8][i / 8];
}

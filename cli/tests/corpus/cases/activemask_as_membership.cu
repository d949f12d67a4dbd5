// A sum over all 32 lanes takes its mask from `__activemask()` after a loop that the lanes leave at different times.
// launch: --grid 1 --block 32 --arg i32[32]=iota --arg i32[1]
// expect: warp-mask uninit-read
extern "C" __global__ void k(const int* in, int* out) {
  int steps = 0;
  for (int n = in[threadIdx.x] + 1; n > 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
#ifdef FIXED
  unsigned mask = 0xffffffff;
#else
  unsigned mask = __activemask();  // site
#endif
  for (int d = 16; d > 0; d /= 2) {
    steps += __shfl_xor_sync(mask, steps, d);  // site
  }
  if (threadIdx.x == 0) *out = steps;  // site
}

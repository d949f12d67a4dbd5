// A tree sum over four warps has only warp barriers between its levels, and `volatile` makes no warp wait for another.
// launch: --grid 1 --block 128 --arg i32[128]=iota --arg i32[1]
// expect: shared-race
extern "C" __global__ void k(const int* in, int* out) {
  __shared__ volatile int part[128];
  int t = threadIdx.x;
  part[t] = in[t];
  __syncthreads();
  for (int d = 64; d > 0; d /= 2) {
    if (t < d) part[t] = part[t] + part[t + d];  // site
#ifdef FIXED
    if (d > 32) __syncthreads();
#endif
    __syncwarp();
  }
  if (t == 0) *out = part[0];
}

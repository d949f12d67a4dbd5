// A tree sum inside one warp that counts on the lanes moving together.
// launch: --grid 1 --block 32 --arg i32[32]=iota --arg i32[1]
// expect: shared-race
// fix: __syncthreads()
extern "C" __global__ void k(const int* in, int* out) {
  __shared__ int part[32];
  int t = threadIdx.x;
  part[t] = in[t];
  __syncthreads();
  for (int d = 16; d > 0; d /= 2) {
    if (t < d) part[t] += part[t + d];  // site
#ifdef FIXED
    __syncwarp();
#endif
  }
  if (t == 0) *out = part[0];
}

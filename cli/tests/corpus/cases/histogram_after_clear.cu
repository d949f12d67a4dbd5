// Bins are cleared and incremented with no barrier in between.
// launch: --grid 1 --block 64 --arg u32[64]
// expect: shared-race
// fix: __syncthreads()
extern "C" __global__ void k(unsigned* out) {
  __shared__ unsigned bins[64];
  unsigned t = threadIdx.x;
  bins[t] = 0;  // site
#ifdef FIXED
  __syncthreads();
#endif
  atomicAdd(&bins[(t + 33) % 64], 1);  // site
  __syncthreads();
  out[t] = bins[t];
}

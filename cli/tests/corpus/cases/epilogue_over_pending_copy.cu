// The epilogue reuses a stage that the loop's last, surplus prefetch has yet to write.
// launch: --grid 1 --block 64 --arg i32[256]=iota --arg i32[64] --arg i32=4
// expect: shared-race
#include <cuda_pipeline.h>

extern "C" __global__ void k(const int* in, int* out, int tiles) {
  __shared__ int stage[2][64];
  int t = threadIdx.x, sum = 0;
  __pipeline_memcpy_async(&stage[0][t], &in[t], 4);
  __pipeline_commit();
  for (int tile = 0; tile < tiles; tile++) {
    int next = min(tile + 1, tiles - 1);
    __pipeline_memcpy_async(&stage[(tile + 1) % 2][t], &in[next * 64 + t], 4);  // site
    __pipeline_commit();
    __pipeline_wait_prior(1);
    __syncthreads();
    sum += stage[tile % 2][63 - t];
    __syncthreads();
  }
#ifdef FIXED
  __pipeline_wait_prior(0);
#endif
  __syncthreads();
  stage[0][63 - t] = sum;  // site
  __syncthreads();
  out[t] = stage[0][t];
}

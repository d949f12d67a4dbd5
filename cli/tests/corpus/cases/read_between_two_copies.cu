// Two copies of one value are under way, and the thread waits only for the first.
// launch: --grid 1 --block 32 --arg i32[32]=iota --arg i32[32]
// expect: shared-race
#include <cuda_pipeline.h>

extern "C" __global__ void k(const int* in, int* out) {
  __shared__ int stage[32];
  for (int i = 0; i < 2; i++) {
    __pipeline_memcpy_async(stage + threadIdx.x, in + threadIdx.x, 4);
    __pipeline_commit();
  }
  __pipeline_wait_prior(FIX(1, 0));
  out[threadIdx.x] = stage[threadIdx.x];  // site
}

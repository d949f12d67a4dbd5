// Two of CUB's reductions use one `TempStorage` with no barrier between them.
// launch: --grid 1 --block 64 --arg f32[65]=iota
// expect: shared-race
// fix: `__syncthreads()` before line 13
#include <cub/block/block_reduce.cuh>

extern "C" __global__ void k(float* x) {
  using Reduce = cub::BlockReduce<float, 64>;
  __shared__ Reduce::TempStorage storage;
  float own = x[threadIdx.x];
  float sum = Reduce(storage).Sum(own);  // site
  FIX(, __syncthreads();)
  float squares = Reduce(storage).Sum(own * own);
  if (threadIdx.x == 0) x[64] = squares / sum;
}

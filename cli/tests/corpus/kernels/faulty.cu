// Bugs whose accesses lie in the toolkit's headers, or behind a pointer in a struct.
#include <cuda_pipeline.h>

#include <cassert>
#include <cub/block/block_reduce.cuh>

// launch: storage_reused 1 128
// args: i32[256]=0..99 i32[2]
// expect: shared-race
__global__ void storage_reused(const int* in, int* out) {
  using Reduce = cub::BlockReduce<int, 128>;
  __shared__ Reduce::TempStorage temp;
  int first = Reduce(temp).Sum(in[threadIdx.x]);         // site
  int second = Reduce(temp).Sum(in[128 + threadIdx.x]);  // site
  if (threadIdx.x == 0) out[0] = first, out[1] = second;
}

// launch: copy_not_awaited 1 64
// args: i32[64]=0..99 i32[64]
// expect: shared-race
__global__ void copy_not_awaited(const int* in, int* out) {
  __shared__ int stage[64];
  __pipeline_memcpy_async(stage + threadIdx.x, in + threadIdx.x, sizeof(int));  // site
  __pipeline_commit();
  __syncthreads();
  out[threadIdx.x] = stage[63 - threadIdx.x];  // site
}

struct Pair {
  int *from, *to;
  int size;
};

// launch: past_the_end 1 64
// args: { i32[64]=0..99 i32[40] i32=40 }
// expect: out-of-bounds
__global__ void past_the_end(Pair pair) {
  int value = pair.from[threadIdx.x];
  if (threadIdx.x <= pair.size) pair.to[threadIdx.x] = value;  // site
}

// launch: failed_assertion 1 64
// args: i32[64]=0..99
// expect: fault
__global__ void failed_assertion(const int* in) {
  assert(in[threadIdx.x] < 50);  // site
}

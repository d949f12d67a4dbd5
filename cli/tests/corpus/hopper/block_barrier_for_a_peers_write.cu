// A block barrier stands where the write came from another block.
// launch: --grid 2,2 --cluster 2,2 --block 32 --arg i32[128]=iota --arg i32[128]
// expect: shared-race
// fix: `cluster.sync()` before
#include <cooperative_groups.h>

__global__ void k(const int* in, int* out) {
  __shared__ int row[32];
  auto cluster = cooperative_groups::this_cluster();
  cluster.sync();
  cluster.map_shared_rank(row, (cluster.block_rank() + 1) % 4)[threadIdx.x] = in[threadIdx.x];  // site
  FIX(__syncthreads(), cluster.sync());
  out[(blockIdx.y * 2 + blockIdx.x) * 32 + threadIdx.x] = row[31 - threadIdx.x];
}

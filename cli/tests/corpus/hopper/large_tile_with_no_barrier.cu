// The two warps of a tile exchange values with no barrier of the tile.
// launch: --grid 1 --block 128 --arg i32[128]=iota --arg i32[128]
// expect: shared-race
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;

__global__ void k(const int* in, int* out) {
  __shared__ int all[128];
  auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  all[threadIdx.x] = cg::reduce(tile, in[threadIdx.x], cg::plus<int>());
  FIX(, tile.sync();)
  if (all[threadIdx.x ^ 32] != 2016 + 4096 * tile.meta_group_rank()) __trap();  // site
}

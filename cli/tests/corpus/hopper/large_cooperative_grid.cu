// A cooperative grid has more blocks than are resident otherwise.
// launch: --grid 100 --block 1 --arg i32[128]=iota --arg i32[128]
// expect: global-race
#include <cooperative_groups.h>

__global__ void k(int* in, int* out) {
  in[blockIdx.x] = 7;
  FIX(, cooperative_groups::this_grid().sync();)
  out[blockIdx.x] = in[99 - blockIdx.x];  // site
}

// A correct kernel built from CUB's block primitives, with a partly filled tile.
// launch: --grid 1 --block 128 --arg i32[500]=iota --arg i32[500] --arg i32=500
// expect: clean
#include <cub/block/block_load.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>

extern "C" __global__ void k(const int* in, int* out, int n) {
  using Load = cub::BlockLoad<int, 128, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<int, 128>;
  using Store = cub::BlockStore<int, 128, 4, cub::BLOCK_STORE_WARP_TRANSPOSE>;
  __shared__ union { Load::TempStorage load; Scan::TempStorage scan; Store::TempStorage store; } scratch;
  int items[4];
  Load(scratch.load).Load(in, items, n, 0);
  __syncthreads();
  Scan(scratch.scan).InclusiveSum(items, items);
  __syncthreads();
  Store(scratch.store).Store(out, items, n);
}

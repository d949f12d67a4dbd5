// The tile's end is loaded with no default. Its garbage is harmless until some of it is stored.
// launch: --grid 1 --block 128 --arg i32[512]=iota --arg i32[512] --arg i32=497
// expect: uninit-read
#include <cub/block/block_load.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>

template <class T, cub::BlockScanAlgorithm How>
__device__ void scan(const int* in, int* out, int loaded, int stored) {
  using Load = cub::BlockLoad<T, 128, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<T, 128, How>;
  __shared__ typename Load::TempStorage load;
  __shared__ typename Scan::TempStorage sums;
  T items[4];
  Load(load).Load(in, items, loaded);
  Scan(sums).InclusiveSum(items, items);
  cub::StoreDirectBlocked(threadIdx.x, out, items, stored);  // site
}

extern "C" __global__ void k(const int* in, int* out, int n) {
  scan<int, cub::BLOCK_SCAN_RAKING>(in, out, n, n);
#ifdef FIXED
  scan<long long, cub::BLOCK_SCAN_WARP_SCANS>(in, out, n, n);
#else
  scan<long long, cub::BLOCK_SCAN_WARP_SCANS>(in, out, n, n + 1);
#endif
}

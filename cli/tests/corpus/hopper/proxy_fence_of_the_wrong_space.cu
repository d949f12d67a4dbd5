// The fence before a bulk store is for global memory.
// launch: --grid 1 --block 64 --arg i32[128]=iota --arg i32[128]
// expect: shared-race
// fix: `fence.proxy.async.shared::cta` before line 16 removes
#include <cuda/ptx>

namespace ptx = cuda::ptx;

__global__ void k(const int* in, int* out) {
  __shared__ alignas(16) int tile[64];
  for (int round = 0; round < 2; round++) {
    tile[threadIdx.x] = in[threadIdx.x] + round;
    ptx::fence_proxy_async(FIX(ptx::space_global, ptx::space_shared));
    __syncthreads();
    if (threadIdx.x == 0) {
      ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, out + 64 * round, tile, 256);  // site
      ptx::cp_async_bulk_commit_group();
      ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
    }
    __syncthreads();
  }
}

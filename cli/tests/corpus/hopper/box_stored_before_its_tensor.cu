// A box is stored over the start of its tensor, as only a load may be.
// launch: --grid 1 --block 1 --arg i32[16];box=8
// expect: fault
// says: negative coordinate -4
#include <cuda/ptx>

namespace ptx = cuda::ptx;
struct alignas(64) Map { char bytes[128]; };

__global__ void k(const __grid_constant__ Map map) {
  __shared__ alignas(128) int tile[8];
  for (int& it : tile) it = 1;
  ptx::fence_proxy_async();
  ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, &map, {FIX(-4, 12)}, tile);  // site
  ptx::cp_async_bulk_commit_group(), ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
}

// A tensor map that the kernel writes is acquired, but was never released.
// launch: --grid 1 --block 1 --arg i32[4]=iota;box=4 --arg u8[256]
// expect: global-race
// fix: `fence.proxy.tensormap::generic.release` after
#include <cuda/ptx>

namespace ptx = cuda::ptx;
struct alignas(64) Map { char bytes[128]; };

__global__ void k(const __grid_constant__ Map map, Map* maps) {
  __shared__ alignas(128) int tile[4];
  int corner[1] = {0};
  for (int& it : tile) it = 1;
  maps[1] = map;
  FIX(, ptx::fence_proxy_tensormap_generic(ptx::sem_release, ptx::scope_gpu);)
  ptx::fence_proxy_tensormap_generic(ptx::sem_acquire, ptx::scope_gpu, maps + 1, ptx::n32_t<128>());
  ptx::fence_proxy_async();
  ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, maps + 1, corner, tile);  // site
  ptx::cp_async_bulk_commit_group();
  ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
}

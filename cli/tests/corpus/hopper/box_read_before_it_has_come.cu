// A box of a tensor map is read with no wait for its `mbarrier`.
// launch: --grid 1 --block 32 --arg i32[16,32]=iota;box=8,32;swizzle=128 --arg i32[32]
// expect: shared-race
#include <cuda/ptx>

namespace ptx = cuda::ptx;
struct alignas(64) Map { char bytes[128]; };

__global__ void k(const __grid_constant__ Map map, int* out) {
  __shared__ alignas(1024) int tile[8][32];
  __shared__ uint64_t full;
  int t = threadIdx.x, corner[2] = {0, 4};
  if (t == 0) {
    ptx::mbarrier_init(&full, 1);
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &full, sizeof tile);
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, &map, corner, &full);
  }
  __syncthreads();
  FIX(, while (!ptx::mbarrier_try_wait_parity(&full, 0)) {})
  if (tile[3][t ^ 12] != 7 * 32 + t) __trap();  // site
  while (!ptx::mbarrier_try_wait_parity(&full, 0)) {}
}

// The wait never flips its parity, so in the second round it passes at once, and
// the readers run ahead of the thread that copies.
// launch: --grid 1 --block 64 --arg i32[128]=iota --arg i32[128]
// expect: deadlock shared-race
#include <cuda/ptx>

namespace ptx = cuda::ptx;

__global__ void k(const int* in, int* out) {
  __shared__ alignas(16) int tile[128];
  __shared__ uint64_t full, empty;
  int t = threadIdx.x, sum = 0;
  if (t == 0) ptx::mbarrier_init(&full, 1), ptx::mbarrier_init(&empty, 32);
  __syncthreads();
  for (int round = 0; round < 3; round++) {
    if (t == 32) {
      while (!ptx::mbarrier_try_wait_parity(&empty, ~round & 1)) {}  // site
      ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &full, 512);
      ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile, in, 512, &full);
    } else if (t < 32) {
      while (!ptx::mbarrier_try_wait_parity(&full, FIX(0, round & 1))) {}
      sum += tile[4 * t];  // site
      ptx::mbarrier_arrive(&empty);
    }
  }
  out[t] = sum;
}

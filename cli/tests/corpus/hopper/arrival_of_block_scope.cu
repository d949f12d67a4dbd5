// A block writes to its peer, and says so by an arrival whose scope is only its own block.
// launch: --grid 2 --block 1 --arg i32[2]
// expect: shared-race
// says: `.release.cluster`
#include <cooperative_groups.h>
#include <cuda/ptx>

namespace ptx = cuda::ptx;

__global__ void __cluster_dims__(2) k(int* out) {
  __shared__ int message;
  __shared__ uint64_t full;
  auto cluster = cooperative_groups::this_cluster();
  ptx::mbarrier_init(&full, 1);
  cluster.sync();
  *cluster.map_shared_rank(&message, blockIdx.x ^ 1) = blockIdx.x;  // site
  unsigned theirs = __cvta_generic_to_shared(cluster.map_shared_rank(&full, blockIdx.x ^ 1));
  asm volatile("mbarrier.arrive" FIX("", ".release.cluster") ".shared::cluster.b64 _, [%0];" ::"r"(theirs) : "memory");
  while (!ptx::mbarrier_try_wait_parity(&full, 0)) {}
  out[blockIdx.x] = message;
}

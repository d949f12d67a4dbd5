// A wait whose scope is its own block is for global memory that another block has written.
// launch: --grid 2 --block 1 --arg i32[4]
// expect: global-race
// says: `.acquire.cluster`
#include <cooperative_groups.h>
#include <cuda/ptx>

namespace ptx = cuda::ptx;

__global__ void __cluster_dims__(2) k(int* out) {
  __shared__ uint64_t full;
  auto cluster = cooperative_groups::this_cluster();
  ptx::mbarrier_init(&full, 1);
  cluster.sync();
  out[blockIdx.x] = 7;  // site
  ptx::mbarrier_arrive(ptx::sem_release, ptx::scope_cluster, ptx::space_cluster, cluster.map_shared_rank(&full, blockIdx.x ^ 1));
  while (!ptx::mbarrier_try_wait_parity(&full, 0)) {}
  FIX(, ptx::fence(ptx::sem_acq_rel, ptx::scope_cluster);)
  out[2 + blockIdx.x] = out[blockIdx.x ^ 1];
}

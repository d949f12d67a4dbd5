// The fence that publishes new `mbarrier`s is taken to publish data too.
// launch: --grid 2 --block 32 --arg i32[64]
// expect: shared-race
// says: a restricted fence
#include <cooperative_groups.h>
#include <cuda/ptx>

namespace ptx = cuda::ptx;

__global__ void __cluster_dims__(2) k(int* out) {
  __shared__ int row[32];
  auto cluster = cooperative_groups::this_cluster();
  row[threadIdx.x] = threadIdx.x;  // site
  asm volatile(FIX("fence.mbarrier_init.release.cluster;", "fence.release.sync_restrict::shared::cta.cluster;") ::: "memory");
  ptx::barrier_cluster_arrive(ptx::sem_relaxed), ptx::barrier_cluster_wait();
  out[blockIdx.x * 32 + threadIdx.x] = cluster.map_shared_rank(row, blockIdx.x ^ 1)[31 - threadIdx.x];
  cluster.sync();
}

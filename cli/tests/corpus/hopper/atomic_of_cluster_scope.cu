// Two clusters add to one total with atomics that cover only a cluster.
// launch: --grid 4 --block 32 --arg u32[2]
// expect: global-race
// says: does not cover other clusters
__global__ void __cluster_dims__(2) k(unsigned* totals) {
  asm volatile("red.relaxed.cluster.add.u32 [%0], 1;" ::"l"(totals + FIX(0, blockIdx.x / 2)) : "memory");  // site
}

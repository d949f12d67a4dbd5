// The last block adds up results behind fences that cover only a cluster.
// launch: --grid 4 --block 1 --arg i32[4] --arg u32[2]
// expect: global-race
// fix: `.gpu`
__global__ void __cluster_dims__(FIX(2, 4)) k(int* parts, unsigned* done) {
  parts[blockIdx.x] = blockIdx.x;  // site
  asm volatile("fence.acq_rel.cluster;" ::: "memory");
  if (atomicAdd(done, 1) != 3) return;
  asm volatile("fence.acq_rel.cluster;" ::: "memory");
  done[1] = parts[0] + parts[1] + parts[2] + parts[3];
}

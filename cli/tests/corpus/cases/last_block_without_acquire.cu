// The last block to finish reads the other blocks' results with no fence after the counter.
// launch: --grid 4 --block 1 --arg i32[4] --arg u32[1] --arg i32[1]
// expect: global-race
// fix: __threadfence()
extern "C" __global__ void k(int* part, unsigned* done, int* out) {
  part[blockIdx.x] = blockIdx.x + 1;  // site
  __threadfence();
  if (atomicAdd(done, 1) != gridDim.x - 1) return;
#ifdef FIXED
  __threadfence();
#endif
  int sum = 0;
  for (int b = 0; b < gridDim.x; b++) sum += part[b];  // site
  *out = sum;
}

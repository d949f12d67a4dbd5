// The last block reads this launch's results through the read-only cache, which no fence keeps coherent.
// launch: --grid 4 --block 1 --arg i32[4]=iota --arg u32[1] --arg i32[1]
// expect: global-race
extern "C" __global__ void k(int* part, unsigned* done, int* out) {
  int mine = blockIdx.x;
  part[mine] = 10 * part[mine] + 5;  // site
  __threadfence();
  if (atomicAdd(done, 1) != gridDim.x - 1) return;
  __threadfence();
  int sum = 0;
  for (int b = 0; b < gridDim.x; b++) {
#ifdef FIXED
    sum += part[b];
#else
    sum += __ldg(&part[b]);  // site
#endif
  }
  *out = sum;
}

// Each block leaves a volatile result for the last one, behind a fence that covers only its own block.
// launch: --grid 3 --block 1 --arg i32[3] --arg u32[1] --arg i32[1]
// expect: global-race
extern "C" __global__ void k(volatile int* slot, unsigned* tickets, int* out) {
  slot[blockIdx.x] = 7 * (blockIdx.x + 1);  // site
#ifdef FIXED
  __threadfence();
#else
  __threadfence_block();
#endif
  if (atomicAdd(tickets, 1) + 1 < gridDim.x) return;
  __threadfence();
  *out = slot[0] + slot[1] + slot[2];  // site
}

// One thread in each block bumps a volatile tally with a load and a store, and holds no lock.
// launch: --grid 8 --block 32 --arg i32[1]
// expect: global-race
extern "C" __global__ void k(volatile int* tally) {
  if (threadIdx.x) return;
#ifdef FIXED
  atomicAdd(const_cast<int*>(tally), 1);
#else
  *tally = *tally + 1;  // site
#endif
}

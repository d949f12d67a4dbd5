// A lane reads one that is not in the mask.
// launch: --grid 1 --block 32 --arg i32[32]=iota
// expect: uninit-read
extern "C" __global__ void k(int* a) {
  if (threadIdx.x < 20) {
    unsigned m = 0xfffff;
    a[threadIdx.x] = __shfl_sync(m, a[threadIdx.x], FIX(25, 5));  // site
  }
}

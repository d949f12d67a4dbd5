// A volatile flag orders nothing, even if the data is volatile too.
// launch: --grid 2 --block 1 --arg i32[1] --arg u8[1] --arg i32[1]
// expect: global-race
extern "C" __global__ void k(volatile int* d, volatile bool* f, int* o) {
  if (blockIdx.x == 0) {
    *d = 5;
    FIX(, __threadfence());
    *f = 1;
  } else {
    while (!*f);
    FIX(, __threadfence());
    *o = *d;  // site
  }
}

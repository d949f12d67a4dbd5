// Without fences, each thread may read the other's flag as it was.
// launch: --grid 2 --block 1 --arg i32[3] --arg i32[1]
// expect: global-race
extern "C" __global__ void k(volatile int* f, int* d) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  int me = id;
  f[me] = 1;
  FIX(, __threadfence());
  f[2] = 1 - me;
  FIX(, __threadfence());
  while (f[1 - me] && f[2] != me);
  __threadfence();
  *d += 1;
  __threadfence();
  f[me] = 0;
}

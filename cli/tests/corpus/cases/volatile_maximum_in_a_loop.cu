// A volatile word that decides a branch inside a loop, but not its exit, is plain data.
// launch: --grid 2 --block 32 --arg i32[256]=iota --arg i32[1] --arg i32=256
// expect: global-race
extern "C" __global__ void k(const int* a, volatile int* m, int n) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  for (int i = id; i < n; i += 64) FIX(if (a[i] > *m)* m = a[i], atomicMax((int*)m, a[i]));  // site
}

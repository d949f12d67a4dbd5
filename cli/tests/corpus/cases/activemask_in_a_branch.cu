// The lanes that take a branch need not reach `__activemask()` together.
// launch: --grid 1 --block 32 --arg i32[32]=iota --arg i32[1] --arg i32=16
// expect: warp-mask uninit-read
extern "C" __global__ void k(const int* a, int* o, int n) {
  unsigned b = __ballot_sync(~0u, threadIdx.x < n);
  if (threadIdx.x < n) {
    int v = a[threadIdx.x];
    unsigned m = FIX(__activemask(), b);
    for (int d = 8; d; d /= 2) v += __shfl_xor_sync(m, v, d);
    if (threadIdx.x == 0) *o = v;
  }
}

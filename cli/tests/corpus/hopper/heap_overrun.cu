// A thread writes one element past what it has allocated.
// launch: --grid 2 --block 2 --arg i32[128]=iota --arg i32[128]
// expect: out-of-bounds
#include <cstdlib>

__global__ void k(const int* in, int* out) {
  int* own = (int*)malloc(4 * in[5]);
  own[FIX(in[5], in[4])] = 1;  // site
  out[blockIdx.x * 2 + threadIdx.x] = own[in[4]];
  free(own);
}

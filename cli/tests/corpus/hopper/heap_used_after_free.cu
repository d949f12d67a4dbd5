// A thread reads what it has freed.
// launch: --grid 2 --block 2 --arg i32[128]=iota --arg i32[128]
// expect: out-of-bounds
#include <cstdlib>

__global__ void k(const int* in, int* out) {
  int* own = (int*)malloc(4 * in[5]);
  own[in[2]] = 1;
  FIX(free(own);, )
  out[blockIdx.x * 2 + threadIdx.x] = own[in[3] - 1];  // site
  FIX(, free(own);)
}

// A thread reads what it has allocated and not written.
// launch: --grid 2 --block 2 --arg i32[128]=iota --arg i32[128]
// expect: uninit-read
#include <cstdlib>

__global__ void k(const int* in, int* out) {
  int* own = (int*)malloc(4 * in[5]);
  own[in[2]] = 1;
  out[blockIdx.x * 2 + threadIdx.x] = own[FIX(in[1], in[3] - 1)];  // site
  free(own);
}

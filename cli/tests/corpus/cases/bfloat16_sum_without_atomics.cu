// Before sm_90 the toolkit's `atomicAdd` is a plain load and a loop, which is no race of the user's.
// launch: --grid 2 --block 32 --arg bf16[128]=random --arg bf16[8]
// expect: global-race
#include <cuda_bf16.h>

extern "C" __global__ void k(const __nv_bfloat162* in, __nv_bfloat162* sums) {
  __nv_bfloat162 value = in[blockIdx.x * 32 + threadIdx.x];
#ifdef FIXED
  atomicAdd(sums + 3, value);
#else
  sums[3] += value;  // site
#endif
}

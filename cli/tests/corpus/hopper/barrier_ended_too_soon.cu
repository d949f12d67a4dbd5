// The first warp ends an `mbarrier` for which the second may still be waiting.
// launch: --grid 1 --block 64 --arg i32[64]
// expect: shared-race fault
#include <cuda/ptx>

namespace ptx = cuda::ptx;

__global__ void k(int* out) {
  __shared__ uint64_t met;
  if (threadIdx.x == 0) ptx::mbarrier_init(&met, 1);
  __syncthreads();
  if (threadIdx.x == 0) ptx::mbarrier_arrive(&met);
  while (!ptx::mbarrier_try_wait_parity(&met, 0)) {}  // site
  if (threadIdx.x == 32) atomicExch(out, 1);
  if (threadIdx.x == 0) while (!atomicAdd(out, 0)) {}
  FIX(, __syncthreads();)
  if (threadIdx.x == 0) asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(unsigned(__cvta_generic_to_shared(&met))) : "memory");
}

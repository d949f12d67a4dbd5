// A `cuda::barrier` waits for a thread that the block lacks. Its loop backs off by the clock,
// and in the debug build runs up to the limit.
// launch: --grid 1 --block 64 --arg i32[128]=iota --arg i32[128] --step-limit 1000000
// expect: deadlock
// says: lacks 1 of 65 arrivals
#include <cuda/barrier>

__global__ void k(const int* in, int* out) {
  __shared__ alignas(16) int tile[64];
  __shared__ alignas(8) char room[8];
  auto& barrier = *reinterpret_cast<cuda::barrier<cuda::thread_scope_block>*>(room);
  if (threadIdx.x == 0) init(&barrier, FIX(65, 64));
  __syncthreads();
  cuda::memcpy_async(tile + threadIdx.x, in + threadIdx.x, cuda::aligned_size_t<4>(4), barrier);
  barrier.arrive_and_wait();  // site
  out[threadIdx.x] = tile[63 - threadIdx.x];
}

// A stage of a `cuda::pipeline` is read before the wait for it.
// launch: --grid 1 --block 64 --arg i32[128]=iota --arg i32[128]
// expect: shared-race
#include <cooperative_groups.h>
#include <cuda/pipeline>

__global__ void k(const int* in, int* out) {
  __shared__ int tile[2][64];
  __shared__ alignas(8) char room[sizeof(cuda::pipeline_shared_state<cuda::thread_scope_block, 2>)];
  auto block = cooperative_groups::this_thread_block();
  auto pipe = cuda::make_pipeline(block, reinterpret_cast<cuda::pipeline_shared_state<cuda::thread_scope_block, 2>*>(room));
  int sum = 0;
  for (int round = 0; round < 4; round++) {
    pipe.producer_acquire();
    cuda::memcpy_async(block, tile[round % 2], in + round, cuda::aligned_size_t<4>(256), pipe);  // site
    pipe.producer_commit();
    FIX(, pipe.consumer_wait();)
    sum += tile[round % 2][63 - threadIdx.x];  // site
    FIX(pipe.consumer_wait();, )
    pipe.consumer_release();
  }
  out[threadIdx.x] = sum;
}

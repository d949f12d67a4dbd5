// No `wgmma.fence` comes before the first product.
// launch: --grid 1 --block 128 --arg i32[128]=iota --arg i32[128]
// expect: fault
#include <cstdint>

__global__ void k(const int* in, int* out) {
  __shared__ alignas(128) int tile[512];
  int d[4] = {};
  uint64_t matrix = __cvta_generic_to_shared(tile) % (1 << 18) / 16 | 8 << 16 | 16ull << 32;
  for (int round = 0; round < 2; round++) {
    for (int i = threadIdx.x; i < 512; i += 128) tile[i] = in[i % 128] + round;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    FIX(, asm volatile("wgmma.fence.sync.aligned;");)
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {%0, %1, %2, %3}, %4, %4, 1;"  // site
                 : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) : "l"(matrix));  // site
    asm volatile("wgmma.commit_group.sync.aligned;");
    asm volatile("wgmma.wait_group.sync.aligned 0;" : "+r"(d[0]), "+r"(d[3]) :: "memory");
  }
  out[threadIdx.x] = d[0] * d[3];
}

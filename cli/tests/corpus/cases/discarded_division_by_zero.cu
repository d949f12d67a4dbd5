// Every thread divides, and one with an empty group keeps the result.
// launch: --grid 1 --block 32 --arg i32[32]=iota --arg i32[32]
// expect: fault
__global__ void k(const int* counts, int* means) {
  int count = counts[threadIdx.x], mean, rest;
  asm volatile("div.s32 %0, 1000, %1;" : "=r"(mean) : "r"(count));  // site
  asm volatile("rem.u32 %0, 1000, %1;" : "=r"(rest) : "r"(count));
  if (count FIX(>=, >) 0) means[threadIdx.x] = mean + rest;
}

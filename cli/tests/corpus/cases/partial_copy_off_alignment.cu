// A copy of a few bytes must still be aligned to its whole size.
// launch: --grid 1 --block 1 --arg u8[100]=iota --arg i32[8] --arg i32=5
// expect: misaligned
extern "C" __global__ void k(const char* a, int* o, int n) {
  __shared__ int4 s[8];
  unsigned to = __cvta_generic_to_shared(s);
  const char* from = a + FIX(4, 16);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(n));  // site
  asm volatile("cp.async.wait_all;" ::: "memory");
  o[threadIdx.x] = s[threadIdx.x].x;
}

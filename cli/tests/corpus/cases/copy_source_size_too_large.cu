// The source size of a copy is what is left of the buffer, which may be above its 16 bytes.
// launch: --grid 1 --block 8 --arg u8[100]=iota --arg i32[8] --arg i32=100
// expect: fault
extern "C" __global__ void k(const char* a, int* o, int n) {
  __shared__ int4 s[8];
  int left = max(n - 16 * (int)threadIdx.x, 0);
  unsigned to = __cvta_generic_to_shared(s + threadIdx.x);
  const char* from = a + (left ? 16 * threadIdx.x : 0);
  int size = FIX(left, min(left, 16));
  asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(size));  // site
  asm volatile("cp.async.wait_all;" ::: "memory");
  o[threadIdx.x] = s[threadIdx.x].w;
}

// A vector of relaxed loads is aligned only as its elements are.
// launch: --grid 1 --block 4 --arg u64[32]
// expect: misaligned
extern "C" __global__ void k(unsigned long long* a) {
  unsigned long long x, y;
  unsigned long long* from = a + FIX(1, 2);
  asm volatile("ld.relaxed.gpu.v2.u64 {%0, %1}, [%2];" : "=l"(x), "=l"(y) : "l"(from));  // site
  a[8 + threadIdx.x] = x + y;
}

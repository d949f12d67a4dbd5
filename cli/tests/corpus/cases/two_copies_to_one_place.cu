// A second copy starts while the first is under way.
// launch: --grid 1 --block 32 --arg i32[64]=iota --arg i32[32]
// expect: shared-race
extern "C" __global__ void k(const int* a, int* o) {
  __shared__ int s[32];
  for (int i = 0; i < 2; i++) {
    __pipeline_memcpy_async(s + threadIdx.x, a + threadIdx.x + 32 * i, 4);  // site
    __pipeline_commit();
    FIX(, __pipeline_wait_prior(0));
  }
  __pipeline_wait_prior(0);
  o[threadIdx.x] = s[threadIdx.x];
}

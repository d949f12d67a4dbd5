// The source of a copy is overwritten before the wait.
// launch: --grid 1 --block 32 --arg f32[32]=iota --arg f32[32]
// expect: global-race
extern "C" __global__ void k(float* a, float* o) {
  __shared__ float s[32];
  __pipeline_memcpy_async(s + threadIdx.x, a + threadIdx.x, 4);
  __pipeline_commit();
  FIX(, __pipeline_wait_prior(0));
  a[threadIdx.x] = -1;  // site
  __pipeline_wait_prior(0);
  o[threadIdx.x] = s[threadIdx.x];
}

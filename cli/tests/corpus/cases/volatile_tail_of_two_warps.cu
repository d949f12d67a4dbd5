// The lockstep tail of a reduction starts while a second warp still adds.
// launch: --grid 1 --block 128 --arg f32[128]=random --arg f32[1]
// expect: shared-race
extern "C" __global__ void k(const float* in, float* o) {
  __shared__ float s[128];
  s[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  volatile float* v = s;
  if (threadIdx.x < 64) v[threadIdx.x] += v[threadIdx.x + 64];  // site
  FIX(, __syncthreads());
  if (threadIdx.x < 32) {
    v[threadIdx.x] += v[threadIdx.x + 32];
    v[threadIdx.x] += v[threadIdx.x + 16];
    v[threadIdx.x] += v[threadIdx.x + 8];
    v[threadIdx.x] += v[threadIdx.x + 4];
    v[threadIdx.x] += v[threadIdx.x + 2];
    v[threadIdx.x] += v[threadIdx.x + 1];
  }
  if (threadIdx.x == 0) *o = v[0];
}

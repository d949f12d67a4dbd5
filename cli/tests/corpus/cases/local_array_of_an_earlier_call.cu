// The second call sets fewer elements than it reads, and finds the first one's.
// launch: --grid 1 --block 32 --arg f32[32]=iota --arg f32[32] --arg i32=2
// expect: uninit-read
__device__ float total(float x, int count, int depth) {
  float terms[4];
  for (int i = 0; i < FIX(count, 4); i++) terms[i] = i < count ? x + i : 0;
  float sum = depth > 0 ? total(x, 4, depth - 1) : 0;
  for (int i = 0; i < 4; i++) sum += terms[i];  // site
  return sum;
}

extern "C" __global__ void k(const float* a, float* o, int few) {
  o[threadIdx.x] = total(a[threadIdx.x], 4, few);
  o[threadIdx.x] += total(a[threadIdx.x], few, 0);
}

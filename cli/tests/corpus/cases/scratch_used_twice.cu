// Two block sums share one scratch array; the second starts before the first is read.
// launch: --grid 2 --block 128 --arg f32[256]=random --arg f32[256]
// expect: shared-race
// fix: __syncthreads()
__device__ float block_sum(float v, float* scratch) {
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(~0u, v, d);
  if (threadIdx.x % 32 == 0) scratch[threadIdx.x / 32] = v;  // site
  __syncthreads();
  return scratch[0] + scratch[1] + scratch[2] + scratch[3];  // site
}

extern "C" __global__ void k(const float* in, float* out) {
  __shared__ float scratch[4];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float centred = in[i] - block_sum(in[i], scratch) / 128;
#ifdef FIXED
  __syncthreads();
#endif
  out[i] = centred * rsqrtf(block_sum(centred * centred, scratch) / 128);
}

// The block with the last ticket sums volatile results, and needs no fence of its own.
// launch: --grid 8 --block 64 --arg f32[512]=random --arg f32[8]
// expect: global-race
__device__ unsigned count = 0;
__shared__ bool last;

extern "C" __global__ void k(const float* a, volatile float* r) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x == 0) {
    float s = 0;
    for (int i = 0; i < 64; i++) s += a[id + i];
    r[blockIdx.x] = s;  // site
    FIX(, __threadfence());
    unsigned v = atomicInc(&count, gridDim.x);
    last = v == gridDim.x - 1;
  }
  __syncthreads();
  if (last) {
    __shared__ float p[64];
    p[threadIdx.x] = threadIdx.x < gridDim.x ? r[threadIdx.x] : 0;
    __syncthreads();
    if (threadIdx.x == 0) {
      float t = 0;
      for (int i = 0; i < 64; i++) t += p[i];
      r[0] = t;
      count = 0;
    }
  }
}

// Two elements of a tile are never written.
// launch: --grid 1 --block 32 --arg f32[32]=iota
// expect: uninit-read
extern "C" __global__ void k(float* p) {
  __shared__ float t[32];
  if (threadIdx.x < FIX(30, 32)) t[threadIdx.x] = p[threadIdx.x];
  __syncthreads();
  p[threadIdx.x] = t[31 - threadIdx.x];
}

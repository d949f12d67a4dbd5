// Threads read their neighbours in a surface that they also write.
// launch: --grid 1 --block 32 --arg f32[2,32]=iota;surface --arg f32[2,32]=iota;texture;linear
// expect: global-race
#include <cuda_runtime.h>

__global__ void k(cudaSurfaceObject_t image, cudaTextureObject_t weights) {
  int x = threadIdx.x;
  float weight = tex2D<float>(weights, x + 0.5f, 1.0f);
  if (weight != x + 16) __trap();
  surf2Dwrite(weight * surf2Dread<float>(image, 4 * (x ^ 1), 0), image, 4 * x, FIX(0, 1));  // site
}

// Image correlation: thread 0 publishes the mean of a 5x5 subset, and all threads use it at once.
// launch: --grid 2 --block 5,5 --arg f32[50]=random --arg f32[50]
// expect: shared-race
// fix: __syncthreads()
extern "C" __global__ void k(const float* pixels, float* centred) {
  __shared__ float sums[25], mean;
  int t = threadIdx.y * 5 + threadIdx.x, i = blockIdx.x * 25 + t;
  sums[t] = pixels[i];
  __syncthreads();
  for (int live = 25; live > 1; live = (live + 1) / 2) {
    if (t < live / 2) sums[t] += sums[t + (live + 1) / 2];
    __syncthreads();
  }
  if (t == 0) mean = sums[0] / 25;  // site
#ifdef FIXED
  __syncthreads();
#endif
  centred[i] = pixels[i] - mean;  // site
}

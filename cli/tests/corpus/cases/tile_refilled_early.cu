// The next round overwrites the tile while thread 0 still sums the last one.
// launch: --grid 1 --block 64 --arg f32[192]=iota --arg f32[3] --arg i32=3
// expect: shared-race
// fix: __syncthreads()
extern "C" __global__ void k(const float* in, float* out, int rows) {
  __shared__ float tile[64];
  for (int row = 0; row < rows; row++) {
    tile[threadIdx.x] = in[row * 64 + threadIdx.x];  // site
    __syncthreads();
    if (threadIdx.x == 0) {
      float sum = 0;
      for (int i = 0; i < 64; i++) sum += tile[i];  // site
      out[row] = sum;
    }
#ifdef FIXED
    __syncthreads();
#endif
  }
}

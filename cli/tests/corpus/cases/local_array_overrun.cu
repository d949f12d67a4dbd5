// The optimiser drops the store past the end, and with `-G` another array lies there.
// launch: --grid 1 --block 32 --arg f32[256]=iota --arg f32[32]
// expect: out-of-bounds
extern "C" __global__ void k(const float* a, float* o) {
  float w[4];
  float u[2] = {1, 2};
  for (int i = 0; i FIX(<=, <) 4; i++) w[i] = a[threadIdx.x * 4 + i];  // site
  o[threadIdx.x] = w[0] + w[1] + w[2] + w[3] + u[0] + u[1];
}

// A total starts from whatever its register held. The optimiser hides that by folding it to a NaN.
// launch: --grid 1 --block 16 --arg f32[64]=iota --arg f32[16]
// expect: uninit-read
extern "C" __global__ void k(const float* in, float* out) {
  float total;  // site
#ifdef FIXED
  total = 0;
#endif
  for (int i = 0; i < 4; i++) total += in[threadIdx.x * 4 + i];  // site
  out[threadIdx.x] = total;  // site
}

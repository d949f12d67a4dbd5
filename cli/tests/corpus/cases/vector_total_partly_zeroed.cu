// One field of a total is never zeroed, and passes through local memory.
// launch: --grid 1 --block 32 --arg f32[128]=iota --arg f32[128]
// expect: uninit-read
extern "C" __global__ void k(const float4* a, float4* o) {
  float4 s;
  s.x = s.y = s.z = 0;
  FIX(, s.w = 0);
  float4 v = a[threadIdx.x];
  s.x += v.x;
  s.y += v.y;
  s.z += v.z;
  s.w += v.w;
  o[threadIdx.x] = s;
}

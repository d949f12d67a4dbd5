// Another thread writes the one element of a vector load that is not used.
// launch: --grid 1 --block 64 --arg f32[256]=iota
// expect: clean
extern "C" __global__ void k(float4* a) {
  float4 v = a[threadIdx.x];
  ((float*)(a + (threadIdx.x ^ 32)))[3] = 1;
  a[threadIdx.x].x = v.x + v.y + v.z;
}

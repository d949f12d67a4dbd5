// Every thread stores its own element to one place. The elements are equal only because the input is all zeros.
// launch: --grid 1 --block 64 --arg i32[64] --arg i32[1]=7
// expect: global-race
extern "C" __global__ void k(const int* in, int* last) {
#ifdef FIXED
  if (threadIdx.x == 63)
#endif
  *last = in[threadIdx.x];  // site
}

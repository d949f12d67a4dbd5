// The threads copy structs word by word, and some words are padding.
// launch: --grid 1 --block 32 --arg u8[512]=uninit
// expect: clean
struct S {
  double d;
  int i;
};

extern "C" __global__ void k(S* p) {
  __shared__ S t[32];
  t[threadIdx.x].d = threadIdx.x;
  t[threadIdx.x].i = threadIdx.x;
  __syncthreads();
  for (int i = threadIdx.x; i < 128; i += 32) ((int*)p)[i] = ((int*)t)[i];
}

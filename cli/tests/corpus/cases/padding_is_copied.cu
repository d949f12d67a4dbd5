// A struct is copied with its padding, through shared and global memory.
// launch: --grid 1 --block 8 --arg u8[192]=uninit --arg u8[192]=uninit --arg f64[8]
// expect: clean
struct S {
  char c;
  double d;
  short s;
};

extern "C" __global__ void k(S* p, S* q, double* o) {
  __shared__ S t[8];
  S s;
  s.c = threadIdx.x;
  s.d = threadIdx.x;
  s.s = 1;
  t[threadIdx.x] = s;
  __syncthreads();
  p[threadIdx.x] = t[7 - threadIdx.x];
  __syncthreads();
  q[threadIdx.x] = p[7 - threadIdx.x];
  o[threadIdx.x] = q[threadIdx.x].d + q[threadIdx.x].c;
}

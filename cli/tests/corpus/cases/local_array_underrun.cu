// An index of -1 lands in the array before.
// launch: --grid 1 --block 4 --arg i32[8]=iota
// expect: out-of-bounds
extern "C" __global__ void k(int* a) {
  int p[4], q[4];
  for (int i = 0; i < 4; i++) {
    p[i] = i;
    q[i] = 2 * i;
  }
  int j = a[threadIdx.x] - FIX(1, 0);
  a[threadIdx.x] = q[j] + p[threadIdx.x];  // site
}

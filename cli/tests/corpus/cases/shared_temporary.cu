// A temporary is shared by mistake, and the optimiser keeps it in a register.
// launch: --grid 1 --block 64 --arg i32[64]=iota
// expect: shared-race
extern "C" __global__ void k(int* a) {
  FIX(__shared__, ) int t;
  t = a[threadIdx.x];  // site
  a[threadIdx.x] = t * 2;  // site
}

// A plain read that no loop corrects races with the others' loops.
// launch: --grid 2 --block 32 --arg i32[1] --arg i32[64]
// expect: global-race
extern "C" __global__ void k(int* a, int* r) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  int o = *a, s;
  do {
    s = o;
    o = atomicCAS(a, s, s + 1);
  } while (o != s);
  asm volatile("" ::: "memory");
  r[id] = *a;
}

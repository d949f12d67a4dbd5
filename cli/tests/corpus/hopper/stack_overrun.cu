// A store runs from one allocation of `alloca` into the other.
// launch: --grid 1 --block 1 --arg i32[8]=iota
// expect: out-of-bounds
__global__ void k(int* x) {
  int *first = (int*)alloca(4 * x[4]), *second = (int*)alloca(4 * x[4]);
  for (int i = 0; i < x[4]; i++) first[i] = i;
  for (int i = 0; i < FIX(x[5], x[4]); i++) second[i] = i;  // site
  x[0] = first[x[1]] + second[x[2]];
}

// The loop that a flag ends is so short that nvcc unrolls it.
// launch: --grid 2 --block 32 --arg i32[256]=iota --arg i32[1]
// expect: clean
__global__ void k(const int* values, volatile int* found) {
  for (int turn = 0; turn < 4; turn++) {
    if (*found) break;
    if (values[(turn * 2 + blockIdx.x) * 32 + threadIdx.x] == 100) *found = 1;
  }
}

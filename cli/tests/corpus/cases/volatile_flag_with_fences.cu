// Blocks take turns through a volatile flag that they poll, with a fence on either side of the data.
// launch: --grid 4 --block 1 --arg i32[1] --arg i32[1]
// expect: clean
extern "C" __global__ void k(volatile int* turn, int* digits) {
  while (*turn != blockIdx.x) {}
  __threadfence();
  *digits = *digits * 10 + blockIdx.x + 1;
  __threadfence();
  *turn = blockIdx.x + 1;
}

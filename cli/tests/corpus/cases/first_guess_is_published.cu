// The plain load before a loop of compare-and-swap is stored too, which the loop does not correct.
// launch: --grid 2 --block 32 --arg i32[1] --arg i32[64]
// expect: global-race
__global__ void k(int* counter, int* tickets) {
  int old = *counter, assumed;  // site
  int* ticket = tickets + blockIdx.x * blockDim.x + threadIdx.x;
  FIX(*ticket = old + 1, );
  do {
    assumed = old;
    old = atomicCAS(counter, assumed, assumed + 1);
  } while (old != assumed);
  FIX(, *ticket = old + 1);
}

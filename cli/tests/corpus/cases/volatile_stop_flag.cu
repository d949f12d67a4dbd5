// A word that ends a search is polled, even by a thread that never waits.
// launch: --grid 4 --block 32 --arg i32[1024]=iota --arg i32[1]
// expect: clean
extern "C" __global__ void k(const int* a, volatile int* stop) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  for (int i = id; i < 1024 && !*stop; i += 128)
    if (a[i] == 700) *stop = 1;
}

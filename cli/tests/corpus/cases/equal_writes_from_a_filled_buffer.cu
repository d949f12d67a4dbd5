// Two writes agree only because the buffer is filled with one value.
// launch: --grid 1 --block 32 --arg i32[64]=7
// expect: global-race
extern "C" __global__ void k(int* a) { a[32 + threadIdx.x / 2] = a[threadIdx.x]; }

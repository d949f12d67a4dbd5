// Every thread fences, and after a barrier one sets the flag that a helper polls.
// launch: --grid 4 --block 32 --arg i64[128] --arg i64[4]
// expect: clean
__device__ __noinline__ long long peek(long long* p) { return *(volatile long long*)p; }

__device__ void wait(long long* p) {
  while (peek(p) == 0) __nanosleep(10);
  __threadfence();
}

extern "C" __global__ void k(long long* d, long long* f) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  int b = blockIdx.x;
  if (b) {
    if (threadIdx.x == 0) wait(f + b - 1);
    __syncthreads();
  }
  d[id] = b ? d[id - 32] + 1 : 1;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) *(volatile long long*)(f + b) = 1;
}

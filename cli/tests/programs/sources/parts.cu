// One program from three builds of this file: a shared library, and two objects that call each other.
#include "check.h"

// Each file has its own.
static __device__ __noinline__ int own() { return PART; }
template <class T> __device__ __noinline__ T twice(T x) { return 2 * x; }

#if PART == 1
__global__ void in_library(int* x) { *x += twice(own()); }
void library(int* x) { in_library<<<1, 1>>>(x); }
#elif PART == 2
__device__ int scale = 10;
__device__ int elsewhere(int* x) { return x[1] = twice(own()); }
#else
extern __device__ int scale;
__device__ int elsewhere(int* x);
void library(int* x);
__global__ void in_main(int* x) { x[0] = elsewhere(x) * scale + twice(own()); }

int main(int threads, char**) {
  int* x;
  OK(cudaMallocManaged(&x, 2 * sizeof(int)));
  in_main<<<1, threads>>>(x);
  library(x);
  OK(cudaDeviceSynchronize());
  IS(*x, 40 + 6 + 2);
  OK(cudaFree(x));
  return verdict();
}
#endif

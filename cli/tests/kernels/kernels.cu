// The tests use kernels.ptx, so that they need no nvcc. After a change, run in this folder:
//   nvcc -ptx -lineinfo -arch=sm_80 kernels.cu -o - | sed "s|$PWD/||" > kernels.ptx
#include <cstdio>

__global__ void reverse(int* x, bool sync) {
    __shared__ int tile[64];
    tile[threadIdx.x] = x[threadIdx.x];
    if (sync) __syncthreads();
    x[threadIdx.x] = tile[63 - threadIdx.x];
}

__global__ void __launch_bounds__(128) scale(float* to, const float* from, float by) {
    to[threadIdx.x] = from[threadIdx.x] * by;
}

__global__ void flag(int* found) { *found = 1; }

__global__ void keep(void*) {}

__global__ void shout() { printf("\033[2Jblock %d\n", blockIdx.x); }

__global__ void spin(volatile int* x) {
    for (int i = 1; i; i |= 1) *x = i += 2;
}

struct View {
    char step;
    int* data;
    short offset;
};

__constant__ int weights[2];
__device__ int total = 100;

__global__ void weigh(View view, int** rows) {
    int* row = rows[threadIdx.x];
    view.data[threadIdx.x * view.step] = *row * weights[threadIdx.x] + view.offset;
    atomicAdd(&total, 1);
}

__global__ void read_total(int* out) { *out = total; }

// Accesses whose cost can be worked out by hand. The argument picks a kernel, which gets eight warps.
#include <cstdlib>

#define T threadIdx.x
#define I (blockIdx.x * blockDim.x + T)

// Each thread writes one element of shared memory, and reads another.
template <class E> __device__ void through(E* out, int to, int from) {
  __shared__ E tile[2048];
  tile[to] = out[I];
  __syncthreads();
  out[I] = tile[from];
}

template <int Row> __device__ void transpose(float* out) {
  __shared__ float tile[32][Row];
  for (int y = T / 32; y < 32; y += 2) tile[y][T % 32] = out[y * 32 + T % 32];
  __syncthreads();
  for (int y = T / 32; y < 32; y += 2) out[1024 * (blockIdx.x + 1) + y * 32 + T % 32] = tile[T % 32][y];
}

extern "C" {
__global__ void strided(float* x) { x[8192 + I] = x[3 * I]; }
__global__ void shifted(float* x) { x[8192 + I] = x[I + 1]; }
__global__ void columns(double* x) { x[T * 16 + blockIdx.x] = T; }
__global__ void one_field(float4* x) { x[2048 + I].y = x[I].x; }
__global__ void some_lanes(float4* x) { if (T % 3 == 0) x[2048 + I] = x[I]; }
__global__ void square(float* x) { transpose<32>(x); }
__global__ void padded(float* x) { transpose<33>(x); }
__global__ void two_way(float* x) { through(x, 2 * T, 2 * (63 - T)); }
__global__ void broadcast(float* x) { through(x, 4 * T, T / 8 * 32); }
__global__ void bytes(char* x) { through(x, 16 * T, 16 * (T ^ 5)); }
__global__ void doubles(double* x) { through(x, 2 * T, 2 * (63 - T)); }
__global__ void double_pairs(double* x) { through(x, 4 * T, T / 2 * 4); }
__global__ void vectors(float4* x) { through(x, 2 * T, 2 * (T ^ 33)); }
}

int main(int, char** words) {
  void *x, *arguments[] = {&x};
  const void* all[] = {(void*)strided, (void*)shifted, (void*)columns, (void*)one_field, (void*)some_lanes,
                       (void*)square, (void*)padded, (void*)two_way, (void*)broadcast, (void*)bytes,
                       (void*)doubles, (void*)double_pairs, (void*)vectors};
  return cudaMalloc(&x, 1 << 16) || cudaMemset(x, 0, 1 << 16) ||
         cudaLaunchKernel(all[atoi(words[1])], 4, 64, arguments) || cudaFree(x);
}

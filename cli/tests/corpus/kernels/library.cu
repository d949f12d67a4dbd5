// libcu++, and the less common built-ins.
#include <cooperative_groups.h>

#include <cuda/atomic>
#include <cuda/pipeline>
#include <cuda/std/array>

namespace cg = cooperative_groups;

// launch: grid_stride 2,2 4,4,2
// args: i32[300]=-99..99 i32=300
__global__ void __launch_bounds__(32, 2) grid_stride(int* data, int n) {
  cg::grid_group grid = cg::this_grid();
  for (int i = grid.thread_rank(); i < n; i += grid.size()) __stcs(data + i, __ldcg(data + i) * i);
}

// launch: message_passing 2 32
// args: i32[32]=1..99 i32[32] i32[1] i32[32]
__global__ void message_passing(const int* in, int* mailbox, int* sent, int* out) {
  cuda::atomic_ref<int, cuda::thread_scope_device> flag(*sent);
  if (blockIdx.x == 0) {
    mailbox[threadIdx.x] = 2 * in[threadIdx.x];
    __syncthreads();
    if (threadIdx.x == 0) flag.store(1, cuda::memory_order_release);
  } else {
    while (!flag.load(cuda::memory_order_acquire)) {}
    out[threadIdx.x] = mailbox[31 - threadIdx.x];
  }
}

// launch: statistics 2 64
// args: f32[128]=0..9 f32[2] f64[1] u16[2] u64[1]
__global__ void statistics(const float* in, float* floats, double* squares, unsigned short* counts,
                           unsigned long long* argmax) {
  __shared__ int large;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x == 0) large = 0;
  __syncthreads();
  cuda::atomic_ref<int, cuda::thread_scope_block>(large) += in[i] > 5;
  cuda::atomic_ref<float, cuda::thread_scope_device>(floats[0]).fetch_max(in[i]);
  atomicAdd(floats + 1, in[i]);
  atomicAdd(squares, double(in[i]) * in[i]);
  atomicMax(argmax, (unsigned long long)__float_as_uint(in[i]) << 32 | i);
  __syncthreads();
  if (threadIdx.x == 0) counts[blockIdx.x] = large;
}

// launch: thread_pipeline 1 64
// args: i32[256]=0..1000 i32[64]
__global__ void thread_pipeline(const int* in, int* out) {
  __shared__ int stage[2][64];
  auto pipe = cuda::make_pipeline();
  int sum = 0;
  for (int fetched = 0, used = 0; used < 4; used++) {
    for (; fetched < 4 && fetched < used + 2; fetched++) {
      pipe.producer_acquire();
      cuda::memcpy_async(&stage[fetched % 2][threadIdx.x], in + fetched * 64 + threadIdx.x, 4, pipe);
      pipe.producer_commit();
    }
    pipe.consumer_wait();
    sum = sum * 5 + stage[used % 2][threadIdx.x];
    pipe.consumer_release();
  }
  out[threadIdx.x] = sum;
}

// launch: lookup 1 64
// args: { i32=3 i32=1 i32=4 i32=1 i32=5 i32=9 } u8[64]=0..6 i32[64]
__global__ void lookup(const __grid_constant__ cuda::std::array<int, 6> table,
                       const unsigned char* codes, int* out) {
  const int* entry = &table[codes[threadIdx.x]];
  out[threadIdx.x] = *entry + __isGlobal(out) + 2 * __isShared(out);
}

// The struct has padding, which is copied but never written.
struct Particle {
  char kind;
  double mass;
  short cell;
};

// launch: padded_structs 1 32
// args: u8[32]=0..100 f64[32] u8[352]
__global__ void padded_structs(const char* kinds, double* masses, char* names) {
  __shared__ Particle all[32];
  Particle mine;
  mine.kind = kinds[threadIdx.x], mine.mass = threadIdx.x / 3.0, mine.cell = -threadIdx.x;
  all[threadIdx.x] = mine;
  __syncwarp();
  Particle other = all[threadIdx.x ^ 5];
  masses[threadIdx.x] = other.mass * other.kind + other.cell;
  char name[11];
  memset(name, '.', sizeof name);
  memcpy(name, "particle", other.kind % 9);
  memcpy(names + threadIdx.x * 11, name, sizeof name);
}

// launch: wide_division 1 64
// args: i64[192]=-9000000000000000000..9000000000000000000 i64[192] f64[64]
__global__ void wide_division(const long long* in, long long* out, double* products) {
  in += threadIdx.x * 3, out += threadIdx.x * 3;
  __int128 product = (__int128)in[0] * in[1], divisor = in[2] >> threadIdx.x % 48 | 1;
  out[0] = product / divisor, out[1] = product / divisor >> 64, out[2] = product % divisor;
  products[threadIdx.x] = double(product);
}

// Sorts, scans, counting, and threads that talk through memory.
#include <cstdint>

// launch: bitonic_sort 2 256
// args: u32[512]=0..4000000000
__global__ void bitonic_sort(unsigned* keys) {
  __shared__ unsigned s[256];
  unsigned t = threadIdx.x;
  s[t] = keys[blockIdx.x * 256 + t];
  __syncthreads();
  for (unsigned size = 2; size <= 256; size <<= 1)
    for (unsigned stride = size >> 1; stride; stride >>= 1) {
      unsigned other = t ^ stride;
      if (other > t && (s[t] > s[other]) == !(t & size)) {
        unsigned mine = s[t];
        s[t] = s[other], s[other] = mine;
      }
      __syncthreads();
    }
  keys[blockIdx.x * 256 + t] = s[t];
}

// launch: histogram 4 128
// args: u8[4000]=0..256 u32[256] i32=1000
__global__ void histogram(const uchar4* pixels, unsigned* bins, int n) {
  __shared__ unsigned own[256];
  for (int i = threadIdx.x; i < 256; i += blockDim.x) own[i] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    uchar4 p = pixels[i];
    atomicAdd(&own[(77 * p.x + 150 * p.y + 29 * p.z) >> 8], 1);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < 256; i += blockDim.x) atomicAdd(&bins[i], own[i]);
}

// launch: blelloch_scan 1 128 1024
// args: i32[256]=-50..50 i32[256] i32=256
__global__ void blelloch_scan(const int* in, int* out, int n) {
  extern __shared__ int tree[];
  int t = threadIdx.x, offset = 1;
  tree[2 * t] = in[2 * t], tree[2 * t + 1] = in[2 * t + 1];
  for (int d = n >> 1; d > 0; d >>= 1, offset *= 2) {
    __syncthreads();
    if (t < d) tree[offset * (2 * t + 2) - 1] += tree[offset * (2 * t + 1) - 1];
  }
  if (t == 0) tree[n - 1] = 0;
  for (int d = 1; d < n; d *= 2) {
    offset >>= 1;
    __syncthreads();
    if (t < d) {
      int a = offset * (2 * t + 1) - 1, b = offset * (2 * t + 2) - 1, left = tree[a];
      tree[a] = tree[b], tree[b] += left;
    }
  }
  __syncthreads();
  out[2 * t] = tree[2 * t], out[2 * t + 1] = tree[2 * t + 1];
}

// Each block waits for the running total of the one that started before it.
// launch: chained_scan 6 32
// args: i64[192]=-4000000000..4000000000 i64[192] i64[7] u32[7] u32[1]
__global__ void chained_scan(const long long* in, long long* out, long long* totals,
                             volatile unsigned* ready, unsigned* ticket) {
  unsigned tile = __shfl_sync(~0u, threadIdx.x == 0 ? atomicAdd(ticket, 1) : 0, 0);
  long long sum = in[tile * 32 + threadIdx.x], before = 0;
  for (int d = 1; d < 32; d *= 2) {
    long long left = __shfl_up_sync(~0u, sum, d);
    if (threadIdx.x >= d) sum += left;
  }
  if (threadIdx.x == 31) {
    while (tile > 0 && !ready[tile]) __nanosleep(20);
    __threadfence();
    before = totals[tile];
    totals[tile + 1] = before + sum;
    __threadfence();
    ready[tile + 1] = 1;
  }
  out[tile * 32 + threadIdx.x] = sum + __shfl_sync(~0u, before, 31);
}

// launch: compact 1 128
// args: i16[128]=-100..100 i16[128] i32[3]
__global__ void compact(const short* in, short* out, int* summary) {
  __shared__ int counts[4];
  short value = in[threadIdx.x];
  unsigned kept = __ballot_sync(~0u, value > 0), lane = threadIdx.x % 32;
  if (lane == 0) counts[threadIdx.x / 32] = __popc(kept);
  int total = __syncthreads_count(value > 0), at = __popc(kept & ((1u << lane) - 1));
  for (int w = 0; w < threadIdx.x / 32; w++) at += counts[w];
  if (value > 0) out[at] = value;
  int any = __syncthreads_or(value > 90), all = __syncthreads_and(value > -90);
  if (threadIdx.x == 0) summary[0] = total, summary[1] = any, summary[2] = all;
}

// launch: sum_by_key 2 64
// args: i32[128]=0..6 i32[128]=-99..99 i32[6]
__global__ void sum_by_key(const int* keys, const int* values, int* sums) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned peers = __match_any_sync(~0u, keys[i]);
  int sum = __reduce_add_sync(peers, values[i]);
  if (threadIdx.x % 32 == __ffs(peers) - 1) atomicAdd(sums + keys[i], sum);
}

__device__ unsigned blocks_done;
__device__ long long grand_total = -1;

// launch: last_block_sum 5 64
// args: i32[1000]=-100000..100000 i64[5] i32=1000
// get: grand_total i64
// get: blocks_done u32
__global__ void last_block_sum(const int* in, long long* partial, int n) {
  __shared__ long long s[64];
  __shared__ bool is_last;
  long long sum = 0;
  for (int i = blockIdx.x * 64 + threadIdx.x; i < n; i += gridDim.x * 64) sum += in[i];
  s[threadIdx.x] = sum;
  for (int d = 32; d > 0; d /= 2) {
    __syncthreads();
    if (threadIdx.x < d) s[threadIdx.x] += s[threadIdx.x + d];
  }
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = s[0];
    __threadfence();
    is_last = atomicInc(&blocks_done, gridDim.x) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (is_last && threadIdx.x == 1) {
    grand_total = 0;
    for (int b = 0; b < gridDim.x; b++) grand_total += partial[b];
  }
}

// launch: spin_lock 3 32
// args: i32[96]=0..1000 i32[1] i32[2]
__global__ void spin_lock(const int* in, int* lock, int* sum_and_max) {
  int value = in[blockIdx.x * blockDim.x + threadIdx.x];
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  sum_and_max[0] += value;
  sum_and_max[1] = max(sum_and_max[1], value);
  __threadfence();
  atomicExch(lock, 0);
}

__device__ unsigned long long slots[256];

// Which slot a key gets depends on the schedule, but the counts do not.
// launch: count_distinct 4 64
// args: u64[256]=1..150 u32[1] u64[1]
__global__ void count_distinct(const unsigned long long* keys, unsigned* count,
                               unsigned long long* checksum) {
  unsigned long long key = keys[blockIdx.x * blockDim.x + threadIdx.x];
  unsigned long long hash = (key ^ key >> 3) * 0x9e3779b97f4a7c15;
  for (unsigned slot = hash >> 56;; slot = (slot + 1) % 256) {
    unsigned long long old = atomicCAS(&slots[slot], 0, key);
    if (old == 0) atomicAdd(count, 1), atomicXor(checksum, hash);
    if (old == 0 || old == key) return;
  }
}

// One warp produces and the other consumes.
// launch: named_barriers 2 64
// args: i32[256]=0..1000 i32[64]
__global__ void named_barriers(const int* in, int* out) {
  __shared__ int slot[32];
  int lane = threadIdx.x % 32, sum = 0;
  for (int round = 0; round < 4; round++) {
    if (threadIdx.x < 32) {
      if (round > 0) asm volatile("bar.sync 2, 64;" ::: "memory");
      slot[lane] = in[(blockIdx.x * 4 + round) * 32 + lane];
      asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      sum = sum * 3 + slot[31 - lane];
      if (round < 3) asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
  if (threadIdx.x >= 32) out[blockIdx.x * 32 + lane] = sum;
}

// It takes 64 KiB of shared memory, for which a GPU needs to be asked.
// launch: reverse_large 1 256 65536
// args: u32[16384]=0..1000000 i32=16384
__global__ void reverse_large(unsigned* data, int n) {
  extern __shared__ unsigned staged[];
  for (int i = threadIdx.x; i < n; i += blockDim.x) staged[i] = data[i];
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) data[i] = staged[n - 1 - i];
}

// launch: philox 1 64
// args: u32[256] u64=81985529216486895
__global__ void philox(uint4* out, uint64_t seed) {
  uint4 c = {threadIdx.x, 0, 0, 0};
  uint2 key = {uint32_t(seed), uint32_t(seed >> 32)};
  for (int round = 0; round < 10; round++, key.x += 0x9e3779b9, key.y += 0xbb67ae85)
    c = {__umulhi(0xcd9e8d57, c.z) ^ c.y ^ key.x, 0xcd9e8d57 * c.z,
         __umulhi(0xd2511f53, c.x) ^ c.w ^ key.y, 0xd2511f53 * c.x};
  c.x = __funnelshift_l(c.x, c.x, c.y), c.y = __byte_perm(c.y, c.z, 0x5140) + __clz(c.w);
  out[threadIdx.x] = c;
}

// launch: modular_power 1 64
// args: u64[64]=2..4000000000000 u64[64] u64=2305843009213693951
__global__ void modular_power(const uint64_t* in, uint64_t* out, uint64_t modulus) {
  uint64_t base = in[threadIdx.x], result = 1;
  for (unsigned e = threadIdx.x; e; e /= 2) {
    if (e & 1) result = (unsigned __int128)result * base % modulus;
    base = (unsigned __int128)base * base % modulus;
  }
  out[threadIdx.x] = result;
}

// launch: quantized_dot 1 64
// args: i8[1024]=-128..128 i8[16]=-128..128 i8[64] u32[64]
__global__ void quantized_dot(const int* rows, const int* x, int8_t* out, unsigned* distance) {
  int sum = 0;
  for (int i = 0; i < 4; i++) sum = __dp4a(rows[threadIdx.x * 4 + i], x[i], sum);
  out[threadIdx.x] = max(-128, min(127, __float2int_rn(sum / 256.f)));
  distance[threadIdx.x] = __vsadu4(rows[threadIdx.x * 4], x[0]);
}

// Cooperative groups and asynchronous copies.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_pipeline.h>

namespace cg = cooperative_groups;

__device__ int group_sum(cg::thread_group group, int* scratch, int value) {
  int rank = group.thread_rank();
  for (int d = group.size() / 2; d > 0; d /= 2) {
    scratch[rank] = value;
    group.sync();
    if (rank < d) value += scratch[rank + d];
    group.sync();
  }
  return value;
}

// launch: block_and_tile_sums 2 64
// args: i32[128]=-99..99 i32[2] i32[8]
__global__ void block_and_tile_sums(const int* in, int* blocks, int* tiles) {
  __shared__ int scratch[64];
  cg::thread_block block = cg::this_thread_block();
  int i = block.group_index().x * block.size() + block.thread_rank();
  int sum = group_sum(block, scratch, in[i]);
  if (block.thread_rank() == 0) blocks[blockIdx.x] = sum;
  cg::thread_group tile = cg::tiled_partition(block, 16);
  sum = group_sum(tile, scratch + threadIdx.x / 16 * 16, in[i]);
  if (tile.thread_rank() == 0) tiles[i / 16] = sum;
}

// launch: tile_collectives 2 64
// args: i32[128]=-99..99 f32[128]=0..1 i32[128] f32[16]
__global__ void tile_collectives(const int* in, const float* weights, int* out, float* sums) {
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  auto eight = cg::tiled_partition<8>(warp);
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = cg::reduce(warp, in[i], cg::greater<int>()) + cg::inclusive_scan(eight, in[i]) +
           eight.ballot(in[i] > 0) + eight.shfl(in[i], 3) + warp.meta_group_rank();
  float sum = cg::reduce(eight, weights[i], cg::plus<float>());
  if (eight.thread_rank() == 0) sums[i / 8] = sum;
}

// Which threads are coalesced may vary, but the totals do not.
// launch: coalesced_count 2 64
// args: i32[128]=-99..99 i32[2] i32[128]
__global__ void coalesced_count(const int* in, int* totals, int* taken) {
  int value = in[blockIdx.x * blockDim.x + threadIdx.x];
  if (value > 0) {
    cg::coalesced_group active = cg::coalesced_threads();
    int sum = cg::reduce(active, value, cg::plus<int>()), first = 0;
    if (active.thread_rank() == 0) first = atomicAdd(totals, active.size()), atomicAdd(totals + 1, sum);
    taken[active.shfl(first, 0) + active.thread_rank()] = 1;
  }
}

// launch: labeled_ranks 1 64
// args: i32[64]=0..5 i32[64]
__global__ void labeled_ranks(const int* labels, int* out) {
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  auto same = cg::labeled_partition(warp, labels[threadIdx.x]);
  out[threadIdx.x] = cg::exclusive_scan(same, int(threadIdx.x)) * 32 + same.thread_rank();
}

// launch: double_buffer 2 64
// args: i32[2048]=0..1000 i32[128] i32=4
__global__ void double_buffer(const int4* in, int* out, int tiles) {
  __shared__ int4 stage[2][64];
  in += blockIdx.x * tiles * 64;
  __pipeline_memcpy_async(&stage[0][threadIdx.x], in + threadIdx.x, sizeof(int4));
  __pipeline_commit();
  int sum = 0;
  for (int t = 0; t < tiles; t++) {
    if (t + 1 < tiles)
      __pipeline_memcpy_async(&stage[(t + 1) % 2][threadIdx.x], in + (t + 1) * 64 + threadIdx.x, 16);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    __syncthreads();
    int4 v = stage[t % 2][63 - threadIdx.x];
    sum += v.x - v.y + v.z * v.w;
    __syncthreads();
  }
  out[blockIdx.x * 64 + threadIdx.x] = sum;
}

// launch: group_copy 2 64
// args: i32[256]=0..1000 i32[128]
__global__ void group_copy(const int* in, int* out) {
  __shared__ int tile[128];
  auto block = cg::this_thread_block();
  cg::memcpy_async(block, tile, in + blockIdx.x * 128, sizeof(tile));
  cg::wait(block);
  out[blockIdx.x * 64 + threadIdx.x] = tile[threadIdx.x] - tile[127 - threadIdx.x];
}

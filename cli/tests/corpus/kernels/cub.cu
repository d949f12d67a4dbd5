// CUB's block and warp primitives.
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

struct RunningTotal {
  int total;
  __device__ int operator()(int tile) { return (total += tile) - tile; }
};

// launch: cub_scan 1 96
// args: i32[1000]=-99..99 i32[1000] i32=1000
__global__ void cub_scan(const int* in, int* out, int n) {
  using Load = cub::BlockLoad<int, 96, 4, cub::BLOCK_LOAD_TRANSPOSE>;
  using Scan = cub::BlockScan<int, 96>;
  using Store = cub::BlockStore<int, 96, 4, cub::BLOCK_STORE_WARP_TRANSPOSE>;
  __shared__ union {
    Load::TempStorage load;
    Scan::TempStorage scan;
    Store::TempStorage store;
  } temp;
  RunningTotal before{0};
  for (int start = 0; start < n; start += 384) {
    int items[4];
    Load(temp.load).Load(in + start, items, n - start, 0);
    __syncthreads();
    Scan(temp.scan).ExclusiveSum(items, items, before);
    __syncthreads();
    Store(temp.store).Store(out + start, items, n - start);
    __syncthreads();
  }
}

// launch: cub_reduce 2 128
// args: f32[200]=-1..1 f32[2] f64[2] i32=100
__global__ void cub_reduce(const float* in, float* sums, double* squares, int cols) {
  using Warps = cub::BlockReduce<float, 128>;
  using Raking = cub::BlockReduce<double, 128, cub::BLOCK_REDUCE_RAKING>;
  __shared__ Warps::TempStorage warps;
  __shared__ Raking::TempStorage raking;
  float x = threadIdx.x < cols ? in[blockIdx.x * cols + threadIdx.x] : 0;
  float sum = Warps(warps).Sum(x, cols);
  double square = Raking(raking).Sum(double(x) * x);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum, squares[blockIdx.x] = square;
}

// launch: cub_radix_sort 2 64
// args: i32[512]=-2000000000..2000000000 u16[512]=0..60000
__global__ void cub_radix_sort(int* keys, unsigned short* values) {
  using Sort = cub::BlockRadixSort<int, 64, 4, unsigned short>;
  __shared__ Sort::TempStorage temp;
  int k[4];
  unsigned short v[4];
  keys += blockIdx.x * 256, values += blockIdx.x * 256;
  cub::LoadDirectBlockedVectorized(threadIdx.x, keys, k);
  cub::LoadDirectBlocked(threadIdx.x, values, v);
  Sort(temp).SortBlockedToStriped(k, v);
  cub::StoreDirectStriped<64>(threadIdx.x, keys, k);
  cub::StoreDirectStriped<64>(threadIdx.x, values, v);
}

// launch: cub_unique_flags 1 64
// args: i32[192]=0..90 i32[192]
__global__ void cub_unique_flags(int* keys, int* heads) {
  using Sort = cub::BlockMergeSort<int, 64, 3>;
  using Flag = cub::BlockDiscontinuity<int, 64>;
  __shared__ Sort::TempStorage sort;
  __shared__ Flag::TempStorage flag;
  int k[3], h[3];
  cub::LoadDirectBlocked(threadIdx.x, keys, k);
  Sort(sort).Sort(k, [](int a, int b) { return a < b; });
  Flag(flag).FlagHeads(h, k, [](int a, int b) { return a != b; });
  cub::StoreDirectBlocked(threadIdx.x, keys, k);
  cub::StoreDirectBlocked(threadIdx.x, heads, h);
}

// launch: cub_histogram 2 64
// args: u8[512]=0..64 u32[64]
__global__ void cub_histogram(const unsigned char* in, unsigned* bins) {
  using Histogram = cub::BlockHistogram<unsigned char, 64, 4, 64>;
  __shared__ Histogram::TempStorage temp;
  __shared__ unsigned counts[64];
  unsigned char samples[4];
  cub::LoadDirectStriped<64>(threadIdx.x, in + blockIdx.x * 256, samples);
  Histogram(temp).Histogram(samples, counts);
  __syncthreads();
  atomicAdd(bins + threadIdx.x, counts[threadIdx.x]);
}

// launch: cub_warps 1 64
// args: i32[64]=-99..99 i64[64] i32[64] i32[4]
__global__ void cub_warps(const int* in, long long* scans, int* segments, int* sums) {
  using Scan = cub::WarpScan<long long>;
  using Whole = cub::WarpReduce<int>;
  using Half = cub::WarpReduce<int, 16>;
  __shared__ Scan::TempStorage scan[2];
  __shared__ Whole::TempStorage whole[2];
  __shared__ Half::TempStorage half[4];
  int t = threadIdx.x, x = in[t];
  Scan(scan[t / 32]).InclusiveSum(x * 100000000LL, scans[t]);
  int segment = Whole(whole[t / 32]).HeadSegmentedSum(x, x % 5 == 0);
  if (x % 5 == 0) segments[t] = segment;
  int sum = Half(half[t / 16]).Sum(x);
  if (t % 16 == 0) sums[t / 16] = sum;
}

// Fragments, tensor maps, clusters, textures and the heap on random inputs, against the host's own
// results. Plain nvcc builds it for a Hopper GPU too. With an argument, one kernel lacks its wait.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_bf16.h>
#include <mma.h>

#include <cuda/ptx>

#include "check.h"

namespace ptx = cuda::ptx;
namespace wmma = nvcuda::wmma;

// Small integers, whose products are exact in every type.
template <typename T>
T* random_numbers(int count, int low = -4) {
  static unsigned state = 1;
  T* all;
  OK(cudaMallocManaged(&all, count * sizeof(T)));
  for (int i = 0; i < count; i++) all[i] = T(float(low + int((state = state * 1664525 + 1013904223) >> 29)));
  return all;
}

template <typename... T>
void release(T*... all) {
  for (void* it : {(void*)all...}) OK(cudaFree(it));
}

template <int M, int N, int K, typename Kind, typename A, typename B, typename T, typename S>
__global__ void fragments(const T* a, const T* b, const S* c, S* d) {
  wmma::fragment<wmma::matrix_a, M, N, K, Kind, A> left;
  wmma::fragment<wmma::matrix_b, M, N, K, Kind, B> right;
  wmma::fragment<wmma::accumulator, M, N, K, S> sum;
  wmma::load_matrix_sync(left, a, 32), wmma::load_matrix_sync(right, b, 32);
  wmma::load_matrix_sync(sum, c, 32, wmma::mem_row_major);
  wmma::mma_sync(sum, left, right, sum);
  wmma::store_matrix_sync(d, sum, 32, wmma::mem_col_major);
}

template <int M, int N, int K, typename T, typename S, typename Kind = T>
void try_fragments() {
  T *a = random_numbers<T>(1024), *b = random_numbers<T>(1024);
  S *c = random_numbers<S>(1024), *d = random_numbers<S>(2048);
  fragments<M, N, K, Kind, wmma::row_major, wmma::row_major><<<1, 32>>>(a, b, c, d);
  fragments<M, N, K, Kind, wmma::col_major, wmma::col_major><<<1, 32>>>(a, b, c, d + 1024);
  OK(cudaDeviceSynchronize());
  for (int i = 0; i < M; i++)
    for (int j = 0; j < N; j++) {
      float plain = c[i * 32 + j], turned = plain;
      for (int k = 0; k < K; k++) plain += float(a[i * 32 + k]) * float(b[k * 32 + j]), turned += float(a[k * 32 + i]) * float(b[j * 32 + k]);
      IS(float(d[j * 32 + i]), plain);
      IS(float(d[1024 + j * 32 + i]), turned);
    }
  release(a, b, c, d);
}

CUtensorMap map_of(void* data, CUtensorMapDataType type, int size, cuuint64_t columns, cuuint64_t rows, cuuint32_t width, cuuint32_t height, int swizzle) {
  CUtensorMap map;
  cuuint64_t sizes[] = {columns, rows}, pitch = 64 * size;
  cuuint32_t box[] = {width, height}, steps[] = {1, 1};
  OK(cuTensorMapEncodeTiled(&map, type, 2, data, sizes, &pitch, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CUtensorMapSwizzle(swizzle),
                            CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

// Each block of two multiplies 64 rows of `a` by the 8 of `b`, which one multicast brings to both.
// Both then add their products to `c`.
__global__ void __cluster_dims__(2) product(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                                            const __grid_constant__ CUtensorMap c, int swizzle) {
  __shared__ alignas(1024) half left[64 * 64], right[8 * 64];
  __shared__ alignas(128) float sums[64][8];
  __shared__ uint64_t full;
  int t = threadIdx.x, width = 16 << swizzle, own[] = {0, int(blockIdx.x * 64)}, start[] = {0, 0};
  if (t == 0) ptx::mbarrier_init(&full, 1), ptx::fence_proxy_async();
  cooperative_groups::this_cluster().sync();
  if (t == 0) {
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &full, 72 * width);
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, left, &a, own, &full);
    if (blockIdx.x == 1) ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, right, &b, start, &full, uint16_t(3));
  }
  while (!ptx::mbarrier_try_wait_parity(&full, 0)) {}
  auto matrix = [=](half* at) { return __cvta_generic_to_shared(at) % (1 << 18) / 16 | uint64_t(width / 2) << 32 | uint64_t(4 - swizzle) << 62; };
  float d[4] = {};
  for (int k = 0; k < width / 2; k += 16)
    asm volatile(
        "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(matrix(left + k)), "l"(matrix(right + k)) : "memory");
  for (int i = 0; i < 4; i++) sums[t / 32 * 16 + i / 2 * 8 + t % 32 / 4][t % 4 * 2 + i % 2] = d[i];
  ptx::fence_proxy_async();
  cooperative_groups::this_cluster().sync();
  if (t != 0) return;
  ptx::cp_reduce_async_bulk_tensor(ptx::space_global, ptx::space_shared, ptx::op_add, &c, start, sums);
  ptx::cp_async_bulk_commit_group(), ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
}

// The boxes reach over the ends of all three tensors.
void try_product(int swizzle) {
  half *a = random_numbers<half>(128 * 64), *b = random_numbers<half>(8 * 64);
  float *c = random_numbers<float>(64 * 64), before[64 * 64];
  memcpy(before, c, sizeof before);
  int width = 8 << swizzle, depth = width - 3;
  auto halves = CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
  product<<<2, 128>>>(map_of(a, halves, 2, depth, 100, width, 64, swizzle), map_of(b, halves, 2, depth, 8, width, 8, swizzle),
                      map_of(c, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 4, 4, 60, 8, 64, 0), swizzle);
  OK(cudaDeviceSynchronize());
  for (int at = 0; at < 64 * 64; at++) {
    for (int i = at / 64, j = at % 64; at / 64 < 60 && j < 4 && i < 100; i += 64)
      for (int k = 0; k < depth; k++) before[at] += float(a[i * 64 + k]) * float(b[j * 64 + k]);
    IS(c[at], before[at]);
  }
  release(a, b, c);
}

// Each block sends a number to the next, and adds it to a total in the first.
__global__ void ring(int* values) {
  __shared__ int received, total;
  __shared__ uint64_t full;
  auto cluster = cooperative_groups::this_cluster();
  int next = (cluster.block_rank() + 1) % cluster.num_blocks(), own = values[blockIdx.x];
  total = 0, ptx::mbarrier_init(&full, 1);
  cluster.sync();
  atomicAdd(cluster.map_shared_rank(&total, 0), own);
  ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &full, 4);
  ptx::st_async(cluster.map_shared_rank(&received, next), own, cluster.map_shared_rank(&full, next));
  while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, &full, 0)) {}
  cluster.sync();
  values[8 + blockIdx.x] = received + 100 * total;
}

__global__ void sum_up(int* values, bool waits) {
  if (waits) cudaGridDependencySynchronize();
  int count = values[16] + 5, *heap = new int[count], *stack = (int*)alloca(4 * count);
  for (int i = 0; i < count; i++) heap[i] = values[8 + i], stack[i] = i;
  values[17] = heap[stack[count - 1]];
  delete[] heap;
}

void try_launches(bool waits, bool node_waits) {
  int* values = random_numbers<int>(18);
  cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
  cudaLaunchConfig_t launch = {8, 1, 0, 0, &attribute, 1};
  attribute.val.clusterDim = {3, 1, 1};
  IS(cudaLaunchKernelEx(&launch, ring, values), cudaErrorInvalidClusterSize);
  cudaGetLastError();
  attribute.val.clusterDim = {4, 1, 1};
  OK(cudaLaunchKernelEx(&launch, ring, values));
  launch.gridDim = 1, attribute = {cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = 1;
  OK(cudaLaunchKernelEx(&launch, sum_up, values, waits));
  // The same with a graph's edge, beside a plain one from a node that runs later.
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaGraphNode_t first, empty, last;
  bool always = true;
  void* arguments[] = {&values, &always};
  cudaKernelNodeParams node = {(void*)sum_up, 1, 1, 0, arguments};
  cudaGraphEdgeData edge = {cudaGraphKernelNodePortProgrammatic, 0, cudaGraphDependencyTypeProgrammatic};
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddKernelNode(&first, graph, nullptr, 0, &node));
  OK(cudaGraphAddEmptyNode(&empty, graph, nullptr, 0));
  OK(cudaGraphAddKernelNode(&last, graph, &empty, 1, &node));
  OK(cudaGraphAddDependencies(graph, &first, &last, &edge, 1));
  arguments[1] = &node_waits;
  OK(cudaGraphKernelNodeSetParams(last, &node));
  OK(cudaGraphInstantiate(&ready, graph));
  OK(cudaGraphLaunch(ready, 0));
  OK(cudaDeviceSynchronize());
  for (int i = 0; i < 8; i++) IS(values[8 + i], values[i / 4 * 4 + (i + 3) % 4] + (i % 4 ? 0 : 100 * (values[i] + values[i + 1] + values[i + 2] + values[i + 3])));
  IS(values[17], values[12 + values[16]]);
  release(values);
}

__global__ void sample(cudaTextureObject_t image, cudaTextureObject_t line, cudaSurfaceObject_t copy, float* out) {
  int x = threadIdx.x, y = threadIdx.y;
  out[y * 8 + x] = tex2D<float>(image, (x + 0.75f) / 8, (y + 1.0f) / 4);
  char4 texel = tex1Dfetch<char4>(line, y * 8 + x);
  surf2Dwrite(float(texel.x - texel.w), copy, 4 * x, y);
}

void try_images() {
  float *texels = random_numbers<float>(32), *out = random_numbers<float>(32), copied[32];
  signed char* bytes = random_numbers<signed char>(120);
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resources[3] = {};
  for (int i : {0, 2}) OK(cudaMallocArray(&resources[i].res.array.array, &format, 8, 4, cudaArraySurfaceLoadStore));
  OK(cudaMemcpy2DToArray(resources[0].res.array.array, 0, 0, texels, 32, 32, 4, cudaMemcpyDefault));
  resources[1].resType = cudaResourceTypeLinear;
  resources[1].res.linear = {bytes, cudaCreateChannelDesc<char4>(), 120};
  cudaTextureDesc blended = {{cudaAddressModeWrap, cudaAddressModeClamp}, cudaFilterModeLinear}, plain = {};
  blended.normalizedCoords = 1;
  cudaTextureObject_t image, line;
  cudaSurfaceObject_t copy;
  OK(cudaCreateTextureObject(&image, resources, &blended, nullptr));
  OK(cudaCreateTextureObject(&line, resources + 1, &plain, nullptr));
  OK(cudaCreateSurfaceObject(&copy, resources + 2));
  sample<<<1, dim3(8, 4)>>>(image, line, copy, out);
  OK(cudaMemcpy2DFromArray(copied, 32, resources[2].res.array.array, 0, 0, 32, 4, cudaMemcpyDeviceToHost));
  OK(cudaDeviceSynchronize());
  for (int at = 0; at < 32; at++) {
    auto row = [&](int y) { return 3 * texels[y * 8 + at % 8] + texels[y * 8 + (at + 1) % 8]; };
    IS(8 * out[at], row(at / 8) + row(min(at / 8 + 1, 3)));
    IS(copied[at], at < 30 ? bytes[4 * at] - bytes[4 * at + 3] : 0);
  }
  for (auto it : {image, line}) OK(cudaDestroyTextureObject(it));
  OK(cudaDestroySurfaceObject(copy));
  for (int i : {0, 2}) OK(cudaFreeArray(resources[i].res.array.array));
  release(texels, out, bytes);
}

int main(int count, char**) {
  int multiprocessors;
  OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  IS(multiprocessors >= 16, true);  // A grid of one block for each holds any cluster.
  try_launches(count != 2, count != 3);
  try_fragments<16, 16, 16, half, half>(), try_fragments<32, 8, 16, half, float>(), try_fragments<8, 32, 16, nv_bfloat16, float>();
  try_fragments<16, 16, 8, float, float, wmma::precision::tf32>(), try_fragments<8, 8, 4, double, double>();
  try_fragments<16, 16, 16, signed char, int>(), try_fragments<32, 8, 16, signed char, int>();
  for (int swizzle : {1, 2, 3}) try_product(swizzle);
  try_images();
  return verdict();
}

// The runtime as its documentation defines it. This program has no bug, and can run on a GPU too.
#include <cooperative_groups.h>

#include <cstring>
#include <thread>
#include <vector>

#include "check.h"

// A failure is also the thread's last error, until that is taken.
#define FAILS(call, error) do { IS(call, error); IS(cudaGetLastError(), error); OK(cudaGetLastError()); } while (0)

constexpr int N = 64, BYTES = N * sizeof(int);
struct Rows { int count; int** rows; };

__constant__ int weights[2] = {1, 2};
__device__ int counter = 5;
__managed__ int total = 100;

__global__ void add(int* x, int n) { x[threadIdx.x] += n; }
__global__ void weigh(int* x) { x[threadIdx.x] = weights[threadIdx.x % 2] + counter; atomicAdd(&total, 1); }
__global__ void gather(Rows it, int* out) { out[threadIdx.x] = it.rows[threadIdx.x % it.count][threadIdx.x]; }
__global__ void tally(int* x) { atomicAdd_system(x, 1); }
__global__ void rotate(int* x) {
  int next = x[(blockIdx.x + 1) % gridDim.x];
  cooperative_groups::this_grid().sync();
  x[blockIdx.x] = next;
}
__global__ void greet(int n) { printf("kernel %d\n", n); }
__global__ void __launch_bounds__(64) reverse(int* x) {
  extern __shared__ int tile[];
  tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = tile[N - 1 - threadIdx.x];
}

int* zeros() {
  int* x;
  OK(cudaMalloc(&x, BYTES));
  OK(cudaMemset(x, 0, BYTES));
  OK(cudaStreamSynchronize(0));
  return x;
}

int at(const int* x, int index) {
  int value = -1;
  OK(cudaMemcpy(&value, x + index, sizeof value, cudaMemcpyDefault));
  return value;
}

void device() {
  int count, value, blocks;
  cudaDeviceProp gpu;
  cudaFuncAttributes kernel;
  OK(cudaGetDeviceProperties(&gpu, 0));
  const struct { cudaDeviceAttr attribute; long long value; } same[] = {
      {cudaDevAttrWarpSize, 32}, {cudaDevAttrMaxGridDimY, gpu.maxGridSize[1]},
      {cudaDevAttrMultiProcessorCount, gpu.multiProcessorCount}, {cudaDevAttrComputeCapabilityMajor, gpu.major},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, (long long)gpu.sharedMemPerBlockOptin},
      {cudaDevAttrManagedMemory, gpu.managedMemory}, {cudaDevAttrMemoryPoolsSupported, gpu.memoryPoolsSupported},
      {cudaDevAttrMaxBlocksPerMultiprocessor, gpu.maxBlocksPerMultiProcessor}};
  for (auto it : same) {
    OK(cudaDeviceGetAttribute(&value, it.attribute, 0));
    IS(value, it.value);
    IS(value > 0, true);
  }
  OK(cudaGetDeviceCount(&count));
  FAILS(cudaSetDevice(count), cudaErrorInvalidDevice);
  OK(cudaFuncGetAttributes(&kernel, reverse));
  IS(kernel.maxThreadsPerBlock, 64);
  IS(kernel.maxDynamicSharedSizeBytes, 48 << 10);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 1024, 0));
  IS(blocks, 2);
  OK(strcmp(cudaGetErrorName(cudaErrorInvalidValue), "cudaErrorInvalidValue"));
  OK(strcmp(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory"));
}

void memory() {
  int *x = zeros(), *pinned, *managed, *mapped, host[N] = {};
  void* none = x;
  cudaPointerAttributes about;
  OK(cudaMalloc(&none, 0));
  IS(none, 0);
  OK(cudaFree(nullptr));
  FAILS(cudaMalloc(&none, 1ull << 50), cudaErrorMemoryAllocation);
  FAILS(cudaFree(x + 1), cudaErrorInvalidValue);
  FAILS(cudaMemset(x, 0, 1 << 28), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(host, x, BYTES, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(x, host, BYTES, cudaMemcpyKind(7)), cudaErrorInvalidMemcpyDirection);

  OK(cudaHostAlloc(&pinned, BYTES, cudaHostAllocMapped));
  OK(cudaMallocManaged(&managed, BYTES));
  OK(cudaHostRegister(host + 1, BYTES - sizeof(int), 0));
  FAILS(cudaHostRegister(host + 2, 4, 0), cudaErrorHostMemoryAlreadyRegistered);
  OK(cudaHostGetDevicePointer(&mapped, host + 1, 0));
  for (int i = 0; i < N; i++) pinned[i] = i, managed[i] = 2 * i;
  for (int* it : {pinned, managed, mapped}) add<<<1, N - 1>>>(it, 1);
  OK(cudaDeviceSynchronize());
  IS(pinned[5] + managed[5] + host[0] + host[1], 6 + 11 + 0 + 1);
  const struct { void* pointer; cudaMemoryType type; } types[] = {
      {x, cudaMemoryTypeDevice}, {pinned, cudaMemoryTypeHost}, {managed, cudaMemoryTypeManaged}, {&about, cudaMemoryTypeUnregistered}};
  for (auto it : types) {
    OK(cudaPointerGetAttributes(&about, it.pointer));
    IS(about.type, it.type);
  }

  tally<<<1, 2>>>(managed);
  __sync_fetch_and_add(managed, 1);
  IS(at(managed, 0), 4);

  // Pointers that a kernel finds in memory, to memory of each kind.
  int *all[] = {x, pinned, managed}, *out = zeros();
  Rows rows = {3};
  OK(cudaMalloc(&rows.rows, sizeof all));
  OK(cudaMemcpy(rows.rows, all, sizeof all, cudaMemcpyHostToDevice));
  managed[8] = 77;
  gather<<<1, N>>>(rows, out);
  IS(at(out, 6) + at(out, 7) + at(out, 8), 0 + 8 + 77);
  OK(cudaHostUnregister(host + 1));
  OK(cudaFreeHost(pinned));
  for (void* it : std::vector<void*>{x, managed, out, rows.rows}) OK(cudaFree(it));
}

void boxes() {
  char from[2][3][4], to[2][3][4] = {};
  for (int i = 0; i < 24; i++) (&from[0][0][0])[i] = i;
  cudaPitchedPtr box;
  OK(cudaMalloc3D(&box, {4, 3, 2}));
  OK(cudaMemset3D(box, 9, {4, 3, 2}));
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = {from, 4, 4, 3}, copy.srcPos = {1, 1, 1}, copy.dstPtr = box, copy.extent = {2, 2, 1}, copy.kind = cudaMemcpyHostToDevice;
  OK(cudaMemcpy3D(&copy));
  OK(cudaMemset2D((char*)box.ptr + 3, box.pitch, 7, 1, 2));
  OK(cudaMemcpy2D(to, 4, box.ptr, box.pitch, 4, 6, cudaMemcpyDeviceToHost));
  IS(to[0][1][1], 22);
  IS(to[0][1][2] + to[0][1][3] + to[0][2][3] + to[1][2][0], 9 + 7 + 9 + 9);
  FAILS(cudaMemcpy2D(to, 3, box.ptr, box.pitch, 4, 6, cudaMemcpyDeviceToHost), cudaErrorInvalidPitchValue);
  OK(cudaFree(box.ptr));
}

void symbols() {
  int *x = zeros(), *address, value = 30;
  OK(cudaMemcpyToSymbol(weights, &value, sizeof value, sizeof value));
  FAILS(cudaMemcpyToSymbol(weights, &value, sizeof value, 8), cudaErrorInvalidValue);
  FAILS(cudaMemcpyToSymbol(value, &value, sizeof value), cudaErrorInvalidSymbol);
  OK(cudaGetSymbolAddress((void**)&address, counter));
  add<<<1, 1>>>(address, 1);
  weigh<<<1, N>>>(x);
  IS(at(x, 0) * 100 + at(x, 1), 736);
  OK(cudaMemcpyFromSymbol(&value, counter, sizeof value));
  IS(value * 1000 + total, 6164);
  OK(cudaFree(x));
}

void launches() {
  int *x = zeros(), n = 3;
  add<<<1, 2048>>>(x, 1);
  IS(cudaPeekAtLastError(), cudaErrorInvalidValue);
  IS(cudaGetLastError(), cudaErrorInvalidValue);
  void* arguments[] = {&x, &n};
  OK(cudaLaunchKernel(add, 1, 1, arguments));
  FAILS(cudaLaunchKernel(add, 0, 1, arguments), cudaErrorInvalidValue);
  FAILS(cudaLaunchKernel(reverse, 1, 2 * N, arguments, 2 * BYTES), cudaErrorInvalidValue);
  FAILS(cudaLaunchKernel(reverse, 1, N, arguments, 64 << 10), cudaErrorInvalidValue);
  OK(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10));
  cudaLaunchConfig_t configuration = {1, N, 64 << 10};
  OK(cudaLaunchKernelEx(&configuration, reverse, x));
  OK(cudaLaunchCooperativeKernel(rotate, N, 1, arguments));
  FAILS(cudaLaunchCooperativeKernel(rotate, 1 << 20, 1, arguments), cudaErrorCooperativeLaunchTooLarge);
  IS(at(x, N - 2), 3);
  greet<<<1, 1>>>(7);
  puts("host");
  OK(cudaFree(x));
}

void streams() {
  cudaStream_t one, other, blocking;
  cudaEvent_t event, untimed;
  int *x, *pinned, *y = zeros();
  float time;
  for (auto it : {&one, &other}) OK(cudaStreamCreateWithFlags(it, cudaStreamNonBlocking));
  OK(cudaStreamCreate(&blocking));
  OK(cudaEventCreate(&event));
  OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
  OK(cudaMallocHost(&pinned, BYTES));
  FAILS(cudaEventElapsedTime(&time, event, event), cudaErrorInvalidResourceHandle);

  OK(cudaMallocAsync(&x, BYTES, one));
  OK(cudaMemsetAsync(x, 0, BYTES, one));
  OK(cudaEventRecord(untimed, one));
  OK(cudaStreamWaitEvent(other, untimed));
  add<<<1, N, 0, other>>>(x, 2);
  OK(cudaMemcpyAsync(pinned, x, BYTES, cudaMemcpyDeviceToHost, other));
  OK(cudaLaunchHostFunc(other, [](void* it) { *(int*)it *= 10; }, pinned));
  OK(cudaFreeAsync(x, other));
  OK(cudaEventRecord(event, other));
  while (cudaEventQuery(event) == cudaErrorNotReady) {}
  IS(pinned[0] + pinned[1], 22);

  // The default stream orders itself against a blocking one, and halves of a buffer are apart.
  add<<<1, N, 0, blocking>>>(y, 1);
  add<<<1, N>>>(y, 1);
  add<<<1, N, 0, cudaStreamPerThread>>>(y, 1);
  OK(cudaStreamSynchronize(cudaStreamPerThread));
  add<<<1, N / 2, 0, one>>>(y, 1);
  add<<<1, N / 2, 0, other>>>(y + N / 2, 2);
  OK(cudaMemcpyAsync(pinned, y, BYTES / 2, cudaMemcpyDeviceToHost, one));
  for (int i = N / 2; i < N; i++) pinned[i] = i;
  for (auto it : {one, other, blocking}) OK(cudaStreamDestroy(it));
  OK(cudaDeviceSynchronize());
  IS(pinned[0] * 10 + at(y, N - 1), 45);
  OK(cudaFreeHost(pinned));
  OK(cudaFree(y));
}

void graphs() {
  cudaStream_t one, other;
  cudaEvent_t fork, join;
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaGraphNode_t clear, kernel;
  int *x = zeros(), n = 4;
  size_t nodes;
  for (auto it : {&one, &other}) OK(cudaStreamCreate(it));
  for (auto it : {&fork, &join}) OK(cudaEventCreate(it));
  OK(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
  add<<<1, N, 0, one>>>(x, 1);
  OK(cudaEventRecord(fork, one));
  OK(cudaStreamWaitEvent(other, fork));
  add<<<1, 1, 0, one>>>(x, 10);
  add<<<1, 1, 0, other>>>(x + 1, 100);
  OK(cudaEventRecord(join, other));
  OK(cudaStreamWaitEvent(one, join));
  OK(cudaStreamEndCapture(one, &graph));
  OK(cudaGraphGetNodes(graph, nullptr, &nodes));
  IS(nodes * 10 + at(x, 0), 30);
  OK(cudaGraphInstantiate(&ready, graph));
  OK(cudaGraphDestroy(graph));
  for (auto it : {one, other}) OK(cudaGraphLaunch(ready, it));
  IS(at(x, 0) + at(x, 1), 22 + 202);

  OK(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
  FAILS(cudaStreamSynchronize(one), cudaErrorStreamCaptureUnsupported);
  FAILS(cudaStreamEndCapture(one, &graph), cudaErrorStreamCaptureInvalidated);

  void* arguments[] = {&x, &n};
  cudaMemsetParams fill = {x, 0, 1000, 4, N, 1};
  cudaKernelNodeParams launch = {(void*)add, 1, N, 0, arguments};
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch));
  OK(cudaGraphAddMemsetNode(&clear, graph, nullptr, 0, &fill));
  OK(cudaGraphAddDependencies(graph, &clear, &kernel, nullptr, 1));
  OK(cudaGraphInstantiate(&ready, graph));
  n = 5;
  OK(cudaGraphExecKernelNodeSetParams(ready, kernel, &launch));
  OK(cudaGraphLaunch(ready, 0));
  IS(at(x, N - 1), 1005);

  int *scratch, *kept;
  OK(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
  for (int** it : {&scratch, &kept}) OK(cudaMallocAsync(it, N * sizeof(int), one));
  OK(cudaMemcpyAsync(scratch, x, N * sizeof(int), cudaMemcpyDeviceToDevice, one));
  add<<<1, N, 0, one>>>(scratch, 2);
  for (int* it : {x, kept}) OK(cudaMemcpyAsync(it, scratch, N * sizeof(int), cudaMemcpyDeviceToDevice, one));
  OK(cudaFreeAsync(scratch, one));
  OK(cudaStreamEndCapture(one, &graph));
  OK(cudaGraphInstantiate(&ready, graph, cudaGraphInstantiateFlagAutoFreeOnLaunch));
  for (auto it : {one, other}) OK(cudaGraphLaunch(ready, it));
  OK(cudaStreamSynchronize(other));
  IS(at(kept, N - 1), 1009);
  OK(cudaFree(kept));
  OK(cudaFree(x));
}

void threads() {
  int results[4] = {};
  std::vector<std::thread> all;
  for (int n = 0; n < 4; n++)
    all.emplace_back([n, &results] {
      int* x = zeros();
      for (int turn = 0; turn < 20; turn++) add<<<1, N, 0, cudaStreamPerThread>>>(x, n);
      results[n] = at(x, 3);
      OK(cudaFree(x));
    });
  for (auto& it : all) it.join();
  IS(results[1] + results[3], 80);
}

// What a kernel leaves unwritten may be copied, as long as the host does not use it.
void partial() {
  int *x, host[N];
  OK(cudaMalloc(&x, BYTES));
  weigh<<<1, 2>>>(x);
  OK(cudaMemcpy(host, x, BYTES, cudaMemcpyDeviceToHost));
  host[5] = 1;
  IS(host[0] + host[5], 8);
  OK(cudaDeviceReset());
  OK(cudaMemcpyFromSymbol(host, counter, sizeof(int)));
  IS(host[0], 5);
}

int main() {
  for (auto part : {device, memory, boxes, symbols, launches, streams, graphs, threads, partial}) part();
  return verdict();
}

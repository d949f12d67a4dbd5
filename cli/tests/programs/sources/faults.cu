// The argument names a function with one bug. Its comment gives the severity and the kind, and the
// finding must have each line that is marked with its name.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

constexpr int N = 64, BYTES = N * sizeof(int);
int *x, *y, *pinned, *managed, host[N], sink;
cudaStream_t one, other;

__global__ void fill(int* to) { to[threadIdx.x] = threadIdx.x; }  // two_streams managed_too_soon forked_graph freed_under_a_kernel freed_then_launched pageable past_the_end
__global__ void copy(int* to, const int* from) { to[threadIdx.x] = from[threadIdx.x]; }  // two_streams staged_upload
__global__ void shift(int* it) { it[threadIdx.x] = it[threadIdx.x ^ 1] + 1; }  // many_launches
__global__ void await(volatile int* flag) { while (!*flag) {} }
__global__ void announce(int* it) { it[1] = 7, *(volatile int*)it = 1; }  // unfenced_flag
__global__ void publish(int* it) { it[1] = 7, __threadfence_system(), *(volatile int*)it = 1; }  // unread_flag
__global__ void go_on(int* it) {
  it[1] = it[2], __threadfence_system(), *(volatile int*)it = 1;
  it[3] = 8;  // written_after_the_flag
  it[4] = it[5];  // read_after_the_flag
}
// Each thread has a flag of its own, or each block counts.
__global__ void each(int* it) {
  it += 2 * (blockIdx.x * blockDim.x + threadIdx.x);
  it[1] = 1, __threadfence_system(), *(volatile int*)it = 1;  // flag_of_another
}
__global__ void count(int* it, bool meets) {
  it[1 + blockIdx.x * blockDim.x + threadIdx.x] = 1;  // flag_without_a_barrier
  if (meets) __syncthreads();
  if (threadIdx.x == 0) __threadfence_system(), atomicAdd_system(it, 1);
}
__global__ void linger(int* it) {
  for (int turn = 0; turn < 50000; turn++) ((volatile int*)it)[threadIdx.x] = turn;
  __syncthreads(), it[0] = threadIdx.x;
}
__global__ void column(int* it) { it[threadIdx.x * 8] = 1; }

// error global-race
void two_streams() {
  fill<<<1, N, 0, one>>>(x);      // two_streams
  copy<<<1, N, 0, other>>>(y, x);  // two_streams
}

// error global-race
void forked_graph() {
  cudaEvent_t event;
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaEventCreate(&event);
  cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
  cudaEventRecord(event, one), cudaStreamWaitEvent(other, event);
  fill<<<1, N, 0, one>>>(x);    // forked_graph
  fill<<<1, 1, 0, other>>>(x);  // forked_graph
  cudaEventRecord(event, other), cudaStreamWaitEvent(one, event);
  cudaStreamEndCapture(one, &graph), cudaGraphInstantiate(&ready, graph), cudaGraphLaunch(ready, one);
}

// error stream-race
void staged_upload() {
  cudaMemcpy(x, host, BYTES, cudaMemcpyHostToDevice);  // staged_upload
  copy<<<1, N, 0, one>>>(y, x);
}

// error stream-race
void refilled_too_soon() {
  cudaMemcpyAsync(x, pinned, BYTES, cudaMemcpyHostToDevice, one);  // refilled_too_soon
  memcpy(pinned, host, BYTES - sink);                              // refilled_too_soon
}

// error stream-race
void managed_too_soon() {
  memset(managed, 0, BYTES);
  fill<<<1, N / 2, 0, one>>>(managed);
  cudaStreamSynchronize(other);
  for (int i = N - 1; i >= 0; i--) sink += managed[i];  // managed_too_soon
}

// error stream-race
void freed_under_a_kernel() {
  int* it;
  cudaMallocAsync(&it, BYTES, one);
  cudaStreamSynchronize(one);
  fill<<<1, N, 0, other>>>(it);
  cudaFreeAsync(it, one);  // freed_under_a_kernel
}

// error stream-race
void unfenced_flag() {
  *pinned = 0, announce<<<1, 1>>>(pinned);
  while (!*(volatile int*)pinned) {}
  sink = pinned[1];  // unfenced_flag
}

// error stream-race
void unread_flag() {
  *pinned = 0, publish<<<1, 1>>>(pinned);
  sink = pinned[1];  // unread_flag
}

// error stream-race
void copied_with_its_flag() {
  *pinned = 0, publish<<<1, 1>>>(pinned);
  memcpy(host, pinned, 8 + sink);  // copied_with_its_flag
}

void poll(int* flag, int value) { while (*(volatile int*)flag != value) {} }

// error stream-race
void written_after_the_flag() {
  memset(pinned, 0, BYTES), go_on<<<1, 1>>>(pinned), poll(pinned, 1);
  for (int n = 1; n < 4; n++) sink += pinned[n];  // written_after_the_flag
}

// error stream-race
void read_after_the_flag() {
  memset(pinned, 0, BYTES), go_on<<<1, 1>>>(pinned), poll(pinned, 1);
  pinned[2] = pinned[5];
  pinned[5] = 1;  // read_after_the_flag
}

// error stream-race
void flag_of_another() {
  memset(managed, 0, BYTES), each<<<2, 4>>>(managed), poll(managed, 1);
  for (int n = 0; n < 2; n++) sink += managed[2 * n + 1];  // flag_of_another
}

// error stream-race
void flag_without_a_barrier() {
  *pinned = 0, count<<<2, 4>>>(pinned, false), poll(pinned, 2);
  for (int n = 1; n < 9; n++) sink += pinned[n];  // flag_without_a_barrier
}

cudaGraphExec_t allocating(int** it, bool frees) {
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
  cudaMallocAsync(it, BYTES, one);  // graph_leaks
  if (frees) cudaFreeAsync(*it, one);  // freed_by_a_graph
  cudaStreamEndCapture(one, &graph), cudaGraphInstantiate(&ready, graph), cudaGraphLaunch(ready, one);
  return ready;
}

// error use-after-free
void freed_by_a_graph() {
  int* it;
  allocating(&it, true);
  if (cudaMemsetAsync(it, 0, BYTES, one)) sink++;  // freed_by_a_graph
}

// error api-error
void allocated_again() {
  int* it;
  cudaGraphLaunch(allocating(&it, false), one);  // allocated_again
  cudaFreeAsync(it, one);
}

// error stream-race
void allocated_under_a_free() {
  int* it;
  cudaGraphExec_t ready = allocating(&it, false);
  cudaStreamSynchronize(one);
  cudaFreeAsync(it, other);  // allocated_under_a_free
  cudaGraphLaunch(ready, one), cudaDeviceSynchronize(), cudaFree(it);
}

// warning leak
void graph_leaks() {
  int* it;
  allocating(&it, false);
}

// error stream-race
void rows_overlap() {
  cudaMemcpy2D(x + 4, 32, x, 32, 16, 4, cudaMemcpyDeviceToDevice);
  cudaMemcpy(x, x, BYTES, cudaMemcpyDeviceToDevice);
  cudaMemcpy2D(x + 5, 32, x, 32, 16, 4, cudaMemcpyDeviceToDevice);  // rows_overlap
}

// error use-after-free
void freed_then_launched() {
  cudaFree(x);        // freed_then_launched
  fill<<<1, N>>>(x);  // freed_then_launched
}

// error use-after-free
void freed_twice() {
  cudaFree(x);  // freed_twice
  cudaFree(x);  // freed_twice
  x = nullptr;
}

// error use-after-free
void freed_then_read() {
  cudaFreeHost(pinned);  // freed_then_read
  sink = pinned[3];      // freed_then_read
  pinned = nullptr;
}

// error api-error
void ignored_result() {
  if (cudaMemset(x, 0, 2 * BYTES) == cudaSuccess) puts("this failure is looked at");
  cudaMemset(x, 0, 3 * BYTES), cudaGetLastError();
  int* huge;
  cudaMalloc(&huge, 1ull << 50);  // ignored_result
}

// error api-error
void empty_grid() {
  fill<<<sink, N>>>(x);  // empty_grid
}

// error uninit-read
void half_written() {
  int moved[N];
  fill<<<1, N / 2>>>(y);
  cudaMemcpy(host, y, BYTES, cudaMemcpyDeviceToHost);  // half_written
  memcpy(moved, host, BYTES - sink);
  for (int i = 0; i < N; i++) sink += moved[i];  // half_written
}

// error uninit-read
void managed_half_written() {
  int* it;
  cudaMallocManaged(&it, BYTES);  // managed_half_written
  fill<<<1, N - 1>>>(it), cudaDeviceSynchronize();
  for (int i = 0; i < N; i++) sink += it[i];  // managed_half_written
  cudaFree(it);
}

// error uninit-read
void pinned_half_written() {
  for (int i = 1; i < N; i++) pinned[i] = i;
  copy<<<1, N>>>(y, pinned);  // pinned_half_written
}

// error global-race
void hasty_node() {
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticStreamSerialization};
  cudaLaunchConfig_t launch = {1, N, 0, one, &attribute, 1};
  attribute.val.programmaticStreamSerializationAllowed = 1;
  cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
  fill<<<1, N, 0, one>>>(x);                // hasty_node
  cudaLaunchKernelEx(&launch, copy, y, x);  // hasty_node
  cudaStreamEndCapture(one, &graph), cudaGraphInstantiate(&ready, graph), cudaGraphLaunch(ready, one);
}

// error out-of-bounds
void pageable() {
  fill<<<1, N>>>(host);  // pageable
}

// error out-of-bounds
void past_the_end() {
  fill<<<1, N + 1>>>(x);  // past_the_end
  printf("%d ", cudaDeviceSynchronize());
  for (int turn = 0; turn < 2; turn++) printf("%d ", cudaGetLastError());
  printf("%d", cudaMemset(x, 0, 4));
}

// error out-of-bounds
void followed_on_the_host() {
  sink = x[0];  // followed_on_the_host
}

// error global-race
void many_launches() {
  for (int turn = 0; turn < 50; turn++) shift<<<1, N - 2 * (turn % 2)>>>(x);  // many_launches
}

// warning leak
void leaky() {
  for (int turn = 0; turn < 3; turn++) cudaMalloc(&y + sink, BYTES);  // leaky
}

// The rest are for other tests.
void crashes() { two_streams(), empty_grid(), abort(); }
void hangs() { two_streams(), empty_grid(), puts("ready"), fflush(stdout), pause(); }
void fails() { exit(7); }
void echoes() { for (int c; (c = getchar()) != EOF;) putchar(c); }
void unsupported() { cudaIpcMemHandle_t handle; cudaIpcGetMemHandle(&handle, x), puts("survived"); }
void answers() { *pinned = 0, await<<<1, 1>>>(pinned), *(volatile int*)pinned = 1; }
void polls() {
  for (int* it : {pinned, pinned + 2}) *it = 0, publish<<<1, 1, 0, one>>>(it);
  for (int* it : {pinned, pinned + 2}) {
    while (!*(volatile int*)it) {}
    printf("%d", it[1]);
  }
  // A flag also tells of the work before its launch, on any stream.
  cudaEvent_t event;
  cudaDeviceSynchronize(), cudaEventCreate(&event), memset(pinned, 0, BYTES);
  fill<<<1, 4, 0, other>>>(pinned + 32), cudaEventRecord(event, other), cudaStreamWaitEvent(one, event);
  each<<<2, 4, 0, one>>>(pinned);
  for (int n = 0; n < 8; n++) poll(pinned + 2 * n, 1), sink += pinned[2 * n + 1]++;
  printf(" %d %d", sink, pinned[35]);
  // One thread of a block releases for all.
  *managed = 0, count<<<4, 8, 0, other>>>(managed, true), poll(managed, 4);
  for (int n = 1; n <= 32; n++) sink += managed[n];
  printf(" %d", sink);
}
void slow() { column<<<1, 8>>>(x); }

// With no pinned or managed memory, the host goes on while a launch runs.
void outruns(bool aborts) {
  cudaMalloc(&x, BYTES), printf("before"), linger<<<1, N>>>(x);
  if (aborts) abort();
  cudaDeviceSynchronize(), printf(" after");
}

int main(int, char** arguments) {
  if (!strcmp(arguments[1], "outruns")) outruns(!arguments[2]);
  int* first;
  cudaMalloc(&x, BYTES), cudaMalloc(&first, BYTES), cudaMallocHost(&pinned, BYTES), cudaMallocManaged(&managed, BYTES);
  for (auto it : {&one, &other}) cudaStreamCreateWithFlags(it, cudaStreamNonBlocking);
  y = first, cudaMemset(x, 0, BYTES), cudaDeviceSynchronize();
#define CASE(name) if (!strcmp(arguments[1], #name)) name();
  CASE(two_streams) CASE(forked_graph) CASE(staged_upload) CASE(refilled_too_soon) CASE(managed_too_soon)
  CASE(freed_under_a_kernel) CASE(freed_then_launched) CASE(freed_twice) CASE(freed_then_read)
  CASE(ignored_result) CASE(empty_grid) CASE(half_written) CASE(pageable) CASE(past_the_end)
  CASE(followed_on_the_host) CASE(many_launches) CASE(leaky) CASE(managed_half_written) CASE(pinned_half_written) CASE(hasty_node)
  CASE(crashes) CASE(hangs) CASE(fails) CASE(echoes) CASE(unsupported) CASE(slow) CASE(answers)
  CASE(rows_overlap) CASE(unfenced_flag) CASE(unread_flag) CASE(polls) CASE(freed_by_a_graph)
  CASE(allocated_again) CASE(graph_leaks) CASE(allocated_under_a_free) CASE(written_after_the_flag)
  CASE(read_after_the_flag) CASE(flag_of_another) CASE(flag_without_a_barrier) CASE(copied_with_its_flag)
  cudaFree(x), cudaFree(first), cudaFreeHost(pinned), cudaFree(managed);
}

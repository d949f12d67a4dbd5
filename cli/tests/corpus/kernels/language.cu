// What C++ adds: structs, pointers, calls and the runtime.
#include <cassert>
#include <cstdio>

struct Matrix {
  int* data;
  int rows, cols;
  __device__ int& at(int row, int col) const { return data[row * cols + col]; }
};

// launch: add_matrices 1,2 16,4
// args: { i32[84]=0..100 i32=7 i32=12 } { i32[84]=0..100 i32=7 i32=12 }
__global__ void add_matrices(Matrix sum, const Matrix other) {
  int row = blockIdx.y * blockDim.y + threadIdx.y, col = threadIdx.x;
  if (row < sum.rows && col < sum.cols) sum.at(row, col) += other.at(row, col);
}

// launch: batched_axpy 3 32
// args: &{ f32[32]=0..1 f32[32]=0..1 f32[32]=0..1 } &{ f32[32]=0..1 f32[32]=0..1 f32[32] } f32=2.5
__global__ void batched_axpy(const float* const* x, float* const* y, float a) {
  y[blockIdx.x][threadIdx.x] += a * x[blockIdx.x][threadIdx.x];
}

struct Tensors {
  int* data[3];
  int sizes[3];
};

// launch: multi_tensor_scale 3 32
// args: { i32[40]=0..9 i32[7]=0..9 i32[64]=0..9 i32=40 i32=7 i32=64 } i8=-3
__global__ void multi_tensor_scale(Tensors list, signed char factor) {
  for (int i = threadIdx.x; i < list.sizes[blockIdx.x]; i += blockDim.x)
    list.data[blockIdx.x][i] *= factor;
}

// launch: median_filter 2 64
// args: u8[136]=0..256 u8[128] i32=9
__global__ void median_filter(const unsigned char* in, unsigned char* out, int width) {
  unsigned char sorted[15];
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  for (int i = 0; i < width; i++) {
    int j = i;
    for (; j > 0 && sorted[j - 1] > in[at + i]; j--) sorted[j] = sorted[j - 1];
    sorted[j] = in[at + i];
  }
  out[at] = sorted[width / 2];
}

struct Range {
  int low, high;
  short count;
  bool is_sorted;
};

__device__ __noinline__ Range range_of(const int* values, int n) {
  Range range = {values[0], values[0], short(n), true};
  for (int i = 1; i < n; i++) {
    range.low = min(range.low, values[i]), range.high = max(range.high, values[i]);
    range.is_sorted &= values[i - 1] <= values[i];
  }
  return range;
}

__device__ __noinline__ void widen(int* total, Range range) {
  *total += range.high - range.low + range.count * range.is_sorted;
}

// One function gets pointers to global, shared and local memory.
// launch: generic_pointers 1 32
// args: i32[40]=-500..500 i32[32]
__global__ void generic_pointers(const int* in, int* out) {
  __shared__ int doubled[32];
  int own[3] = {in[threadIdx.x], 7, -in[threadIdx.x]}, total = 0;
  doubled[threadIdx.x] = 2 * in[threadIdx.x];
  __syncwarp();
  widen(&total, range_of(in + threadIdx.x, 3));
  widen(&total, range_of(doubled, threadIdx.x + 1));
  out[threadIdx.x] = total;
  widen(out + threadIdx.x, range_of(own, 3));
}

__device__ int choose(int n, int k) {
  return k == 0 || k == n ? 1 : choose(n - 1, k - 1) + choose(n - 1, k);
}

__device__ void quicksort(int* a, int n) {
  if (n < 2) return;
  int less = 0;
  for (int i = 0; i < n; i++)
    if (a[i] <= a[n - 1]) {
      int moved = a[i];
      a[i] = a[less], a[less++] = moved;
    }
  quicksort(a, less - 1);
  quicksort(a + less, n - less);
}

// launch: recursion 1 32
// args: i32[192]=0..1000 i32[32]
__global__ void recursion(int* rows, int* binomials) {
  quicksort(rows + threadIdx.x * 6, 6);
  binomials[threadIdx.x] = choose(7, threadIdx.x % 8);
}

__device__ int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }
__device__ int difference(int a, int b) { return abs(a - b); }
__device__ int quotient(int a, int b) { return a / b; }
__device__ int (*operations[])(int, int) = {gcd, difference, quotient};

// launch: function_pointers 1 64
// args: i32[65]=1..1000 i32[64]
__global__ void function_pointers(const int* in, int* out) {
  out[threadIdx.x] = operations[threadIdx.x % 3](in[threadIdx.x], in[threadIdx.x + 1]);
}

struct Shape {
  __device__ virtual float area() const = 0;
};
struct Circle : Shape {
  float radius;
  __device__ Circle(float radius) : radius(radius) {}
  __device__ float area() const override { return 3.14159265f * radius * radius; }
};
struct Box : Shape {
  float width, height;
  __device__ Box(float width, float height) : width(width), height(height) {}
  __device__ float area() const override { return width * height; }
};

__device__ __noinline__ float area_of(const Shape& shape) { return shape.area(); }

// launch: virtual_calls 1 32
// args: f32[32]=0..2 f32[32]
__global__ void virtual_calls(const float* sizes, float* areas) {
  Circle circle(sizes[threadIdx.x]);
  Box box(sizes[threadIdx.x], 3);
  const Shape* shapes[] = {&circle, &box};
  areas[threadIdx.x] = area_of(*shapes[sizes[threadIdx.x] > 1]);
}

__constant__ int primes[] = {2, 3, 5, 7, 11, 13, 17, 19};

// launch: interpreter 1 64
// args: u8[512]=0..10 u32[64]
__global__ void interpreter(const unsigned char* programs, unsigned* out) {
  unsigned x = threadIdx.x;
  for (int step = 0; step < 8; step++) {
    switch (programs[threadIdx.x * 8 + step]) {
      case 0: x += 17; break;
      case 1: x *= primes[x % 8]; break;
      case 2: x ^= x << 7; break;
      case 3: x = ~x;  // falls through
      case 4: x /= 3; break;
      case 5: x = __brev(x); break;
      case 6: x = int(x) >> 2; break;
      case 7: x %= 1000; continue;
      case 8: x += "warpsafe"[x & 7]; break;
      default: x = -x;
    }
    x++;
  }
  out[threadIdx.x] = x;
}

// launch: print_and_assert 2 32
// args: i32[64]=1..100 i32[64]
// prints: block 1 of 2: ok, 0.50, ff, 5000000000
__global__ void print_and_assert(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  assert(in[i] > 0 && "a divisor is positive");
  out[i] = 1000 / in[i];
  if (i == 40) printf("block %d of %u: %s, %.2f, %x, %lld\n", blockIdx.x, gridDim.x, "ok", 0.5f, 255, 5000000000);
}

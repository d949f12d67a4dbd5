// Linear algebra, signal processing and neural networks, in single and double precision.
#include <cfloat>

constexpr int TILE = 16;

// launch: matmul 2,2 16,16
// args: f32[800]=-1..1 f32[960]=-1..1 f32[480] i32=20 i32=24 i32=40
__global__ void matmul(const float* __restrict__ a, const float* __restrict__ b,
                       float* __restrict__ c, int m, int n, int k) {
  __shared__ float as[TILE][TILE], bs[TILE][TILE];
  int tx = threadIdx.x, ty = threadIdx.y;
  int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;
  float sum = 0;
  for (int t = 0; t < k; t += TILE) {
    as[ty][tx] = row < m && t + tx < k ? a[row * k + t + tx] : 0.f;
    bs[ty][tx] = col < n && t + ty < k ? b[(t + ty) * n + col] : 0.f;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < TILE; i++) sum += as[ty][i] * bs[i][tx];
    __syncthreads();
  }
  if (row < m && col < n) c[row * n + col] = sum;
}

// launch: transpose 2,2 32,8
// args: i32[2000]=0..100000 i32[2000] i32=50 i32=40
__global__ void transpose(const int* in, int* out, int width, int height) {
  __shared__ int tile[32][33];
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8)
    if (x < width && y + j < height) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * width + x];
  __syncthreads();
  x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8)
    if (x < height && y + j < width) out[(y + j) * height + x] = tile[threadIdx.x][threadIdx.y + j];
}

template <class Op>
__device__ float block_all_reduce(float value, float identity, Op op) {
  __shared__ float partial[32];
  int lane = threadIdx.x % warpSize, warp = threadIdx.x / warpSize;
  for (int d = 16; d > 0; d /= 2) value = op(value, __shfl_xor_sync(~0u, value, d));
  if (lane == 0) partial[warp] = value;
  __syncthreads();
  value = lane < blockDim.x / warpSize ? partial[lane] : identity;
  for (int d = 16; d > 0; d /= 2) value = op(value, __shfl_xor_sync(~0u, value, d));
  __syncthreads();
  return value;
}

struct Add {
  __device__ float operator()(float a, float b) const { return a + b; }
};

// launch: softmax 3 64
// args: f32[450]=-4..4 f32[450] i32=150
__global__ void softmax(const float* in, float* out, int cols) {
  in += blockIdx.x * cols, out += blockIdx.x * cols;
  float top = -FLT_MAX, sum = 0;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) top = fmaxf(top, in[i]);
  top = block_all_reduce(top, -FLT_MAX, [](float a, float b) { return fmaxf(a, b); });
  for (int i = threadIdx.x; i < cols; i += blockDim.x) sum += out[i] = expf(in[i] - top);
  sum = block_all_reduce(sum, 0, Add());
  for (int i = threadIdx.x; i < cols; i += blockDim.x) out[i] /= sum;
}

// launch: layer_norm 2 64
// args: f32[512]=-2..3 f32[256]=0..2 f32[256]=-1..1 f32[512] f32=0.00001
__global__ void layer_norm(const float4* in, const float4* gain, const float4* bias, float4* out,
                           float epsilon) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, n = 4 * blockDim.x;
  float4 v = in[i], g = __ldg(gain + threadIdx.x), b = __ldg(bias + threadIdx.x);
  float mean = block_all_reduce(v.x + v.y + v.z + v.w, 0, Add()) / n;
  v = make_float4(v.x - mean, v.y - mean, v.z - mean, v.w - mean);
  float squares = block_all_reduce(v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w, 0, Add());
  float s = rsqrtf(squares / n + epsilon);
  out[i] = {v.x * s * g.x + b.x, v.y * s * g.y + b.y, v.z * s * g.z + b.z, v.w * s * g.w + b.w};
}

// launch: heat_step 2,2 16,16
// args: f32[500]=0..100 f32[500] i32=25 i32=20 f32=0.2
__global__ void heat_step(const float* in, float* out, int width, int height, float rate) {
  __shared__ float tile[TILE + 2][TILE + 2];
  for (int i = threadIdx.y * TILE + threadIdx.x; i < (TILE + 2) * (TILE + 2); i += TILE * TILE) {
    int x = blockIdx.x * TILE + i % (TILE + 2) - 1, y = blockIdx.y * TILE + i / (TILE + 2) - 1;
    tile[i / (TILE + 2)][i % (TILE + 2)] =
        in[min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1)];
  }
  __syncthreads();
  int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
  if (x >= width || y >= height) return;
  int i = threadIdx.y + 1, j = threadIdx.x + 1;
  float around = tile[i - 1][j] + tile[i + 1][j] + tile[i][j - 1] + tile[i][j + 1];
  out[y * width + x] = tile[i][j] + rate * (around - 4 * tile[i][j]);
}

__constant__ float taps[9];

// launch: convolve 3 128 544
// set: taps f32[9]=-1..1
// args: f32[300]=-1..1 f32[300] i32=300
__global__ void convolve(const float* in, float* out, int n) {
  extern __shared__ float window[];
  int start = blockIdx.x * blockDim.x;
  for (int i = threadIdx.x; i < blockDim.x + 8; i += blockDim.x) {
    int at = start + i - 4;
    window[i] = at >= 0 && at < n ? in[at] : 0;
  }
  __syncthreads();
  float sum = 0;
  for (int t = 0; t < 9; t++) sum = fmaf(taps[t], window[threadIdx.x + t], sum);
  if (start + threadIdx.x < n) out[start + threadIdx.x] = sum;
}

// A warp takes a row. Every row has up to 40 entries.
// launch: spmv 8 128
// args: i32[30]=0..41 i32[1200]=0..100 f32[1200]=-1..1 f32[100]=-1..1 f32[30] i32=30
__global__ void spmv(const int* lengths, const int* columns, const float* values, const float* x,
                     float* y, int rows) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x & 31;
  if (row >= rows) return;
  float sum = 0;
  for (int j = row * 40 + lane; j < row * 40 + lengths[row]; j += 32) sum += values[j] * x[columns[j]];
  for (int d = 16; d; d >>= 1) sum += __shfl_down_sync(0xffffffff, sum, d);
  if (lane == 0) y[row] = sum;
}

// launch: nbody 2 64 1024
// args: f32[512]=0..4 f32[384] i32=128
__global__ void nbody(const float4* bodies, float3* accelerations, int n) {
  extern __shared__ float4 others[];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 me = bodies[i];
  float3 a = {0, 0, 0};
  for (int tile = 0; tile < n; tile += blockDim.x) {
    others[threadIdx.x] = bodies[tile + threadIdx.x];
    __syncthreads();
    for (int j = 0; j < blockDim.x; j++) {
      float dx = others[j].x - me.x, dy = others[j].y - me.y, dz = others[j].z - me.z;
      float r = 1.0f / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f), s = others[j].w * r * r * r;
      a.x += dx * s, a.y += dy * s, a.z += dz * s;
    }
    __syncthreads();
  }
  accelerations[i] = a;
}

// launch: fft256 1 128
// args: f32[512]=-1..1
__global__ void fft256(float2* data) {
  __shared__ float2 s[256];
  for (int i = threadIdx.x; i < 256; i += 128) s[__brev(i) >> 24] = data[i];
  for (int half = 1; half < 256; half *= 2) {
    __syncthreads();
    int k = threadIdx.x & (half - 1), i = (threadIdx.x - k) * 2 + k;
    float sine, cosine;
    sincospif(-float(k) / half, &sine, &cosine);
    float2 u = s[i], v = s[i + half];
    float2 t = {v.x * cosine - v.y * sine, v.x * sine + v.y * cosine};
    s[i] = {u.x + t.x, u.y + t.y};
    s[i + half] = {u.x - t.x, u.y - t.y};
  }
  __syncthreads();
  for (int i = threadIdx.x; i < 256; i += 128) data[i] = s[i];
}

// Causal attention with an online softmax.
// launch: attention<8> 2 32
// args: f32[512]=-1..1 f32[512]=-1..1 f32[512]=-1..1 f32[512]
template <int D>
__global__ void attention(const float* q, const float* k, const float* v, float* out) {
  __shared__ float keys[32][D], values[32][D];
  int row = blockIdx.x * 32 + threadIdx.x;
  float sum[D] = {}, top = -INFINITY, total = 0;
  for (int tile = 0; tile <= blockIdx.x; tile++) {
    for (int i = threadIdx.x; i < 32 * D; i += 32) {
      keys[i / D][i % D] = k[tile * 32 * D + i];
      values[i / D][i % D] = v[tile * 32 * D + i];
    }
    __syncthreads();
    for (int j = 0; j < 32 && tile * 32 + j <= row; j++) {
      float score = 0;
      for (int d = 0; d < D; d++) score += q[row * D + d] * keys[j][d];
      score *= rsqrtf(D);
      float next = fmaxf(top, score), fade = __expf(top - next), weight = __expf(score - next);
      for (int d = 0; d < D; d++) sum[d] = sum[d] * fade + weight * values[j][d];
      total = total * fade + weight, top = next;
    }
    __syncthreads();
  }
  for (int d = 0; d < D; d++) out[row * D + d] = __fdividef(sum[d], total);
}
template __global__ void attention<8>(const float*, const float*, const float*, float*);

// launch: black_scholes 2 64
// args: f64[100]=5..30 f64[100]=1..50 f64[100]=0.25..10 f64[100] f64=0.02 f64=0.3 u64=100
__global__ void black_scholes(const double* price, const double* strike, const double* years,
                              double* call, double rate, double volatility, size_t n) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i >= n) return;
  double spread = volatility * sqrt(years[i]);
  double d = (log(price[i] / strike[i]) + (rate + volatility * volatility / 2) * years[i]) / spread;
  call[i] = price[i] * normcdf(d) - strike[i] * exp(-rate * years[i]) * erfc((spread - d) / sqrt(2.0)) / 2;
}

// The large angles take the library's slow reduction.
// launch: double_math 1 32
// args: f64[32]=0.1..3 f64[384]
__global__ void double_math(const double* in, double* out) {
  double x = in[threadIdx.x];
  double all[] = {sin(x * 1e12), cos(x),  atan2(x, 1.5), pow(x, 0.7),   tanh(x),      cbrt(x),
                  log1p(x),      erf(x),  lgamma(x),     fmod(9.5, x),  hypot(x, 2.), rsqrt(x)};
  for (int i = 0; i < 12; i++) out[i * 32 + threadIdx.x] = all[i];
}

// launch: float_math 1 32
// args: f32[32]=0.1..3 f32[384]
__global__ void float_math(const float* in, float* out) {
  float x = in[threadIdx.x];
  float all[] = {sinf(x * 1e6f), cosf(x), atan2f(x, 1.5f), powf(x, 0.7f), tanhf(x),  cbrtf(x),
                 log1pf(x),      erff(x), __logf(x),       fmodf(9.5f, x), roundf(x), __saturatef(x)};
  for (int i = 0; i < 12; i++) out[i * 32 + threadIdx.x] = all[i];
}

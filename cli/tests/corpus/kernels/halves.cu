// Half precision and bfloat16.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

// launch: half_bias_relu 2 64
// args: f16[256]=-2..2 f16[128]=-1..1 f16[256] f32=1.5
__global__ void half_bias_relu(const __half2* in, const __half2* bias, __half2* out, float scale) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  __half2 x = __hfma2(in[i], __float2half2_rn(scale), bias[threadIdx.x]);
  out[i] = __hmax2(x, __float2half2_rn(0));
}

// launch: half_gemv 16 32
// args: f16[1024]=-1..1 f16[64]=-1..1 f16[16] i32=64
__global__ void half_gemv(const __half* a, const __half* x, __half* y, int cols) {
  __half sum = 0;
  for (int j = threadIdx.x; j < cols; j += 32) sum = __hfma(a[blockIdx.x * cols + j], x[j], sum);
  for (int d = 16; d > 0; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
  if (threadIdx.x == 0) y[blockIdx.x] = sum < __half(0) ? hexp(sum) : hsqrt(sum);
}

// launch: bf16_rms_norm 2 32
// args: bf16[128]=-3..3 bf16[64]=0..2 bf16[128]
__global__ void bf16_rms_norm(const __nv_bfloat162* in, const __nv_bfloat162* gain,
                              __nv_bfloat162* out) {
  int i = blockIdx.x * 32 + threadIdx.x;
  float2 x = __bfloat1622float2(in[i]);
  float squares = x.x * x.x + x.y * x.y;
  for (int d = 16; d > 0; d /= 2) squares += __shfl_xor_sync(~0u, squares, d);
  float scale = rsqrtf(squares / 64 + 1e-6f);
  out[i] = __floats2bfloat162_rn(x.x * scale, x.y * scale) * gain[threadIdx.x];
}

// launch: bf16_gelu 1 128
// args: bf16[128]=-3..3 bf16[128]=-1..1
__global__ void bf16_gelu(const __nv_bfloat16* in, __nv_bfloat16* residual) {
  float x = in[threadIdx.x];
  float gelu = 0.5f * x * (1 + tanhf(0.79788456f * (x + 0.044715f * x * x * x)));
  residual[threadIdx.x] += __float2bfloat16(gelu);
}

// The sums are small integers, which are exact in any order.
// launch: half_atomics 2 64
// args: i32[128]=0..8 f16[8] bf16[8] f16[16]
__global__ void half_atomics(const int* bins, __half* halves, __nv_bfloat16* brains, __half2* pairs) {
  int bin = bins[blockIdx.x * blockDim.x + threadIdx.x];
  atomicAdd(halves + bin, __int2half_rn(bin));
  atomicAdd(brains + bin, __float2bfloat16(1));
  atomicAdd(pairs + bin, __floats2half2_rn(1, -2));
}

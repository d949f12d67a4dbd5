// The kernels of `ours.rs` as people write them in CUDA C++: `int` indices, `__restrict__` pointers
// and no bounds checks. Inputs and launch shapes are the same.

#include <cfloat>
#include <cub/block/block_reduce.cuh>

#define KERNEL(name)                                                                           \
    extern "C" __global__ void name(int n, const float* __restrict__ x,                        \
                                    const unsigned* __restrict__ index, float* __restrict__ y)

constexpr int THREADS = 256, SOFTMAX_WIDTH = 1024, NORM_WIDTH = 512, MOST_ITERATIONS = 256;
constexpr float RATE = 0.02f, VOLATILITY = 0.3f, SOFTENING = 0.01f;

// Every thread gets the result.
template <class Op>
__device__ float block_reduce(float value, Op op) {
    using Reduce = cub::BlockReduce<float, THREADS>;
    __shared__ typename Reduce::TempStorage storage;
    __shared__ float total;
    value = Reduce(storage).Reduce(value, op);
    if (threadIdx.x == 0) total = value;
    __syncthreads();
    return total;
}

KERNEL(sines) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float base = x[i], sum = 0;
    for (int k = 1; k < 65; ++k) sum += sinf(base * k);
    y[i] = sum;
}

KERNEL(black_scholes) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float stock = x[i], strike = x[n + i], years = x[2 * n + i];
    float spread = VOLATILITY * sqrtf(years);
    float d = (logf(stock / strike) + (RATE + 0.5f * VOLATILITY * VOLATILITY) * years) / spread;
    auto normal = [](float d) { return 0.5f + 0.5f * erff(d * 0.70710678f); };
    float discounted = strike * expf(-RATE * years);
    float call = stock * normal(d) - discounted * normal(d - spread);
    y[i] = call;
    y[n + i] = call - stock + discounted;
}

template <bool RSQRT>
__device__ void attract(const float4* bodies, float4* y) {
    __shared__ float4 tile[THREADS];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 own = bodies[i], sum = {0, 0, 0, 0};
    for (int block = 0; block < gridDim.x; ++block) {
        tile[threadIdx.x] = bodies[block * THREADS + threadIdx.x];
        __syncthreads();
        for (int k = 0; k < THREADS; ++k) {
            float4 other = tile[k];
            float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
            float square = SOFTENING + dx * dx + dy * dy + dz * dz;
            float inverse = RSQRT ? rsqrtf(square) : 1.0f / sqrtf(square);
            float pull = other.w * inverse * inverse * inverse;
            sum.x += dx * pull, sum.y += dy * pull, sum.z += dz * pull;
        }
        __syncthreads();
    }
    y[i] = sum;
}

KERNEL(gravity) { attract<false>((const float4*)x, (float4*)y); }

KERNEL(gravity_rsqrt) { attract<true>((const float4*)x, (float4*)y); }

KERNEL(softmax) {
    int start = blockIdx.x * SOFTMAX_WIDTH;
    float largest = -FLT_MAX, sum = 0;
    for (int column = threadIdx.x; column < SOFTMAX_WIDTH; column += THREADS) {
        largest = fmaxf(largest, x[start + column]);
    }
    largest = block_reduce(largest, cuda::maximum<>());
    for (int column = threadIdx.x; column < SOFTMAX_WIDTH; column += THREADS) {
        sum += y[start + column] = expf(x[start + column] - largest);
    }
    float scale = 1 / block_reduce(sum, cuda::std::plus<>());
    for (int column = threadIdx.x; column < SOFTMAX_WIDTH; column += THREADS) {
        y[start + column] *= scale;
    }
}

KERNEL(less_block_sum) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = x[i] - block_reduce(x[i], cuda::std::plus<>());
}

KERNEL(layer_norm) {
    int start = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * NORM_WIDTH, lane = threadIdx.x % 32;
    if (start >= n) return;
    float sum = 0, squares = 0;
    for (int column = lane; column < NORM_WIDTH; column += 32) {
        float value = x[start + column];
        sum += value;
        squares += value * value;
    }
    for (int step = 0; step < 5; ++step) {
        sum += __shfl_xor_sync(~0u, sum, 16 >> step);
        squares += __shfl_xor_sync(~0u, squares, 16 >> step);
    }
    float mean = sum / NORM_WIDTH, scale = 1 / sqrtf(squares / NORM_WIDTH - mean * mean + 1e-5f);
    for (int column = lane; column < NORM_WIDTH; column += 32) {
        y[start + column] = (x[start + column] - mean) * scale;
    }
}

KERNEL(gelu) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float value = x[i] - 1.5f;
    y[i] = 0.5f * value * (1 + tanhf(0.7978846f * (value + 0.044715f * value * value * value)));
}

KERNEL(mandelbrot) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column >= n || row >= n) return;
    float step = 2.5f / n, a = column * step - 2, b = row * step - 1.25f, re = 0, im = 0;
    int count = 0;
    for (; count < MOST_ITERATIONS && re * re + im * im <= 4; ++count) {
        float next = re * re - im * im + a;
        im = 2 * re * im + b;
        re = next;
    }
    y[row * n + column] = count;
}

KERNEL(blur) {
    constexpr float BINOMIAL[] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column >= n || row >= n) return;
    float sum = 0;
    for (int down = 0; down < 5; ++down) {
        for (int right = 0; right < 5; ++right) {
            sum += BINOMIAL[down] * BINOMIAL[right] * x[(row + down) * (n + 4) + column + right];
        }
    }
    y[row * n + column] = sum;
}

KERNEL(sparse_product) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) return;
    const unsigned* columns = index + n + 1;
    const float* values = x + n;
    float sum = 0;
    for (unsigned at = index[row]; at < index[row + 1]; ++at) sum += values[at] * x[columns[at]];
    y[row] = sum;
}

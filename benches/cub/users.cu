// The kernels of `common/users.rs` as people write them in CUDA C++: `int` indices, `__restrict__`
// pointers and no bounds checks. Inputs and launch shapes are the same.

#include <cmath>

#include "peer.cuh"

namespace {

constexpr int TRANSPOSE_TILE = 32, TRANSPOSE_ROWS = 8, PRODUCT_TILE = 16;

__global__ void saxpy_kernel(int n, float a, const float* __restrict__ x, float* __restrict__ y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

__global__ void transpose_kernel(int n, const float* __restrict__ from, float* __restrict__ to) {
    __shared__ float tile[TRANSPOSE_TILE][TRANSPOSE_TILE + 1];
    int left = blockIdx.x * TRANSPOSE_TILE, top = blockIdx.y * TRANSPOSE_TILE;
    for (int step = 0; step < TRANSPOSE_TILE; step += TRANSPOSE_ROWS) {
        int x = left + threadIdx.x, y = top + threadIdx.y + step;
        if (x < n && y < n) tile[threadIdx.y + step][threadIdx.x] = from[y * n + x];
    }
    __syncthreads();
    for (int step = 0; step < TRANSPOSE_TILE; step += TRANSPOSE_ROWS) {
        int x = top + threadIdx.x, y = left + threadIdx.y + step;
        if (x < n && y < n) to[y * n + x] = tile[threadIdx.x][threadIdx.y + step];
    }
}

__global__ void stencil_kernel(int n, const float* __restrict__ from, float* __restrict__ to) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n) return;
    int i = y * n + x;
    if (x == 0 || y == 0 || x == n - 1 || y == n - 1) {
        to[i] = from[i];
    } else {
        float around = from[i - 1] + from[i + 1] + from[i - n] + from[i + n];
        to[i] = around * 0.125f + 0.5f * from[i];
    }
}

__global__ void product_kernel(int n, const float* __restrict__ a, const float* __restrict__ b,
                               float* __restrict__ c) {
    __shared__ float a_tile[PRODUCT_TILE][PRODUCT_TILE], b_tile[PRODUCT_TILE][PRODUCT_TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int column = blockIdx.x * PRODUCT_TILE + x, row = blockIdx.y * PRODUCT_TILE + y;
    float sum = 0;
    for (int start = 0; start < n; start += PRODUCT_TILE) {
        a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
        b_tile[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0;
        __syncthreads();
        for (int k = 0; k < PRODUCT_TILE; ++k) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    if (row < n && column < n) c[row * n + column] = sum;
}

struct Input {
    int which;

    __device__ u32 operator()(u64 i) const { return (key(i) >> (8 * which)) & 24; }
};

int cover(int items, int each) { return (items - 1) / each + 1; }

int side(const Request& r) { return int(std::sqrt(double(r.len))); }

// Times a launch that makes a square of side `n` from two others.
template <class Launch>
Reply on_squares(Request r, int n, Launch launch) {
    r.len = n * n;
    auto a = r.input<float>(Input{0}), b = r.input<float>(Input{1}), out = on_device<float>(r.len);
    u64 nanoseconds = r.time([] {}, [&] { launch(a.get(), b.get(), out.get()); });
    return {nanoseconds, r.checksum(out.get(), r.len)};
}

}  // namespace

Reply saxpy(const Request& r) {
    auto x = r.input<float>(Input{0}), first = r.input<float>(Input{1});
    auto y = on_device<float>(r.len);
    auto restore = [&] {
        CHECK(cudaMemcpyAsync(
            y.get(), first.get(), r.len * sizeof(float), cudaMemcpyDeviceToDevice, r.stream));
    };
    u64 nanoseconds = r.time(restore, [&] {
        saxpy_kernel<<<cover(r.len, 256), 256, 0, r.stream>>>(r.len, 2, x.get(), y.get());
    });
    return {nanoseconds, r.checksum(y.get(), r.len)};
}

Reply transpose(const Request& r) {
    int n = side(r), tiles = cover(n, TRANSPOSE_TILE);
    dim3 blocks(tiles, tiles), threads(TRANSPOSE_TILE, TRANSPOSE_ROWS);
    return on_squares(r, n, [&](float* from, float*, float* to) {
        transpose_kernel<<<blocks, threads, 0, r.stream>>>(n, from, to);
    });
}

Reply stencil(const Request& r) {
    int n = side(r);
    dim3 blocks(cover(n, 32), cover(n, 8)), threads(32, 8);
    return on_squares(r, n, [&](float* from, float*, float* to) {
        stencil_kernel<<<blocks, threads, 0, r.stream>>>(n, from, to);
    });
}

Reply matrix_product(const Request& r) {
    int n = cover(side(r), 8), tiles = cover(n, PRODUCT_TILE);
    dim3 blocks(tiles, tiles), threads(PRODUCT_TILE, PRODUCT_TILE);
    return on_squares(r, n, [&](float* a, float* b, float* c) {
        product_kernel<<<blocks, threads, 0, r.stream>>>(n, a, b, c);
    });
}

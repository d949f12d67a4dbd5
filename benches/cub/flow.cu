// Loops of small steps, and copies that overlap. Each is the twin of one in benches/flow.

#include <cmath>
#include <cub/device/device_reduce.cuh>
#include <thrust/iterator/counting_iterator.h>

#include "peer.cuh"

constexpr int TURNS = 200, LAUNCHES = 1000;
constexpr u64 CHUNK = 1 << 24;

__global__ void apply(const float* x, float* out, u32 len) {
    u32 i = blockIdx.x * THREADS + threadIdx.x;
    if (i < len) out[i] = 2.01f * x[i] - (i > 0 ? x[i - 1] : 0) - (i + 1 < len ? x[i + 1] : 0);
}

__global__ void add_scaled(float* x, const float* y, float sign, const float* a, const float* b, u32 len) {
    u32 i = blockIdx.x * THREADS + threadIdx.x;
    if (i < len) x[i] += sign * *a / *b * y[i];
}

__global__ void scale_and_add(float* x, const float* y, const float* a, const float* b, u32 len) {
    u32 i = blockIdx.x * THREADS + threadIdx.x;
    if (i < len) x[i] = y[i] + *a / *b * x[i];
}

__global__ void add(u32* x, const u32* y, u32 len) {
    u32 i = blockIdx.x * THREADS + threadIdx.x;
    if (i < len) x[i] += y[i];
}

struct Constant {
    float value;
    __device__ float operator()(u64) const { return value; }
};

struct Products {
    const float *a, *b;
    __device__ float operator()(u32 i) const { return a[i] * b[i]; }
};

// The variant is how many turns a graph holds, or 0 for none. Scalars stay on the device.
Reply conjugate_gradient(const Request& request) {
    const u32 len = request.len, blocks = (len + THREADS - 1) / THREADS;
    const cudaStream_t stream = request.stream;
    auto x = on_device<float>(len), r = on_device<float>(len), p = on_device<float>(len);
    auto q = on_device<float>(len), scalars = on_device<float>(3);
    float *rr = scalars.get(), *next = rr + 1, *pq = rr + 2;
    size_t bytes = 0;
    auto reduce = [&](void* space, const float* a, const float* b, float* out) {
        CHECK(cub::DeviceReduce::TransformReduce(space, bytes, thrust::counting_iterator<u32>(0), out, len,
                                                 cuda::std::plus<>{}, Products{a, b}, 0.0f, stream));
    };
    reduce(nullptr, r.get(), r.get(), rr);
    auto space = on_device<u8>(bytes);
    auto turns = [&](u32 count) {
        for (u32 turn = 0; turn < count; ++turn) {
            apply<<<blocks, THREADS, 0, stream>>>(p.get(), q.get(), len);
            reduce(space.get(), p.get(), q.get(), pq);
            add_scaled<<<blocks, THREADS, 0, stream>>>(x.get(), p.get(), 1, rr, pq, len);
            add_scaled<<<blocks, THREADS, 0, stream>>>(r.get(), q.get(), -1, rr, pq, len);
            reduce(space.get(), r.get(), r.get(), next);
            scale_and_add<<<blocks, THREADS, 0, stream>>>(p.get(), r.get(), next, rr, len);
            std::swap(rr, next);
        }
    };
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    turns(request.variant);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&runnable, graph));

    auto start = [&] {
        for (float* vector : {x.get(), r.get(), p.get()}) {
            fill_with<<<BLOCKS, THREADS, 0, stream>>>(vector, len, Constant{float(vector != x.get())});
        }
        reduce(space.get(), r.get(), r.get(), rr);
        CHECK(cudaStreamSynchronize(stream));
    };
    u64 time = time_on_host(request.iterations, start, [&] {
        if (!request.variant) turns(TURNS);
        for (u32 turn = 0; request.variant && turn < TURNS; turn += request.variant) {
            CHECK(cudaGraphLaunch(runnable, stream));
        }
        CHECK(cudaStreamSynchronize(stream));
    });
    CHECK(cudaGraphExecDestroy(runnable));
    CHECK(cudaGraphDestroy(graph));
    float first, middle;
    CHECK(cudaMemcpy(&first, x.get(), sizeof first, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpy(&middle, x.get() + len / 2, sizeof middle, cudaMemcpyDeviceToHost));
    return {time, u64(std::lround(middle) * 1000 + std::lround(first * 4))};
}

Reply queued_launches(const Request& request) {
    const u32 len = request.len, blocks = (len + THREADS - 1) / THREADS;
    const cudaStream_t stream = request.stream;
    auto x = on_device<u32>(len), y = on_device<u32>(len);
    auto start = [&] {
        fill_with<<<BLOCKS, THREADS, 0, stream>>>(x.get(), len, Constant{0});
        fill_with<<<BLOCKS, THREADS, 0, stream>>>(y.get(), len, Constant{1});
        CHECK(cudaStreamSynchronize(stream));
    };
    u64 time = time_on_host(request.iterations, start, [&] {
        for (int i = 0; i < LAUNCHES; ++i) add<<<blocks, THREADS, 0, stream>>>(x.get(), y.get(), len);
        CHECK(cudaStreamSynchronize(stream));
    });
    u32 last;
    CHECK(cudaMemcpy(&last, x.get() + len - 1, sizeof last, cudaMemcpyDeviceToHost));
    return {time, last};
}

// Copies alone, in both directions at once. The checksum is the last element that comes back.
Reply two_way_copies(const Request& request) {
    const u64 len = request.len;
    auto up = on_device<u32>(CHUNK), down = on_device<u32>(CHUNK);
    u32 *from, *to;
    cudaStream_t other;
    CHECK(cudaMallocHost(&from, len * sizeof(u32)));
    CHECK(cudaMallocHost(&to, len * sizeof(u32)));
    CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    fill_with<<<BLOCKS, THREADS, 0, other>>>(down.get(), CHUNK, Constant{7});
    auto wait = [] { CHECK(cudaDeviceSynchronize()); };
    u64 time = time_on_host(request.iterations, wait, [&] {
        for (u64 at = 0; at < len; at += CHUNK) {
            u64 bytes = std::min(CHUNK, len - at) * sizeof(u32);
            CHECK(cudaMemcpyAsync(up.get(), from + at, bytes, cudaMemcpyHostToDevice, request.stream));
            CHECK(cudaMemcpyAsync(to + at, down.get(), bytes, cudaMemcpyDeviceToHost, other));
        }
        wait();
    });
    Reply reply{time, to[len - 1]};
    CHECK(cudaStreamDestroy(other));
    CHECK(cudaFreeHost(from));
    CHECK(cudaFreeHost(to));
    return reply;
}

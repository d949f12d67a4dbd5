// What the peer's parts share: memory, inputs, checksums and timing.
//
// Element i is splitmix64's finaliser of (i + 1) * 0x9E3779B97F4A7C15, cut to the element's width,
// and the value paired with it is i. The checksum is the wrapping sum of output[i] * (i + 1), over
// keys and values. That of a sum is the sum.

#pragma once

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <string>

#include <cuda_runtime.h>

using u8 = std::uint8_t;
using u32 = std::uint32_t;
using u64 = unsigned long long;

[[noreturn]] inline void fail(const std::string& message) {
    std::cerr << "peer: " << message << std::endl;
    std::exit(1);
}

inline void check(cudaError_t status, const char* call) {
    if (status != cudaSuccess) fail(std::string(call) + ": " + cudaGetErrorString(status));
}
#define CHECK(call) check((call), #call)

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

template <class T>
Owned<T> on_device(size_t len) {
    T* data;
    // CUB takes null storage as a question about its size, so even an empty array has an address.
    CHECK(cudaMalloc(&data, (len ? len : 1) * sizeof(T)));
    return Owned<T>(data, [](T* data) { CHECK(cudaFree(data)); });
}

// A place for a result on the host. Pinning is slow, so there is one for each type.
template <class T>
T* pinned() {
    static T* data = nullptr;
    if (!data) CHECK(cudaMallocHost(&data, sizeof(T)));
    return data;
}

__host__ __device__ inline u64 key(u64 i) {
    u64 z = (i + 1) * 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
}

struct Key {
    __device__ u64 operator()(u64 i) const { return key(i); }
};

struct Index {
    __device__ u64 operator()(u64 i) const { return i; }
};

constexpr unsigned BLOCKS = 4096, THREADS = 256;

template <class T, class Make>
__global__ void fill_with(T* values, u64 len, Make make) {
    for (u64 i = blockIdx.x * THREADS + threadIdx.x; i < len; i += BLOCKS * THREADS) {
        values[i] = static_cast<T>(make(i));
    }
}

template <class T>
__global__ void add_checksum(const T* output, u64 len, u64* total) {
    u64 sum = 0;
    for (u64 i = blockIdx.x * THREADS + threadIdx.x; i < len; i += BLOCKS * THREADS) {
        sum += u64(output[i]) * (i + 1);
    }
    if (sum) atomicAdd(total, sum);
}

struct Reply {
    u64 nanoseconds, checksum;
};

// Runs `prepare` and `work` once to warm up, and then times `work` alone.
template <class Prepare, class Work>
u64 time_on_host(u64 iterations, Prepare prepare, Work work) {
    using Clock = std::chrono::steady_clock;
    auto once = [&] {
        prepare();
        auto start = Clock::now();
        work();
        return Clock::now() - start;
    };
    once();
    std::chrono::nanoseconds total{0};
    for (u64 i = 0; i < iterations; ++i) total += once();
    return total.count();
}

struct Request {
    cudaStream_t stream;
    // 32 bits, because CUB picks its offset type from this one, and is fastest so.
    u32 len;
    // The work's own parameter, such as the length of a segment.
    u32 variant;
    u64 iterations;

    void wait() const { CHECK(cudaStreamSynchronize(stream)); }

    template <class T, class Make = Key>
    void fill(T* values, Make make = {}) const {
        fill_with<<<BLOCKS, THREADS, 0, stream>>>(values, len, make);
        CHECK(cudaGetLastError());
    }

    template <class T, class Make = Key>
    Owned<T> input(Make make = {}) const {
        auto values = on_device<T>(len);
        fill(values.get(), make);
        return values;
    }

    // Queues a copy of a result to its pinned place.
    template <class T>
    void fetch(const T* result) const {
        CHECK(cudaMemcpyAsync(pinned<T>(), result, sizeof(T), cudaMemcpyDeviceToHost, stream));
    }

    template <class T>
    u64 checksum(const T* output, u64 count) const {
        static u64* total = on_device<u64>(1).release();
        CHECK(cudaMemsetAsync(total, 0, sizeof(u64), stream));
        add_checksum<<<BLOCKS, THREADS, 0, stream>>>(output, count, total);
        CHECK(cudaGetLastError());
        fetch(total);
        wait();
        return *pinned<u64>();
    }

    // Times `work` until the stream is done with it.
    template <class Prepare, class Work>
    u64 time(Prepare prepare, Work work) const {
        return time_on_host(iterations, [&] { prepare(), wait(); }, [&] { work(), wait(); });
    }

    // The same for a call in CUB's style, which first says how much storage it needs.
    template <class Prepare, class Call>
    u64 time_with_storage(Prepare prepare, Call call) const {
        size_t bytes = 0;
        call(nullptr, bytes);
        auto storage = on_device<char>(bytes);
        return time(prepare, [&] { call(storage.get(), bytes); });
    }
};

// Times CUB for the benchmarks, which start this program once and drive it a line at a time.
//
//   request  WORK N ITERATIONS       WORK is one of the names in `serve` below
//   reply    NANOSECONDS CHECKSUM
//
// The time is the total wall time of the iterations. Each is one call and a stream synchronize; a
// sum also brings its result to pinned host memory. Allocation, one warm-up and restoring a sort's
// input are not timed. The scan is inclusive.
//
// Element i is splitmix64's finaliser of (i + 1) * 0x9E3779B97F4A7C15, cut to the element's width,
// and the value paired with it is i. The checksum is the wrapping sum of output[i] * (i + 1), over
// keys and values. That of a sum is the sum.
//
// A bad request or a failed call is explained on stderr, and ends the program with status 1.
//
//   nvcc -O3 -std=c++17 -arch=native -o peer benches/cub/peer.cu

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_select.cuh>
#include <thrust/execution_policy.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/transform_reduce.h>

namespace {

using u32 = std::uint32_t;
using u64 = unsigned long long;

[[noreturn]] void fail(const std::string& message) {
    std::cerr << "peer: " << message << std::endl;
    std::exit(1);
}

void check(cudaError_t status, const char* call) {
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

template <class T>
Owned<T> pinned() {
    T* data;
    CHECK(cudaMallocHost(&data, sizeof(T)));
    return Owned<T>(data, [](T* data) { CHECK(cudaFreeHost(data)); });
}

constexpr unsigned BLOCKS = 1024, THREADS = 256;

__device__ u64 first_index() { return blockIdx.x * THREADS + threadIdx.x; }

__host__ __device__ u64 key(u64 i) {
    u64 z = (i + 1) * 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
}

// A float is 0 or 1, so that sums of up to 2^24 are exact in any order.
template <class T>
__global__ void fill_keys(T* keys, u64 len) {
    for (u64 i = first_index(); i < len; i += BLOCKS * THREADS) {
        keys[i] = static_cast<T>(std::is_floating_point_v<T> ? key(i) & 1 : key(i));
    }
}

// One in 256 is a one, so that the sum of all is exact too.
__global__ void fill_rare_ones(float* values, u64 len) {
    for (u64 i = first_index(); i < len; i += BLOCKS * THREADS) values[i] = (key(i) & 255) == 0;
}

__global__ void fill_small_keys(u32* keys, u64 len) {
    for (u64 i = first_index(); i < len; i += BLOCKS * THREADS) keys[i] = key(i) & 0xffff;
}

struct IsEven {
    __device__ bool operator()(u32 x) const { return x % 2 == 0; }
};

struct Multiply {
    __device__ u32 operator()(thrust::tuple<u32, u32> pair) const {
        return thrust::get<0>(pair) * thrust::get<1>(pair);
    }
};

__global__ void fill_indices(u32* values, u64 len) {
    for (u64 i = first_index(); i < len; i += BLOCKS * THREADS) values[i] = static_cast<u32>(i);
}

template <class T>
__global__ void add_checksum(const T* output, u64 len, u64* total) {
    u64 sum = 0;
    for (u64 i = first_index(); i < len; i += BLOCKS * THREADS) sum += u64(output[i]) * (i + 1);
    atomicAdd(total, sum);
}

struct Reply {
    u64 nanoseconds, checksum;
};

struct Request {
    cudaStream_t stream;
    // 32 bits, because CUB picks its offset type from this one, and is fastest so.
    u32 len;
    u64 iterations;

    template <class T>
    void write_keys(T* keys) const {
        fill_keys<<<BLOCKS, THREADS, 0, stream>>>(keys, len);
        CHECK(cudaGetLastError());
    }

    template <class T>
    u64 checksum(const T* output) const {
        auto total = on_device<u64>(1);
        CHECK(cudaMemsetAsync(total.get(), 0, sizeof(u64), stream));
        add_checksum<<<BLOCKS, THREADS, 0, stream>>>(output, len, total.get());
        CHECK(cudaGetLastError());
        u64 result;
        CHECK(cudaMemcpyAsync(&result, total.get(), sizeof(u64), cudaMemcpyDeviceToHost, stream));
        CHECK(cudaStreamSynchronize(stream));
        return result;
    }

    // Runs `prepare` and `work` once to warm up, and then times `work` alone.
    template <class Prepare, class Work>
    u64 time(Prepare prepare, Work work) const {
        using Clock = std::chrono::steady_clock;
        auto once = [&] {
            prepare();
            CHECK(cudaStreamSynchronize(stream));
            auto start = Clock::now();
            work();
            CHECK(cudaStreamSynchronize(stream));
            return Clock::now() - start;
        };
        once();
        std::chrono::nanoseconds total{0};
        for (u64 i = 0; i < iterations; ++i) total += once();
        return total.count();
    }

    // The same for a call in CUB's style, which first says how much storage it needs.
    template <class Prepare, class Call>
    u64 time_with_storage(Prepare prepare, Call call) const {
        size_t bytes = 0;
        call(nullptr, bytes);
        auto storage = on_device<char>(bytes);
        return time(prepare, [&] { call(storage.get(), bytes); });
    }

    Reply copy() const {
        auto in = on_device<u32>(len), out = on_device<u32>(len);
        write_keys(in.get());
        size_t bytes = len * sizeof(u32);
        u64 nanoseconds = time([] {}, [&] {
            CHECK(cudaMemcpyAsync(out.get(), in.get(), bytes, cudaMemcpyDeviceToDevice, stream));
        });
        return {nanoseconds, checksum(out.get())};
    }

    template <class T>
    Reply sum(void (*fill)(T*, u64)) const {
        auto in = on_device<T>(len), out = on_device<T>(1), result = pinned<T>();
        fill<<<BLOCKS, THREADS, 0, stream>>>(in.get(), len);
        u64 nanoseconds = time_with_storage([] {}, [&](void* storage, size_t& bytes) {
            CHECK(cub::DeviceReduce::Sum(storage, bytes, in.get(), out.get(), len, stream));
            if (!storage) return;
            CHECK(cudaMemcpyAsync(result.get(), out.get(), 4, cudaMemcpyDeviceToHost, stream));
        });
        return {nanoseconds, u64(*result)};
    }

    Reply scan() const {
        auto in = on_device<u32>(len), out = on_device<u32>(len);
        write_keys(in.get());
        u64 nanoseconds = time_with_storage([] {}, [&](void* storage, size_t& bytes) {
            CHECK(cub::DeviceScan::InclusiveSum(storage, bytes, in.get(), out.get(), len, stream));
        });
        return {nanoseconds, checksum(out.get())};
    }

    Reply filter() const {
        auto in = on_device<u32>(len), out = on_device<u32>(len);
        auto count = on_device<u32>(1), result = pinned<u32>();
        write_keys(in.get());
        u64 nanoseconds = time_with_storage([] {}, [&](void* storage, size_t& bytes) {
            CHECK(cub::DeviceSelect::If(
                storage, bytes, in.get(), out.get(), count.get(), len, IsEven{}, stream));
            if (!storage) return;
            CHECK(cudaMemcpyAsync(result.get(), count.get(), 4, cudaMemcpyDeviceToHost, stream));
        });
        return {nanoseconds, Request{stream, *result, 0}.checksum(out.get())};
    }

    // Thrust, as people call it: it allocates its own storage.
    Reply dot() const {
        auto keys = on_device<u32>(len), indices = on_device<u32>(len);
        write_keys(keys.get());
        fill_indices<<<BLOCKS, THREADS, 0, stream>>>(indices.get(), len);
        auto pairs = thrust::make_zip_iterator(keys.get(), indices.get());
        u32 total = 0;
        u64 nanoseconds = time([] {}, [&] {
            total = thrust::transform_reduce(
                thrust::cuda::par.on(stream), pairs, pairs + len, Multiply{}, 0u, cuda::std::plus<u32>{});
        });
        return {nanoseconds, total};
    }

    // Segments of one length, or for 0 of Pareto lengths with exponent 1, up to 2^22.
    Reply segments(u64 length) const {
        std::vector<u32> host{0};
        while (host.back() < len) {
            u64 pareto = std::min<u64>((1ull << 32) / ((key(host.size()) >> 32) + 1), 1 << 22);
            host.push_back(std::min<u64>(host.back() + (length ? length : pareto), len));
        }
        u32 count = host.size() - 1;
        auto offsets = on_device<u32>(host.size());
        auto in = on_device<float>(len), out = on_device<float>(count);
        CHECK(cudaMemcpy(offsets.get(), host.data(), host.size() * 4, cudaMemcpyHostToDevice));
        CHECK(cudaDeviceSynchronize());
        write_keys(in.get());
        u64 nanoseconds = time_with_storage([] {}, [&](void* storage, size_t& bytes) {
            CHECK(cub::DeviceSegmentedReduce::Sum(storage, bytes, in.get(), out.get(), count,
                                                  offsets.get(), offsets.get() + 1, stream));
        });
        return {nanoseconds, Request{stream, count, 0}.checksum(out.get())};
    }

    template <class Key>
    Reply sort(void (*fill)(Key*, u64) = fill_keys<Key>) const {
        auto front = on_device<Key>(len), back = on_device<Key>(len);
        cub::DoubleBuffer<Key> keys(front.get(), back.get());
        auto restore = [&] { fill<<<BLOCKS, THREADS, 0, stream>>>(keys.Current(), len); };
        u64 nanoseconds = time_with_storage(restore, [&](void* storage, size_t& bytes) {
            CHECK(cub::DeviceRadixSort::SortKeys(
                storage, bytes, keys, len, 0, 8 * sizeof(Key), stream));
        });
        return {nanoseconds, checksum(keys.Current())};
    }

    Reply sort_pairs() const {
        auto key_front = on_device<u32>(len), key_back = on_device<u32>(len);
        auto value_front = on_device<u32>(len), value_back = on_device<u32>(len);
        cub::DoubleBuffer<u32> keys(key_front.get(), key_back.get());
        cub::DoubleBuffer<u32> values(value_front.get(), value_back.get());
        auto restore = [&] {
            write_keys(keys.Current());
            fill_indices<<<BLOCKS, THREADS, 0, stream>>>(values.Current(), len);
            CHECK(cudaGetLastError());
        };
        u64 nanoseconds = time_with_storage(restore, [&](void* storage, size_t& bytes) {
            CHECK(cub::DeviceRadixSort::SortPairs(storage, bytes, keys, values, len, 0, 32, stream));
        });
        return {nanoseconds, checksum(keys.Current()) + checksum(values.Current())};
    }
};

Reply answer(const std::string& line, cudaStream_t stream) {
    std::istringstream words(line);
    std::string work, extra;
    long long len, iterations;
    if (!(words >> work >> len >> iterations) || words >> extra || iterations < 0) {
        fail("`" + line + "` is not WORK N ITERATIONS");
    }
    if (len < 0 || len > UINT32_MAX) fail("N is " + std::to_string(len) + ", outside 0..2^32");

    Request request{stream, static_cast<u32>(len), static_cast<u64>(iterations)};
    if (work == "copy") return request.copy();
    if (work == "sum") return request.sum(fill_keys<u32>);
    if (work == "sum_f32") return request.sum(fill_rare_ones);
    if (work == "scan") return request.scan();
    if (work == "sort") return request.sort<u32>();
    if (work == "sort_small") return request.sort(fill_small_keys);
    if (work == "sort_pairs") return request.sort_pairs();
    if (work == "sort_u64") return request.sort<std::uint64_t>();
    if (work == "filter") return request.filter();
    if (work == "dot") return request.dot();
    if (work.rfind("segments_", 0) == 0) return request.segments(std::stoull(work.substr(9)));
    fail("`" + work + "` is not a kind of work");
}

}  // namespace

int main() {
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (std::string line; std::getline(std::cin, line);) {
        Reply reply = answer(line, stream);
        std::cout << reply.nanoseconds << ' ' << reply.checksum << std::endl;
    }
    CHECK(cudaStreamDestroy(stream));
}

// The inputs of `../case.rs` and the operations of `../items.rs`, for the peer.
//
// Each unit of rows is compiled once for each element, with -DELEMENT=u8 and so on.

#pragma once

#include <functional>
#include <map>
#include <vector>

#include <thrust/execution_policy.h>

#include "peer.cuh"

using f32 = float;
using wide = unsigned __int128;

constexpr u32 SEGMENT = 100, TOP = 100;

// Each row by `name/element`.
inline std::map<std::string, Reply (*)(const Request&)>& rows() {
    static std::map<std::string, Reply (*)(const Request&)> all;
    return all;
}

template <class T>
__host__ __device__ T of_bits(u64 bits) {
    if constexpr (sizeof(T) == 16) return T(bits >> 2) << 64 | bits;
    else if constexpr (std::is_same_v<T, f32>) return T(int(bits));
    else return T(bits);
}

template <class T>
__host__ __device__ u64 word(T item) {
    u32 bits;
    if constexpr (sizeof(T) == 16) return u64(item >> 64) * 2 + u64(item);
    else if constexpr (std::is_same_v<T, f32>) return memcpy(&bits, &item, 4), bits;
    else return item;
}

// The request's variant is the number of a `Data`.
template <class T>
struct Element {
    u64 data, len, seed;

    __device__ T operator()(u64 i) const { return of_bits<T>(bits(i)); }

    __device__ u64 bits(u64 i) const {
        u64 own = data == 3 ? len - 1 - i : i, j = own + seed, random = key(j);
        switch (data) {
            case 0: return random;
            case 1: return random & key(j + (1ull << 40)) & key(j + (2ull << 40)) & key(j + (3ull << 40));
            case 2:
            case 3: return (3 * own + random % 3) / 4 / (sizeof(T) == 1 ? len / 256 + 1 : 1);
            case 4: return (i + key(i / 10 + seed) % 10) / 10;
            case 5: return (random & 255) == 0;
            case 6: return random & 255;
            case 7: return i == len / 100;
            default: return i == len - 1;
        }
    }
};

struct Permutation {
    u64 len;
    __device__ u32 operator()(u64 i) const { return i * 2147483659ull % len; }
};

struct Flag {
    __device__ bool operator()(u64 i) const { return key(i) >> 63; }
};

struct Offset {
    u64 len;
    __device__ u32 operator()(u64 i) const {
        return i == 0 ? 0 : i >= len / SEGMENT ? len : i * SEGMENT - key(i) % SEGMENT;
    }
};

template <class T>
struct Square {
    __device__ T operator()(u64 i) const { return of_bits<T>(i * i); }
};

struct Add {
    template <class T>
    __host__ __device__ T operator()(T a, T b) const { return a + b; }
};

struct Less {
    template <class T>
    __host__ __device__ bool operator()(T a, T b) const { return a < b; }
};

template <u64 BIT>
struct HasBit {
    template <class T>
    __host__ __device__ bool operator()(T item) const { return word(item) & BIT; }
};

// A place counts as `1 + step * i`.
template <class T>
__global__ void add_words(const T* output, u64 len, long long step, u64 first, u64* total) {
    u64 sum = 0;
    for (u64 i = blockIdx.x * THREADS + threadIdx.x; i < len; i += BLOCKS * THREADS) {
        sum += word(output[i]) * (first + step * i);
    }
    if (sum) atomicAdd(total, sum);
}

// Thrust's temporary storage, which it keeps from one call to the next as our pool does.
struct Pool {
    using value_type = char;
    std::multimap<size_t, char*> idle;
    std::map<char*, size_t> sizes;

    char* allocate(size_t bytes) {
        if (auto kept = idle.extract(bytes)) return kept.mapped();
        char* data = on_device<char>(bytes).release();
        sizes[data] = bytes;
        return data;
    }

    void deallocate(char* data, size_t) { idle.emplace(sizes[data], data); }

    ~Pool() {
        for (auto [data, bytes] : sizes) cudaFree(data);
    }
};

// The memory of the last request, which serves the next if that is for the same inputs.
inline std::vector<Owned<char>> memory;
inline std::string memory_for;

template <class T>
struct Case : Request {
    T *a, *b, *m, *n, *out, *other, *edges;
    u32 *indices, *offsets, *counts;
    u64 *places, *spare;
    bool* flags;
    u32 half = len / 2, segments = len / SEGMENT;
    // CUB's temporary storage, which is null while a call only says how much it needs.
    void* storage = nullptr;
    size_t bytes = 0;
    Pool pool;

    Case(const Request& request, const std::string& element) : Request(request) {
        std::string wanted = element + " " + std::to_string(variant) + " " + std::to_string(len);
        bool is_new = wanted != memory_for;
        if (is_new) memory.clear(), memory_for = wanted;
        size_t next = 0;
        auto take = [&](auto*& pointer) {
            if (is_new) memory.push_back(on_device<char>(len * sizeof(*pointer)));
            pointer = reinterpret_cast<std::decay_t<decltype(pointer)>>(memory[next++].get());
        };
        take(a), take(b), take(m), take(n), take(out), take(other), take(edges);
        take(indices), take(offsets), take(counts), take(places), take(spare), take(flags);
        if (is_new) {
            fill(a, Element<T>{variant, len, 0}), fill(b, Element<T>{variant, len, len});
            fill(indices, Permutation{len}), fill(flags, Flag{}), fill(offsets, Offset{len});
            fill(edges, Square<T>{});
        }
    }

    void restore() {
        CHECK(cudaMemcpyAsync(m, a, len * sizeof(T), cudaMemcpyDeviceToDevice, stream));
        CHECK(cudaMemcpyAsync(n, b, len * sizeof(T), cudaMemcpyDeviceToDevice, stream));
    }

    auto policy() { return thrust::cuda::par_nosync(pool).on(stream); }

    // Brings a result to the host, as our call does.
    template <class U>
    void bring(const U* result) const {
        if (storage) fetch(result);
    }

    template <class U>
    u64 sum(const U* output, u64 count, long long step = 1, u64 first = 1) const {
        static u64* total = on_device<u64>(1).release();
        CHECK(cudaMemsetAsync(total, 0, sizeof(u64), stream));
        add_words<<<BLOCKS, THREADS, 0, stream>>>(output, count, step, first, total);
        u64 found;
        CHECK(cudaMemcpyAsync(&found, total, sizeof(u64), cudaMemcpyDeviceToHost, stream));
        wait();
        return found;
    }

    template <class Work>
    u64 run(bool overwrites, bool has_storage, Work work) {
        if (has_storage) work();
        auto owned = on_device<char>(bytes);
        storage = owned.get();
        return time([&] { if (overwrites) restore(); }, work);
    }
};

#ifdef ELEMENT
using T = ELEMENT;
constexpr bool IS_FLOAT = std::is_same_v<T, f32>, IS_WIDE = sizeof(T) == 16;

#define TEXT(words) #words
#define NAME_OF(element) TEXT(element)

// A row exists for the elements that it is `wanted` for. Its statements see the case as `c`, and may leave
// a number in `made` for the checksum.
#define ROW(name, wanted, overwrites, has_storage, checksum, ...)               \
    template <class T>                                                          \
    static Reply row_##name(const Request& request) {                           \
        if constexpr (wanted && sizeof(T) > 0) {                                \
            Case<T> c(request, NAME_OF(ELEMENT));                               \
            [[maybe_unused]] u64 made = 0;                                      \
            [[maybe_unused]] T* sorted[2] = {};                                 \
            u64 nanoseconds = c.run(overwrites, has_storage, [&] { __VA_ARGS__; }); \
            return {nanoseconds, u64(checksum)};                                \
        }                                                                       \
        fail("`" #name "` has no peer for this element");                       \
    }                                                                           \
    static bool has_##name = (rows()[#name "/" NAME_OF(ELEMENT)] = row_##name<T>);

#define CUB(name, wanted, overwrites, checksum, ...) ROW(name, wanted, overwrites, true, checksum, __VA_ARGS__)
#define THRUST(name, wanted, overwrites, checksum, ...) ROW(name, wanted, overwrites, false, checksum, __VA_ARGS__)
#define CALL(function, ...) CHECK(cub::function(c.storage, c.bytes, __VA_ARGS__))

constexpr bool ALL = true, NO_FLOAT = !IS_FLOAT, NUMBERS = !IS_WIDE, INTEGERS = NO_FLOAT && NUMBERS;
constexpr bool READS = false, OVERWRITES = true;
#endif

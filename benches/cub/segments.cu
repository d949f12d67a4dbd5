// CUB's work on segments, which are given by offsets or by runs of equal keys.

#include <vector>

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include "peer.cuh"

namespace {

// 0 or 1, so that sums of up to 2^24 are exact in any order.
struct Bit {
    __device__ bool operator()(u64 i) const { return key(i) & 1; }
};

// Ascending keys, in runs whose lengths vary from 1 to twice the mean.
struct Run {
    u32 mean;

    __device__ u32 operator()(u64 i) const { return (i + key(i / mean) % mean) / mean; }
};

struct Segments {
    Owned<u32> offsets;
    u32 count;
};

// Segments as long as the variant, or for 0 of Pareto lengths with exponent 1, up to 2^22.
Segments cut(const Request& r) {
    std::vector<u32> host{0};
    while (host.back() < r.len) {
        auto pareto = [&] {
            return std::min<u64>((1ull << 32) / ((key(host.size()) >> 32) + 1), 1 << 22);
        };
        host.push_back(std::min<u64>(host.back() + (r.variant ? r.variant : pareto()), r.len));
    }
    auto offsets = on_device<u32>(host.size());
    CHECK(cudaMemcpy(offsets.get(), host.data(), host.size() * 4, cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());
    return {std::move(offsets), u32(host.size() - 1)};
}

}  // namespace

Reply segmented_sum(const Request& r) {
    Segments segments = cut(r);
    const u32* offsets = segments.offsets.get();
    auto in = r.input<float>(Bit{}), out = on_device<float>(segments.count);
    u64 nanoseconds = r.time_with_storage([] {}, [&](void* storage, size_t& bytes) {
        CHECK(cub::DeviceSegmentedReduce::Sum(
            storage, bytes, in.get(), out.get(), segments.count, offsets, offsets + 1, r.stream));
    });
    return {nanoseconds, r.checksum(out.get(), segments.count)};
}

Reply segmented_sort(const Request& r) {
    Segments segments = cut(r);
    const u32* offsets = segments.offsets.get();
    auto in = r.input<u32>(), out = on_device<u32>(r.len);
    u64 nanoseconds = r.time_with_storage([] {}, [&](void* storage, size_t& bytes) {
        CHECK(cub::DeviceSegmentedSort::SortKeys(storage, bytes, in.get(), out.get(), r.len,
                                                 segments.count, offsets, offsets + 1, r.stream));
    });
    return {nanoseconds, r.checksum(out.get(), r.len)};
}

Reply reduce_by_key(const Request& r) {
    if (r.variant == 0) fail("the mean length of a run must not be 0");
    auto keys = r.input<u32>(Run{r.variant}), values = r.input<u32>();
    auto firsts = on_device<u32>(r.len), totals = on_device<u32>(r.len), count = on_device<u32>(1);
    u64 nanoseconds = r.time_with_storage([] {}, [&](void* storage, size_t& bytes) {
        CHECK(cub::DeviceReduce::ReduceByKey(storage, bytes, keys.get(), firsts.get(), values.get(),
                                             totals.get(), count.get(), cuda::std::plus<>{}, r.len,
                                             r.stream));
        if (storage) r.fetch(count.get());
    });
    u32 runs = *pinned<u32>();
    return {nanoseconds, r.checksum(firsts.get(), runs) + r.checksum(totals.get(), runs)};
}

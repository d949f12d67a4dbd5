// CUB's radix and merge sorts. The radix sorts may leave the result in either of two buffers.

#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>

#include "peer.cuh"

namespace {

// The spreads of `Keys` in `common/ours.rs`, by their numbers.
struct Spread {
    u32 keys, len;

    __device__ u32 operator()(u64 i) const {
        u64 both = key(2 * i) & key(2 * i + 1);
        switch (keys) {
            case 0: return key(i);
            case 1: return u32(i) * (UINT32_MAX / len);
            case 2: return key(0);
            case 3: return both & (both >> 32);
            default: return key(i) & 0xffff;
        }
    }
};

struct Less {
    __device__ bool operator()(u32 a, u32 b) const { return a < b; }
};

template <class T, class Make>
Reply sort_keys(const Request& r, Make make) {
    auto front = on_device<T>(r.len), back = on_device<T>(r.len);
    cub::DoubleBuffer<T> keys(front.get(), back.get());
    auto restore = [&] { r.fill(keys.Current(), make); };
    u64 nanoseconds = r.time_with_storage(restore, [&](void* storage, size_t& bytes) {
        CHECK(cub::DeviceRadixSort::SortKeys(
            storage, bytes, keys, r.len, 0, 8 * sizeof(T), r.stream));
    });
    return {nanoseconds, r.checksum(keys.Current(), r.len)};
}

}  // namespace

Reply sort(const Request& r) { return sort_keys<u32>(r, Spread{r.variant, r.len}); }

Reply sort_u64(const Request& r) { return sort_keys<std::uint64_t>(r, Key{}); }

Reply sort_pairs(const Request& r) {
    auto key_front = on_device<u32>(r.len), key_back = on_device<u32>(r.len);
    auto value_front = on_device<u32>(r.len), value_back = on_device<u32>(r.len);
    cub::DoubleBuffer<u32> keys(key_front.get(), key_back.get());
    cub::DoubleBuffer<u32> values(value_front.get(), value_back.get());
    auto restore = [&] { r.fill(keys.Current()), r.fill(values.Current(), Index{}); };
    u64 nanoseconds = r.time_with_storage(restore, [&](void* storage, size_t& bytes) {
        CHECK(cub::DeviceRadixSort::SortPairs(
            storage, bytes, keys, values, r.len, 0, 32, r.stream));
    });
    return {nanoseconds, r.checksum(keys.Current(), r.len) + r.checksum(values.Current(), r.len)};
}

Reply merge_sort(const Request& r) {
    auto keys = on_device<u32>(r.len);
    auto restore = [&] { r.fill(keys.get()); };
    u64 nanoseconds = r.time_with_storage(restore, [&](void* storage, size_t& bytes) {
        CHECK(cub::DeviceMergeSort::StableSortKeys(
            storage, bytes, keys.get(), r.len, Less{}, r.stream));
    });
    return {nanoseconds, r.checksum(keys.get(), r.len)};
}

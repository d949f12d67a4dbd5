// CUB's sum, inclusive scan and filter.

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "peer.cuh"

namespace {

// One in 256 is a one, so that the sum of all is exact in any order.
struct RareOne {
    __device__ bool operator()(u64 i) const { return (key(i) & 255) == 0; }
};

struct IsEven {
    __device__ bool operator()(u32 x) const { return x % 2 == 0; }
};

template <class T>
Reply sum_of(const Request& r, Owned<T> in) {
    auto out = on_device<T>(1);
    u64 nanoseconds = r.time_with_storage([] {}, [&](void* storage, size_t& bytes) {
        CHECK(cub::DeviceReduce::Sum(storage, bytes, in.get(), out.get(), r.len, r.stream));
        if (storage) r.fetch(out.get());
    });
    return {nanoseconds, u64(*pinned<T>())};
}

template <class T>
Reply scan_of(const Request& r, Owned<T> in) {
    auto out = on_device<T>(r.len);
    u64 nanoseconds = r.time_with_storage([] {}, [&](void* storage, size_t& bytes) {
        CHECK(cub::DeviceScan::InclusiveSum(storage, bytes, in.get(), out.get(), r.len, r.stream));
    });
    return {nanoseconds, r.checksum(out.get(), r.len)};
}

}  // namespace

Reply sum(const Request& r) { return sum_of(r, r.input<u32>()); }

Reply sum_f32(const Request& r) { return sum_of(r, r.input<float>(RareOne{})); }

Reply scan(const Request& r) { return scan_of(r, r.input<u32>()); }

Reply scan_f32(const Request& r) { return scan_of(r, r.input<float>(RareOne{})); }

Reply scan_f64(const Request& r) { return scan_of(r, r.input<double>(RareOne{})); }

Reply filter(const Request& r) {
    auto in = r.input<u32>(), out = on_device<u32>(r.len), count = on_device<u32>(1);
    u64 nanoseconds = r.time_with_storage([] {}, [&](void* storage, size_t& bytes) {
        CHECK(cub::DeviceSelect::If(
            storage, bytes, in.get(), out.get(), count.get(), r.len, IsEven{}, r.stream));
        if (storage) r.fetch(count.get());
    });
    return {nanoseconds, r.checksum(out.get(), *pinned<u32>())};
}

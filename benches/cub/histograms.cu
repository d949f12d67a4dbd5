// CUB's histograms of uniform values, in 256 bins with 32-bit counters.

#include <cub/device/device_histogram.cuh>

#include "peer.cuh"

namespace {

constexpr int BINS = 256;

struct Byte {
    __device__ u8 operator()(u64 i) const { return key(i); }
};

// A multiple of 2^-24 in 0..1, whose bin no rounding can change.
struct Fraction {
    __device__ float operator()(u64 i) const { return (key(i) & 0xffffff) / 16777216.0f; }
};

template <class T, class Level>
Reply histogram(const Request& r, Owned<T> in, Level end) {
    auto counts = on_device<u32>(BINS);
    u64 nanoseconds = r.time_with_storage([] {}, [&](void* storage, size_t& bytes) {
        CHECK(cub::DeviceHistogram::HistogramEven(
            storage, bytes, in.get(), counts.get(), BINS + 1, Level(0), end, int(r.len), r.stream));
    });
    return {nanoseconds, r.checksum(counts.get(), BINS)};
}

}  // namespace

Reply histogram_u32(const Request& r) { return histogram(r, r.input<u32>(Byte{}), u32(BINS)); }

Reply histogram_u8(const Request& r) { return histogram(r, r.input<u8>(), BINS); }

Reply histogram_f32(const Request& r) { return histogram(r, r.input<float>(Fraction{}), 1.0f); }

// Thrust as people call it: on a `device_vector`, with the default policy and allocator. Each call
// allocates its own temporary storage, and waits for the device by itself.

#include <cuda/std/tuple>
#include <thrust/device_vector.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform_reduce.h>

#include "peer.cuh"

namespace {

using Vector = thrust::device_vector<u32>;

template <class Make = Key>
void fill(const Request& r, Vector& values, Make make = {}) {
    r.fill(values.data().get(), make);
    r.wait();
}

struct Multiply {
    __device__ u32 operator()(cuda::std::tuple<u32, u32> pair) const {
        return cuda::std::get<0>(pair) * cuda::std::get<1>(pair);
    }
};

}  // namespace

Reply thrust_sum(const Request& r) {
    Vector in(r.len);
    fill(r, in);
    u32 total = 0;
    u64 nanoseconds =
        time_on_host(r.iterations, [] {}, [&] { total = thrust::reduce(in.begin(), in.end()); });
    return {nanoseconds, total};
}

Reply thrust_scan(const Request& r) {
    Vector in(r.len), out(r.len);
    fill(r, in);
    u64 nanoseconds = time_on_host(
        r.iterations, [] {}, [&] { thrust::inclusive_scan(in.begin(), in.end(), out.begin()); });
    return {nanoseconds, r.checksum(out.data().get(), r.len)};
}

Reply thrust_sort(const Request& r) {
    Vector keys(r.len);
    u64 nanoseconds = time_on_host(
        r.iterations, [&] { fill(r, keys); }, [&] { thrust::sort(keys.begin(), keys.end()); });
    return {nanoseconds, r.checksum(keys.data().get(), r.len)};
}

Reply thrust_dot(const Request& r) {
    Vector keys(r.len), indices(r.len);
    fill(r, keys);
    fill(r, indices, Index{});
    auto pairs = thrust::make_zip_iterator(keys.begin(), indices.begin());
    u32 total = 0;
    u64 nanoseconds = time_on_host(r.iterations, [] {}, [&] {
        total = thrust::transform_reduce(
            pairs, pairs + r.len, Multiply{}, 0u, cuda::std::plus<u32>{});
    });
    return {nanoseconds, total};
}

// The rows that sort a whole input. A radix sort may leave its result in either of two buffers.

#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_topk.cuh>
#include <thrust/sequence.h>
#include <thrust/transform.h>

#include "case.cuh"

namespace {

struct LowWord {
    __device__ u32 operator()(T item) const { return word(item); }
};

auto in_any_order(cudaStream_t stream) {
    namespace ex = cuda::execution;
    auto needs = ex::require(ex::determinism::not_guaranteed, ex::output_ordering::unsorted);
    return cuda::std::execution::env{cuda::stream_ref{stream}, needs};
}

}  // namespace

constexpr int BITS = 8 * sizeof(T);

CUB(sort, ALL, OVERWRITES, c.sum(sorted[0], c.len),
    cub::DoubleBuffer<T> keys(c.m, c.out);
    CALL(DeviceRadixSort::SortKeys, keys, c.len, 0, BITS, c.stream);
    sorted[0] = keys.Current())
CUB(sort_by_key, NO_FLOAT, OVERWRITES, c.sum(sorted[0], c.len) + c.sum(sorted[1], c.len),
    cub::DoubleBuffer<T> keys(c.m, c.out), values(c.n, c.other);
    CALL(DeviceRadixSort::SortPairs, keys, values, c.len, 0, BITS, c.stream);
    sorted[0] = keys.Current(), sorted[1] = values.Current())
CUB(sort_on, NO_FLOAT, OVERWRITES, c.sum(sorted[0], c.len),
    cub::DoubleBuffer<u32> keys(c.counts, (u32*)c.spare);
    cub::DoubleBuffer<T> values(c.m, c.out);
    thrust::transform(c.policy(), c.m, c.m + c.len, c.counts, LowWord{});
    CALL(DeviceRadixSort::SortPairs, keys, values, c.len, 0, 32, c.stream);
    sorted[0] = values.Current())
CUB(argsort, NO_FLOAT, READS, c.sum(c.places, c.len),
    thrust::sequence(c.policy(), c.spare, c.spare + c.len);
    CALL(DeviceRadixSort::SortPairs, c.a, c.out, c.spare, c.places, c.len, 0, BITS, c.stream))
CUB(sort_by, NO_FLOAT, OVERWRITES, c.sum(c.m, c.len), CALL(DeviceMergeSort::StableSortKeys, c.m, c.len, Less{}, c.stream))
CUB(top_k, ALL, READS, c.sum(c.out, TOP, 0), CALL(DeviceTopK::MaxKeys, c.a, c.out, c.len, TOP, in_any_order(c.stream)))

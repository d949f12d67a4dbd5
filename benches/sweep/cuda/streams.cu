// The rows that move, reduce, scan or select.

#include <cub/cub.cuh>
#include <thrust/count.h>
#include <thrust/equal.h>
#include <thrust/extrema.h>
#include <thrust/fill.h>
#include <thrust/find.h>
#include <thrust/for_each.h>
#include <thrust/gather.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/random.h>
#include <thrust/reverse.h>
#include <thrust/scatter.h>
#include <thrust/shuffle.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include "case.cuh"

namespace {

struct Twice {
    __device__ T operator()(T item) const { return item + item; }
};

struct Subtract {
    __device__ T operator()(T a, T b) const { return a - b; }
};

struct Small {
    __device__ void operator()(T item) const {
        if (word(item) >= 9) __trap();
    }
};

struct Multiply {
    const T *a, *b;
    __device__ T operator()(u32 i) const { return a[i] * b[i]; }
};

struct Start {
    T* items;
    const u32* offsets;
    __device__ T* operator()(u32 i) const { return items + offsets[i]; }
};

struct Bytes {
    const u32* offsets;
    __device__ u32 operator()(u32 i) const { return (offsets[i + 1] - offsets[i]) * sizeof(T); }
};

struct Range {
    T min, max;
};

struct Alone {
    __device__ Range operator()(T item) const { return {item, item}; }
};

struct Wider {
    __device__ Range operator()(Range a, Range b) const {
        return {b.min < a.min ? b.min : a.min, b.max > a.max ? b.max : a.max};
    }
};

template <class F>
auto tabulated(F f) {
    return thrust::make_transform_iterator(thrust::counting_iterator<u32>(0), f);
}

// CUB's levels must hold the end of the range.
using Level = std::conditional_t<sizeof(T) == 1, int, T>;

}  // namespace

#define COUNT (*pinned<u32>())
#define VALUE word(*pinned<T>())

THRUST(assign, NO_FLOAT, READS, c.sum(c.m, c.len), thrust::transform(c.policy(), c.a, c.a + c.len, c.m, Twice{}))
THRUST(update, NO_FLOAT, OVERWRITES, c.sum(c.m, c.len), thrust::transform(c.policy(), c.m, c.m + c.len, c.m, Twice{}))
THRUST(update_with, NO_FLOAT, OVERWRITES, c.sum(c.m, c.len),
       thrust::transform(c.policy(), c.m, c.m + c.len, c.b, c.m, Add{}))
THRUST(fill, NO_FLOAT, READS, c.sum(c.m, c.len), thrust::fill(c.policy(), c.m, c.m + c.len, T(0)))
THRUST(reverse, NO_FLOAT, OVERWRITES, c.sum(c.m, c.len), thrust::reverse(c.policy(), c.m, c.m + c.len))
THRUST(gather, NO_FLOAT, READS, c.sum(c.m, c.len), thrust::gather(c.policy(), c.indices, c.indices + c.len, c.a, c.m))
THRUST(scatter, NO_FLOAT, READS, c.sum(c.m, c.len), thrust::scatter(c.policy(), c.a, c.a + c.len, c.indices, c.m))
THRUST(shuffle, NO_FLOAT, READS, c.sum(c.out, c.len, 0),
       thrust::shuffle_copy(c.policy(), c.a, c.a + c.len, c.out, thrust::default_random_engine(1)))
THRUST(for_each, NO_FLOAT, READS, 0, thrust::for_each(c.policy(), c.a, c.a + c.len, Small{}))
CUB(gather_ranges, NO_FLOAT, READS, c.sum(c.out, c.len),
    CALL(DeviceMemcpy::Batched, tabulated(Start{c.a, c.offsets}), tabulated(Start{c.out, c.offsets}),
         tabulated(Bytes{c.offsets}), c.segments, c.stream))

#define REDUCE CALL(DeviceReduce::Reduce, c.a, c.out, c.len, cuda::std::plus<>{}, T(0), c.stream), c.bring(c.out)
CUB(reduce, ALL, READS, VALUE, REDUCE)
CUB(reproducible_reduce, ALL, READS, VALUE, REDUCE)
CUB(sum, NUMBERS, READS, VALUE, REDUCE)
CUB(dot, NUMBERS, READS, VALUE,
    CALL(DeviceReduce::Sum, tabulated(Multiply{c.a, c.b}), c.out, c.len, c.stream), c.bring(c.out))
CUB(max, NUMBERS, READS, VALUE, CALL(DeviceReduce::Max, c.a, c.out, c.len, c.stream), c.bring(c.out))
CUB(minmax, NUMBERS, READS, word(pinned<Range>()->min) + word(pinned<Range>()->max),
    Range none{cuda::std::numeric_limits<T>::max(), cuda::std::numeric_limits<T>::lowest()};
    CALL(DeviceReduce::TransformReduce, c.a, (Range*)c.out, c.len, Wider{}, Alone{}, none, c.stream),
    c.bring((Range*)c.out))
CUB(argmax, NUMBERS, READS, COUNT,
    CALL(DeviceReduce::ArgMax, c.a, c.out, c.counts, c.len, c.stream), c.bring(c.counts))
THRUST(count, NO_FLOAT, READS, made, made = thrust::count_if(c.policy(), c.a, c.a + c.len, HasBit<1>{}))
CUB(position, NO_FLOAT, READS, COUNT,
    CALL(DeviceFind::FindIf, c.a, c.counts, HasBit<1>{}, c.len, c.stream), c.bring(c.counts))
THRUST(equal, NO_FLOAT, READS, made, made = thrust::equal(c.policy(), c.a, c.a + c.len, c.b))
THRUST(is_sorted, NO_FLOAT, READS, made, made = thrust::is_sorted(c.policy(), c.a, c.a + c.len))
CUB(histogram_even, NUMBERS, READS, c.sum(c.counts, 64),
    CALL(DeviceHistogram::HistogramEven, c.a, c.counts, 65, Level(0), Level(256), int(c.len), c.stream))
CUB(histogram_by_edges, NUMBERS, READS, c.sum(c.counts, 15),
    CALL(DeviceHistogram::HistogramRange, c.a, c.counts, 16, c.edges, int(c.len), c.stream))

#define SCAN CALL(DeviceScan::InclusiveSum, c.a, c.out, c.len, c.stream)
CUB(inclusive_scan, ALL, READS, c.sum(c.out, c.len), SCAN)
CUB(reproducible_scan, ALL, READS, c.sum(c.out, c.len), SCAN)
CUB(exclusive_scan_in_place, NO_FLOAT, OVERWRITES, c.sum(c.m, c.len),
    CALL(DeviceScan::ExclusiveSum, c.m, c.m, c.len, c.stream))
CUB(inclusive_scan_by_key, NO_FLOAT, READS, c.sum(c.out, c.len),
    CALL(DeviceScan::InclusiveSumByKey, c.a, c.b, c.out, c.len, cuda::std::equal_to<>{}, c.stream))
CUB(adjacent_difference, INTEGERS, READS, c.sum(c.out, c.len),
    CALL(DeviceAdjacentDifference::SubtractLeftCopy, c.a, c.out, c.len, Subtract{}, c.stream))
CUB(reduce_by_key, NO_FLOAT, READS, c.sum(c.out, COUNT) + c.sum(c.other, COUNT),
    CALL(DeviceReduce::ReduceByKey, c.a, c.out, c.b, c.other, c.counts, cuda::std::plus<T>{}, c.len, c.stream),
    c.bring(c.counts))
CUB(run_lengths, NO_FLOAT, READS, c.sum(c.out, COUNT) + c.sum(c.places, COUNT),
    CALL(DeviceRunLengthEncode::Encode, c.a, c.out, c.places, c.counts, c.len, c.stream), c.bring(c.counts))

CUB(filter, NO_FLOAT, READS, c.sum(c.out, COUNT),
    CALL(DeviceSelect::If, c.a, c.out, c.counts, c.len, HasBit<1>{}, c.stream), c.bring(c.counts))
CUB(select, NO_FLOAT, READS, c.sum(c.out, COUNT),
    CALL(DeviceSelect::Flagged, c.a, c.flags, c.out, c.counts, c.len, c.stream), c.bring(c.counts))
CUB(unique, NO_FLOAT, READS, c.sum(c.out, COUNT),
    CALL(DeviceSelect::Unique, c.a, c.out, c.counts, c.len, c.stream), c.bring(c.counts))
// It puts the others at the end, from last to first.
CUB(partition, NO_FLOAT, READS, c.sum(c.out, COUNT) + c.sum(c.out + COUNT, c.len - COUNT, -1, c.len - COUNT),
    CALL(DevicePartition::If, c.a, c.out, c.counts, c.len, HasBit<1>{}, c.stream), c.bring(c.counts))
CUB(partition3, NO_FLOAT, READS,
    c.sum(c.out, pinned<uint2>()->x) + c.sum(c.other, pinned<uint2>()->y) +
        c.sum(c.m, c.len - pinned<uint2>()->x - pinned<uint2>()->y),
    CALL(DevicePartition::If, c.a, c.out, c.other, c.m, c.counts, c.len, HasBit<1>{}, HasBit<2>{}, c.stream),
    c.bring((uint2*)c.counts))
CUB(filter_in_place, NO_FLOAT, OVERWRITES, c.sum(c.m, COUNT),
    CALL(DeviceSelect::If, c.m, c.counts, c.len, HasBit<1>{}, c.stream), c.bring(c.counts))

// The rows that search or combine what is sorted, and those of segments.

#include <cub/device/device_merge.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_segmented_scan.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <thrust/binary_search.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/permutation_iterator.h>
#include <thrust/set_operations.h>
#include <thrust/tabulate.h>

#include "case.cuh"

namespace {

using Extreme = cub::KeyValuePair<int, T>;

// CUB counts from the start of each segment.
struct InWhole {
    const Extreme* found;
    const u32* offsets;
    __device__ u64 operator()(u32 i) const { return offsets[i] + found[i].key; }
};

}  // namespace

#define HALVES c.a, c.a + c.half, c.b, c.b + c.half
#define SEGMENTS c.segments, c.offsets, c.offsets + 1

THRUST(lower_bound, NO_FLOAT, READS, c.sum(c.places, c.half / 4),
       auto needles = thrust::make_permutation_iterator(c.b, c.indices);
       thrust::lower_bound(c.policy(), c.a, c.a + c.len, needles, needles + c.half / 4, c.places))
CUB(merge, NO_FLOAT, READS, c.sum(c.out, 2 * c.half),
    CALL(DeviceMerge::MergeKeys, c.a, c.half, c.b, c.half, c.out, Less{}, c.stream))
THRUST(intersection, NO_FLOAT, READS, c.sum(c.out, made), made = thrust::set_intersection(c.policy(), HALVES, c.out) - c.out)
THRUST(union, NO_FLOAT, READS, c.sum(c.out, made), made = thrust::set_union(c.policy(), HALVES, c.out) - c.out)
THRUST(union_by_key, NO_FLOAT, READS, c.sum(c.out, made) + c.sum(c.other, made),
       made = thrust::set_union_by_key(c.policy(), HALVES, c.b + c.half, c.a + c.half, c.out, c.other).first - c.out)

CUB(segment_reduce, NO_FLOAT, READS, c.sum(c.out, c.segments),
    CALL(DeviceSegmentedReduce::Reduce, c.a, c.out, SEGMENTS, cuda::std::plus<>{}, T(0), c.stream))
CUB(segment_scan, NO_FLOAT, READS, c.sum(c.out, c.len),
    CALL(DeviceSegmentedScan::InclusiveSegmentedSum, c.a, c.out, c.offsets, c.offsets + 1, c.segments, c.stream))
CUB(segment_argmax, INTEGERS, READS,
    (thrust::tabulate(c.policy(), c.places, c.places + c.segments, InWhole{(Extreme*)c.spare, c.offsets}),
     c.sum(c.places, c.segments)),
    CALL(DeviceSegmentedReduce::ArgMax, c.a, (Extreme*)c.spare, SEGMENTS, c.stream))
CUB(sorted, NUMBERS, READS, c.sum(c.out, c.len),
    CALL(DeviceSegmentedSort::StableSortKeys, c.a, c.out, c.len, SEGMENTS, c.stream))
CUB(sorted_by_key, INTEGERS, READS, c.sum(c.out, c.len) + c.sum(c.other, c.len),
    CALL(DeviceSegmentedSort::StableSortPairs, c.a, c.out, c.b, c.other, c.len, SEGMENTS, c.stream))

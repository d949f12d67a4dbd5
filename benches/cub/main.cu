// Times CUB, Thrust and CUDA C++ for the GPU benchmark.
//
//   nvcc -O3 -std=c++17 -arch=native -o peer benches/cub/*.cu

#include "serve.cuh"

// clang-format off
#define EACH_WORK(X) \
    X(copy) X(upload) X(download) \
    X(conjugate_gradient) X(queued_launches) X(two_way_copies) \
    X(sum) X(sum_f32) X(scan) X(scan_f32) X(scan_f64)  X(filter) \
    X(histogram_u32) X(histogram_u8) X(histogram_f32) \
    X(sort) X(sort_pairs) X(sort_u64) X(merge_sort) \
    X(segmented_sum) X(segmented_sort) X(reduce_by_key) \
    X(thrust_sum) X(thrust_scan) X(thrust_sort) X(thrust_dot) \
    X(saxpy) X(transpose) X(stencil) X(matrix_product)
// clang-format on

#define DECLARE(name) Reply name(const Request&);
EACH_WORK(DECLARE)

static Reply answer(const std::string& work, const Request& request) {
#define ANSWER(name) \
    if (work == #name) return name(request);
    EACH_WORK(ANSWER)
    fail("`" + work + "` is not a kind of work");
}

int main() { serve(answer); }

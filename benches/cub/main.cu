// Times CUB, Thrust and CUDA C++ for the GPU benchmark, which starts this program once and drives
// it a line at a time.
//
//   request  WORK:VARIANT N ITERATIONS   WORK is one of the names below, and VARIANT a number
//   reply    NANOSECONDS CHECKSUM
//
// The time is the total wall time of the iterations. Each is one call and a stream synchronize; a
// sum or a count also brings its result to pinned host memory. Allocation, one warm-up and
// restoring an input that the work overwrites are not timed.
//
// A bad request or a failed call is explained on stderr, and ends the program with status 1.
//
//   nvcc -O3 -std=c++17 -arch=native -o peer benches/cub/*.cu

#include <sstream>

#include "peer.cuh"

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

static Reply answer(const std::string& line, cudaStream_t stream) {
    std::istringstream words(line);
    std::string work, extra;
    long long variant, len, iterations;
    std::getline(words, work, ':');
    if (!(words >> variant >> len >> iterations) || words >> extra || iterations < 0) {
        fail("`" + line + "` is not WORK:VARIANT N ITERATIONS");
    }
    if (len < 1 || len > INT32_MAX) fail("N is " + std::to_string(len) + ", outside 1..2^31");
    if (variant < 0 || variant > INT32_MAX) fail("VARIANT is outside 0..2^31");

    Request request{stream, u32(len), u32(variant), u64(iterations)};
#define ANSWER(name) \
    if (work == #name) return name(request);
    EACH_WORK(ANSWER)
    fail("`" + work + "` is not a kind of work");
}

int main() {
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (std::string line; std::getline(std::cin, line);) {
        Reply reply = answer(line, stream);
        std::cout << reply.nanoseconds << ' ' << reply.checksum << std::endl;
    }
    CHECK(cudaStreamDestroy(stream));
}

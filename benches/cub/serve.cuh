// The loop of a peer, which a benchmark starts once and drives a line at a time.
//
//   request  WORK:VARIANT N ITERATIONS   VARIANT is a number
//   reply    NANOSECONDS CHECKSUM
//
// The time is the total wall time of the iterations. Each is one call and a stream synchronize; a
// sum or a count also brings its result to pinned host memory. Allocation, one warm-up and
// restoring an input that the work overwrites are not timed.
//
// A bad request or a failed call is explained on stderr, and ends the program with status 1.

#pragma once

#include <sstream>

#include "peer.cuh"

// `answer` takes the work's name and the rest of the request.
template <class Answer>
void serve(Answer answer) {
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (std::string line; std::getline(std::cin, line);) {
        std::istringstream words(line);
        std::string work, extra;
        long long variant, len, iterations;
        std::getline(words, work, ':');
        if (!(words >> variant >> len >> iterations) || words >> extra || iterations < 0) {
            fail("`" + line + "` is not WORK:VARIANT N ITERATIONS");
        }
        if (len < 1 || len > INT32_MAX) fail("N is " + std::to_string(len) + ", outside 1..2^31");
        if (variant < 0 || variant > INT32_MAX) fail("VARIANT is outside 0..2^31");

        Reply reply = answer(work, Request{stream, u32(len), u32(variant), u64(iterations)});
        std::cout << reply.nanoseconds << ' ' << reply.checksum << std::endl;
    }
    CHECK(cudaStreamDestroy(stream));
}

// Copies within the device, and between it and pageable host memory.

#include <vector>

#include "peer.cuh"

Reply copy(const Request& r) {
    auto in = r.input<u32>(), out = on_device<u32>(r.len);
    size_t bytes = r.len * sizeof(u32);
    u64 nanoseconds = r.time([] {}, [&] {
        CHECK(cudaMemcpyAsync(out.get(), in.get(), bytes, cudaMemcpyDeviceToDevice, r.stream));
    });
    return {nanoseconds, r.checksum(out.get(), r.len)};
}

Reply upload(const Request& r) {
    std::vector<u32> host;
    host.reserve(r.len);
    for (u64 i = 0; i < r.len; ++i) host.push_back(key(i));
    auto out = on_device<u32>(r.len);
    u64 nanoseconds = time_on_host(r.iterations, [] {}, [&] {
        CHECK(cudaMemcpy(out.get(), host.data(), r.len * sizeof(u32), cudaMemcpyHostToDevice));
        // The call returns once the last part is staged, which is before it has arrived.
        CHECK(cudaDeviceSynchronize());
    });
    return {nanoseconds, r.checksum(out.get(), r.len)};
}

// Into memory that is allocated, and not touched, in the timed part. Freeing it is not timed.
Reply download(const Request& r) {
    auto in = r.input<u32>();
    r.wait();
    std::unique_ptr<u32[]> host;
    u64 nanoseconds = time_on_host(r.iterations, [&] { host.reset(); }, [&] {
        host.reset(new u32[r.len]);
        CHECK(cudaMemcpy(host.get(), in.get(), r.len * sizeof(u32), cudaMemcpyDeviceToHost));
    });
    u64 checksum = 0;
    for (u64 i = 0; i < r.len; ++i) checksum += host[i] * (i + 1);
    return {nanoseconds, checksum};
}

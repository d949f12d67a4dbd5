// Times the kernels of `users.cl` on PoCL. The benchmark starts this program once, with their
// source as its argument, and drives it a line at a time.
//
//   request  KERNEL N ITERATIONS     N is saxpy's length, or the side of the square
//   reply    NANOSECONDS CHECKSUM
//
// The time is the total wall time of the iterations, each a launch and a wait. Allocation, one
// warm-up and restoring saxpy's output are not timed. Inputs, work-groups and checksums are those
// of `common/users.rs`.
//
// A bad request or a failed call is explained on stderr, and ends the program with status 1.

#define CL_TARGET_OPENCL_VERSION 120

#include <CL/cl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHECK(call) check(call, #call)

typedef struct {
    const char* name;
    cl_uint dimensions;
    // The size of a work-group, and the elements that it covers.
    size_t threads[2], covers[2];
} Work;

static const Work WORKS[] = {
    {"saxpy", 1, {256, 1}, {256, 1}},
    {"transpose", 2, {32, 8}, {32, 32}},
    {"stencil", 2, {32, 8}, {32, 8}},
    {"matrix_product", 2, {16, 16}, {16, 16}},
};

static cl_context context;
static cl_command_queue queue;
static cl_program program;

// They are kept for as long as requests ask for this length.
static size_t len;
static cl_mem first, second, output;

static void fail(const char* message) {
    fprintf(stderr, "PoCL peer: %s\n", message);
    exit(1);
}

static void check(cl_int status, const char* what) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "PoCL peer: %s failed with OpenCL error %d\n", what, status);
    exit(1);
}

static cl_device_id find_device(void) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint i = 0; i < count && i < 16; i++) {
        char version[1024] = "";
        cl_device_id device;
        clGetPlatformInfo(platforms[i], CL_PLATFORM_VERSION, sizeof version, version, NULL);
        if (strstr(version, "PoCL") &&
            clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL) == CL_SUCCESS) {
            char name[1024] = "";
            clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL);
            fprintf(stderr, "%s, on %s\n", version, name);
            return device;
        }
    }
    fail("no OpenCL platform is PoCL with a CPU device");
    return NULL;
}

static uint64_t key(uint64_t i) {
    uint64_t z = (i + 1) * 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
}

static float* map(cl_mem buffer, cl_map_flags flags) {
    cl_int status;
    size_t bytes = len * sizeof(float);
    float* data = clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, 0, bytes, 0, NULL, NULL, &status);
    check(status, "clEnqueueMapBuffer");
    return data;
}

static void unmap(cl_mem buffer, float* data) {
    CHECK(clEnqueueUnmapMemObject(queue, buffer, data, 0, NULL, NULL));
}

static void allocate(size_t wanted) {
    if (len == wanted) return;
    len = wanted;
    cl_mem* buffers[] = {&first, &second, &output};
    for (int which = 0; which < 3; which++) {
        cl_int status;
        if (*buffers[which]) CHECK(clReleaseMemObject(*buffers[which]));
        *buffers[which] = clCreateBuffer(context, 0, len * sizeof(float), NULL, &status);
        check(status, "clCreateBuffer");
        float* data = map(*buffers[which], CL_MAP_WRITE);
        for (size_t i = 0; i < len; i++) data[i] = (key(i) >> (8 * which)) & 24;
        unmap(*buffers[which], data);
    }
}

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static void answer(const Work* work, cl_ulong n, uint64_t iterations) {
    allocate(work->dimensions == 1 ? n : n * n);
    int is_saxpy = strcmp(work->name, "saxpy") == 0;
    cl_int status;
    cl_kernel kernel = clCreateKernel(program, work->name, &status);
    check(status, "clCreateKernel");
    CHECK(clSetKernelArg(kernel, 0, sizeof n, &n));
    CHECK(clSetKernelArg(kernel, 1, sizeof first, &first));
    CHECK(clSetKernelArg(kernel, 2, sizeof output, &output));
    if (is_saxpy) CHECK(clSetKernelArg(kernel, 3, sizeof(float), &(float){2}));
    if (strcmp(work->name, "matrix_product") == 0) {
        CHECK(clSetKernelArg(kernel, 3, sizeof second, &second));
    }
    size_t grid[2];
    for (int axis = 0; axis < 2; axis++) {
        grid[axis] = (n + work->covers[axis] - 1) / work->covers[axis] * work->threads[axis];
    }

    uint64_t nanoseconds = 0, checksum = 0;
    for (uint64_t turn = 0; turn <= iterations; turn++) {
        if (is_saxpy) {
            CHECK(clEnqueueCopyBuffer(queue, second, output, 0, 0, len * sizeof(float), 0, NULL, NULL));
        }
        CHECK(clFinish(queue));
        uint64_t start = now();
        CHECK(clEnqueueNDRangeKernel(queue, kernel, work->dimensions, NULL, grid, work->threads, 0,
                                     NULL, NULL));
        CHECK(clFinish(queue));
        if (turn > 0) nanoseconds += now() - start;
    }
    float* data = map(output, CL_MAP_READ);
    for (size_t i = 0; i < len; i++) checksum += (uint64_t)(int64_t)data[i] * (i + 1);
    unmap(output, data);
    CHECK(clReleaseKernel(kernel));
    printf("%" PRIu64 " %" PRIu64 "\n", nanoseconds, checksum);
    fflush(stdout);
}

int main(int count, const char** arguments) {
    if (count != 2) fail("the only argument must be the source of the kernels");
    cl_int status;
    cl_device_id device = find_device();
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "clCreateContext");
    queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "clCreateCommandQueue");
    program = clCreateProgramWithSource(context, 1, &arguments[1], NULL, &status);
    check(status, "clCreateProgramWithSource");
    if (clBuildProgram(program, 1, &device, "", NULL, NULL) != CL_SUCCESS) {
        static char log[1 << 16] = "the kernels did not compile";
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        fail(log);
    }

    for (char line[256], name[256]; fgets(line, sizeof line, stdin);) {
        uint64_t n, iterations;
        if (sscanf(line, "%255s %" SCNu64 " %" SCNu64, name, &n, &iterations) != 3 || n == 0 ||
            n > UINT32_MAX) {
            fail("a request must be KERNEL N ITERATIONS, with N in 1..2^32");
        }
        const Work *work = WORKS, *end = WORKS + sizeof WORKS / sizeof *WORKS;
        while (work < end && strcmp(work->name, name) != 0) work++;
        if (work == end) fail("a request names no kernel");
        answer(work, n, iterations);
    }
}

extern "C" __global__ void tree_sum(const unsigned* values, unsigned* sums) {
    __shared__ unsigned tile[256];
    unsigned i = threadIdx.x;
    tile[i] = values[blockIdx.x * 256 + i];
    for (unsigned half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (i < half) tile[i] += tile[i + half];
    }
    if (i == 0) sums[blockIdx.x] = tile[0];
}

constexpr int WIDTH = 16, SIDE = 7, PIXELS = SIDE * SIDE;

__device__ float bilinear(const float* image, float x, float y) {
    int at = int(y) * WIDTH + int(x);
    float top = image[at] + (x - int(x)) * (image[at + 1] - image[at]);
    float bottom = image[at + WIDTH] + (x - int(x)) * (image[at + WIDTH + 1] - image[at + WIDTH]);
    return top + (y - int(y)) * (bottom - top);
}

__device__ void tree_sum(float (*values)[3]) {
    int i = threadIdx.x;
    __syncthreads();
    for (int half = PIXELS / 2; half > 1; half /= 2) {
        for (int k = 0; k < 3 && i < half; k++) values[i][k] += values[i + half][k];
        __syncthreads();
    }
}

__global__ void correlate(const float* images, const float* guess, float* zncc) {
    __shared__ float warp[6], means[2], scratch[PIXELS][3];
    int i = threadIdx.x, column = i % SIDE, row = i / SIDE;
    if (i == 0) {
        for (int k = 0; k < 6; k++) warp[k] = guess[k];
    }
    float x = column + warp[0] + warp[1] * column + warp[2] * row;
    float y = row + warp[3] + warp[4] * column + warp[5] * row;
    float f = images[row * WIDTH + column], g;
    if (min(x, y) < 0 || max(x, y) >= WIDTH - 1) g = 0;
    g = bilinear(images + WIDTH * WIDTH, x, y);

    scratch[i][0] = f, scratch[i][1] = g, scratch[i][2] = 0;
    tree_sum(scratch);
    if (i == 0) {
        means[0] = (scratch[0][0] + scratch[1][0]) / PIXELS;
        means[1] = (scratch[0][1] + scratch[1][1]) / PIXELS;
    }
    f -= means[0], g -= means[1];
    scratch[i][0] = f * g, scratch[i][1] = f * f, scratch[i][2] = g * g;
    tree_sum(scratch);
    auto total = [&](int k) { return scratch[0][k] + scratch[1][k]; };
    if (i == 0) *zncc = total(0) / sqrtf(total(1) * total(2));
}

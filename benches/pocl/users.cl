// The kernels of `common/users.rs`, line for line, but with no check on any index.

#define TRANSPOSE_TILE 32
#define TRANSPOSE_ROWS 8
#define PRODUCT_TILE 16

typedef global const float* restrict Input;
typedef global float* restrict Output;

kernel void saxpy(ulong len, Input x, Output y, float a) {
    size_t i = get_global_id(0);
    if (i < len) y[i] = fma(a, x[i], y[i]);
}

kernel void transpose(ulong n, Input from, Output to) {
    local float tile[TRANSPOSE_TILE][TRANSPOSE_TILE + 1];
    size_t at_x = get_local_id(0), at_y = get_local_id(1);
    size_t left = get_group_id(0) * TRANSPOSE_TILE, top = get_group_id(1) * TRANSPOSE_TILE;
    for (size_t step = 0; step < TRANSPOSE_TILE; step += TRANSPOSE_ROWS) {
        size_t x = left + at_x, y = top + at_y + step;
        if (x < n && y < n) tile[at_y + step][at_x] = from[y * n + x];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t step = 0; step < TRANSPOSE_TILE; step += TRANSPOSE_ROWS) {
        size_t x = top + at_x, y = left + at_y + step;
        if (x < n && y < n) to[y * n + x] = tile[at_x][at_y + step];
    }
}

kernel void stencil(ulong n, Input from, Output to) {
    size_t x = get_global_id(0), y = get_global_id(1);
    if (x >= n || y >= n) return;
    size_t i = y * n + x;
    if (x == 0 || y == 0 || x == n - 1 || y == n - 1) {
        to[i] = from[i];
    } else {
        float around = from[i - 1] + from[i + 1] + from[i - n] + from[i + n];
        to[i] = fma(around, 0.125f, 0.5f * from[i]);
    }
}

kernel void matrix_product(ulong n, Input a, Output c, Input b) {
    local float a_tile[PRODUCT_TILE][PRODUCT_TILE], b_tile[PRODUCT_TILE][PRODUCT_TILE];
    size_t x = get_local_id(0), y = get_local_id(1);
    size_t column = get_global_id(0), row = get_global_id(1);
    float sum = 0.0f;
    for (size_t start = 0; start < n; start += PRODUCT_TILE) {
        a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0.0f;
        b_tile[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0.0f;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (size_t k = 0; k < PRODUCT_TILE; k++) sum = fma(a_tile[y][k], b_tile[k][x], sum);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < n && column < n) c[row * n + column] = sum;
}

kernel void tree_sum(global const uint* values, global uint* sums) {
    local uint tile[256];
    uint i = get_local_id(0);
    tile[i] = values[get_global_id(0)];
    for (uint half_width = 128; half_width > 0; half_width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < half_width) tile[i] += tile[i + half_width];
    }
    if (i == 0) sums[get_group_id(0)] = tile[0];
}

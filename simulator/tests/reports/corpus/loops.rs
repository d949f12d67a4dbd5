//! Barriers that are missing in or around loops.

use super::*;

#[kernel]
fn row_sums(t: Thread, rows: &[u32], sums: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    // fix below
    for row in 0..sums.len() {
        tile[t.index()] = rows[row * 64 + t.index()]; // site
        t.sync_block();
        if t.index() == 0 {
            let mut sum = 0;
            for i in 0..64 {
                sum += tile[i]; // site
            }
            sums[row] = sum;
        }
    }
}

#[kernel]
fn row_sums_fixed(t: Thread, rows: &[u32], sums: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    for row in 0..sums.len() {
        tile[t.index()] = rows[row * 64 + t.index()];
        t.sync_block();
        if t.index() == 0 {
            let mut sum = 0;
            for i in 0..64 {
                sum += tile[i];
            }
            sums[row] = sum;
        }
        t.sync_block();
    }
}

case! {
    a_tile_is_refilled_while_it_is_summed: SharedRace,
    [row_sums, row_sums_fixed] on Grid::new(1, 64),
    |d| (&d.iota(192), &mut d.iota(3))
}

#[kernel]
fn tree_sum(t: Thread, values: &[u32], total: &mut [u32]) {
    let mut part = t.shared::<u32, 128>();
    let i = t.index();
    part[i] = values[i];
    t.sync_block();
    let mut half = 64;
    // fix below
    while half > 0 {
        if i < half {
            part[i] += part[i + half]; // site
        }
        half /= 2;
    }
    if i == 0 {
        total[0] = part[0];
    }
}

#[kernel]
fn tree_sum_fixed(t: Thread, values: &[u32], total: &mut [u32]) {
    let mut part = t.shared::<u32, 128>();
    let i = t.index();
    part[i] = values[i];
    t.sync_block();
    let mut half = 64;
    while half > 0 {
        if i < half {
            part[i] += part[i + half];
        }
        half /= 2;
        t.sync_block();
    }
    if i == 0 {
        total[0] = part[0];
    }
}

case! {
    a_tree_sum_has_no_barrier_between_levels: SharedRace,
    [tree_sum, tree_sum_fixed] on Grid::new(1, 128),
    |d| (&d.iota(128), &mut d.iota(1))
}

#[kernel]
fn unrolled_sum(t: Thread, values: &[u32], total: &mut [u32]) {
    let mut part = t.shared::<u32, 128>();
    let i = t.index();
    part[i] = values[i];
    t.sync_block();
    #[unroll]
    for level in (0..7).rev() {
        // fix below
        if i < 1 << level {
            part[i] += part[i + (1 << level)]; // site
        }
    }
    if i == 0 {
        total[0] = part[0];
    }
}

#[kernel]
fn unrolled_sum_fixed(t: Thread, values: &[u32], total: &mut [u32]) {
    let mut part = t.shared::<u32, 128>();
    let i = t.index();
    part[i] = values[i];
    t.sync_block();
    #[unroll]
    for level in (0..7).rev() {
        t.sync_block();
        if i < 1 << level {
            part[i] += part[i + (1 << level)];
        }
    }
    if i == 0 {
        total[0] = part[0];
    }
}

case! {
    an_unrolled_tree_sum_needs_a_barrier_in_each_copy: SharedRace,
    [unrolled_sum, unrolled_sum_fixed] on Grid::new(1, 128),
    |d| (&d.iota(128), &mut d.iota(1))
}

#[kernel]
fn matmul(t: Thread, a: &[u32], b: &[u32], c: &mut [u32], depth: usize) {
    let mut left = t.shared::<u32, 64>();
    let mut right = t.shared::<u32, 64>();
    let Dim3 { x, y, .. } = t.index_3d();
    let mut sum = 0;
    // fix below
    for start in (0..depth).step_by(8) {
        left[y * 8 + x] = a[y * depth + start + x]; // site
        right[y * 8 + x] = b[(start + y) * 8 + x]; // site
        t.sync_block();
        #[unroll]
        for k in 0..8 {
            sum += left[y * 8 + k] * right[k * 8 + x]; // site
        }
    }
    c[y * 8 + x] = sum;
}

#[kernel]
fn matmul_fixed(t: Thread, a: &[u32], b: &[u32], c: &mut [u32], depth: usize) {
    let mut left = t.shared::<u32, 64>();
    let mut right = t.shared::<u32, 64>();
    let Dim3 { x, y, .. } = t.index_3d();
    let mut sum = 0;
    for start in (0..depth).step_by(8) {
        left[y * 8 + x] = a[y * depth + start + x];
        right[y * 8 + x] = b[(start + y) * 8 + x];
        t.sync_block();
        #[unroll]
        for k in 0..8 {
            sum += left[y * 8 + k] * right[k * 8 + x];
        }
        t.sync_block();
    }
    c[y * 8 + x] = sum;
}

case! {
    a_tiled_product_overwrites_its_tiles: SharedRace,
    [matmul, matmul_fixed] on Grid::new(1, (8, 8)),
    |d| (&d.iota(192), &d.iota(192), &mut d.iota(64), 24)
}

#[kernel]
fn diffuse(t: Thread, heat: &mut [u32], steps: u32) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    let mut own = heat[i];
    // fix below
    for _ in 0..steps {
        tile[i] = own; // site
        own = own.midpoint(tile[(i + 1) % 64]); // site, fix
    }
    heat[i] = own;
}

#[kernel]
fn diffuse_fixed(t: Thread, heat: &mut [u32], steps: u32) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    let mut own = heat[i];
    for _ in 0..steps {
        tile[i] = own;
        t.sync_block();
        own = own.midpoint(tile[(i + 1) % 64]);
        t.sync_block();
    }
    heat[i] = own;
}

case! {
    a_loop_with_no_barrier_needs_two: SharedRace,
    [diffuse, diffuse_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(64), 3)
}

#[kernel]
fn prefix(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    tile[i] = data[i]; // site
    let mut sum = 0;
    // fix below
    for j in 0..i {
        sum += tile[j]; // site
    }
    data[i] = sum;
}

#[kernel]
fn prefix_fixed(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    tile[i] = data[i];
    t.sync_block();
    let mut sum = 0;
    for j in 0..i {
        sum += tile[j];
    }
    data[i] = sum;
}

case! {
    the_barrier_belongs_before_a_loop_of_uneven_length: SharedRace,
    [prefix, prefix_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(64))
}

#[kernel]
fn window(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    tile[i] = data[i]; // site
    let mut sum = 0;
    #[unroll]
    for j in 0..4 {
        sum += tile[(i + j) % 64]; // site, fix
    }
    data[i] = sum;
}

#[kernel]
fn window_fixed(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    tile[i] = data[i];
    t.sync_block();
    let mut sum = 0;
    #[unroll]
    for j in 0..4 {
        sum += tile[(i + j) % 64];
    }
    data[i] = sum;
}

case! {
    the_barrier_belongs_before_an_unrolled_loop: SharedRace,
    [window, window_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(64))
}

#[kernel]
fn find_root(t: Thread, roots: &mut [u32]) {
    let mut parent = t.shared::<usize, 64>();
    let mut node = t.index();
    if node > 0 {
        parent[node] = node / 2; // site
    }
    // fix below
    while node != 0 {
        node = parent[node]; // site
    }
    roots[t.index()] = node as u32;
}

#[kernel]
fn find_root_fixed(t: Thread, roots: &mut [u32]) {
    let mut parent = t.shared::<usize, 64>();
    let mut node = t.index();
    if node > 0 {
        parent[node] = node / 2;
    }
    t.sync_block();
    while node != 0 {
        node = parent[node];
    }
    roots[t.index()] = node as u32;
}

case! {
    the_barrier_belongs_before_a_while_loop: SharedRace,
    [find_root, find_root_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(64))
}

#[kernel]
fn scan(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    tile[i] = data[i];
    for level in 0..6 {
        t.sync_block();
        let before = if i >= 1 << level { tile[i - (1 << level)] } else { 0 }; // site
        tile[i] += before; // site, fix
    }
    data[i] = tile[i];
}

#[kernel]
fn scan_fixed(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    tile[i] = data[i];
    for level in 0..6 {
        t.sync_block();
        let before = if i >= 1 << level { tile[i - (1 << level)] } else { 0 };
        t.sync_block();
        tile[i] += before;
    }
    data[i] = tile[i];
}

case! {
    a_scan_updates_in_place: SharedRace,
    [scan, scan_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(64))
}

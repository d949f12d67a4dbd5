//! Shared memory with a block barrier missing.

use super::*;

#[kernel]
fn reverse(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    tile[i] = data[i]; // site
    data[i] = tile[63 - i]; // site, fix
}

#[kernel]
fn reverse_fixed(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    tile[i] = data[i];
    t.sync_block();
    data[i] = tile[63 - i];
}

case! {
    a_tile_is_read_before_it_is_full: SharedRace,
    [reverse, reverse_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(64))
}

#[kernel]
fn histogram(t: Thread, out: &mut [u32]) {
    let mut bins = t.shared::<u32, 64>();
    let i = t.index();
    bins[i] = 0; // site
    t.as_atomic(&mut bins)[(i + 33) % 64].fetch_add(1, Relaxed); // site, fix
    t.sync_block();
    out[i] = bins[i];
}

#[kernel]
fn histogram_fixed(t: Thread, out: &mut [u32]) {
    let mut bins = t.shared::<u32, 64>();
    let i = t.index();
    bins[i] = 0;
    t.sync_block();
    t.as_atomic(&mut bins)[(i + 33) % 64].fetch_add(1, Relaxed);
    t.sync_block();
    out[i] = bins[i];
}

case! {
    bins_are_counted_while_they_are_cleared: SharedRace,
    [histogram, histogram_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(64))
}

#[kernel]
fn centre(t: Thread, pixels: &[u32], centred: &mut [u32]) {
    let mut sums = t.shared::<u32, 25>();
    let mut mean = t.shared::<u32, 1>();
    let (i, at) = (t.index(), t.global_index());
    sums[i] = pixels[at];
    t.sync_block();
    let mut live = 25;
    while live > 1 {
        if i < live / 2 {
            sums[i] += sums[i + live - live / 2];
        }
        live -= live / 2;
        t.sync_block();
    }
    if i == 0 {
        mean[0] = sums[0] / 25; // site
    }
    centred[at] = pixels[at].abs_diff(mean[0]); // site, fix
}

#[kernel]
fn centre_fixed(t: Thread, pixels: &[u32], centred: &mut [u32]) {
    let mut sums = t.shared::<u32, 25>();
    let mut mean = t.shared::<u32, 1>();
    let (i, at) = (t.index(), t.global_index());
    sums[i] = pixels[at];
    t.sync_block();
    let mut live = 25;
    while live > 1 {
        if i < live / 2 {
            sums[i] += sums[i + live - live / 2];
        }
        live -= live / 2;
        t.sync_block();
    }
    if i == 0 {
        mean[0] = sums[0] / 25;
    }
    t.sync_block();
    centred[at] = pixels[at].abs_diff(mean[0]);
}

case! {
    a_mean_is_used_before_it_is_published: SharedRace,
    [centre, centre_fixed] on Grid::new(2, (5, 5)),
    |d| (&d.iota(50), &mut d.iota(50))
}

#[kernel]
fn transpose(t: Thread, from: &[u32], to: &mut [u32]) {
    let mut tile = t.shared::<[u32; 8], 8>();
    let Dim3 { x, y, .. } = t.index_3d();
    tile[y][x] = from[y * 8 + x]; // site
    to[y * 8 + x] = tile[x][y]; // site, fix
}

#[kernel]
fn transpose_fixed(t: Thread, from: &[u32], to: &mut [u32]) {
    let mut tile = t.shared::<[u32; 8], 8>();
    let Dim3 { x, y, .. } = t.index_3d();
    tile[y][x] = from[y * 8 + x];
    t.sync_block();
    to[y * 8 + x] = tile[x][y];
}

case! {
    a_transpose_reads_other_rows_too_soon: SharedRace,
    [transpose, transpose_fixed] on Grid::new(1, (8, 8)),
    |d| (&d.iota(64), &mut d.iota(64))
}

#[kernel]
fn last_of_tile(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    tile[i] = data[i]; // site
    // fix below
    if i == 0 {
        data[0] = tile[63]; // site
    }
}

#[kernel]
fn last_of_tile_fixed(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    tile[i] = data[i];
    t.sync_block();
    if i == 0 {
        data[0] = tile[63];
    }
}

case! {
    the_barrier_belongs_before_a_branch: SharedRace,
    [last_of_tile, last_of_tile_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(64))
}

#[kernel]
fn blur(t: Thread, from: &[u32], to: &mut [u32]) {
    let mut tile = t.shared::<u32, 66>();
    let (i, at) = (t.index(), t.global_index());
    tile[i] = from[at];
    t.sync_block();
    if i < 2 {
        tile[64 + i] = from[at + 64]; // site
    }
    to[at] = tile[i] + tile[i + 1] + tile[i + 2]; // site, fix
}

#[kernel]
fn blur_fixed(t: Thread, from: &[u32], to: &mut [u32]) {
    let mut tile = t.shared::<u32, 66>();
    let (i, at) = (t.index(), t.global_index());
    tile[i] = from[at];
    if i < 2 {
        tile[64 + i] = from[at + 64];
    }
    t.sync_block();
    to[at] = tile[i] + tile[i + 1] + tile[i + 2];
}

case! {
    a_stencil_reads_its_halo_too_soon: SharedRace,
    [blur, blur_fixed] on Grid::new(2, 64),
    |d| (&d.iota(130), &mut d.iota(128))
}

#[kernel]
fn rotate(t: Thread, data: &mut [u32], ragged_block: usize) {
    let mut tile = t.shared::<u32, 32>();
    let (i, at) = (t.index(), t.global_index());
    tile[i] = data[at]; // site
    // fix below
    if t.block_index() == ragged_block {
        data[at] = tile[(i + 1) % 17]; // site
    } else {
        t.sync_block();
        data[at] = tile[(i + 1) % 32];
    }
}

#[kernel]
fn rotate_fixed(t: Thread, data: &mut [u32], ragged_block: usize) {
    let mut tile = t.shared::<u32, 32>();
    let (i, at) = (t.index(), t.global_index());
    tile[i] = data[at];
    if t.block_index() == ragged_block {
        t.sync_block();
        data[at] = tile[(i + 1) % 17];
    } else {
        t.sync_block();
        data[at] = tile[(i + 1) % 32];
    }
}

case! {
    one_block_of_a_thousand_skips_its_barrier: SharedRace,
    [rotate, rotate_fixed] on Grid::new(1000, 32),
    |d| (&mut d.iota(32_000), 617)
}

#[kernel]
fn pack(t: Thread, out: &mut [u32]) {
    let mut bytes = t.dynamic_shared::<u8>();
    let words = t.dynamic_shared::<u32>();
    let i = t.index();
    bytes[i] = i as u8; // site
    // fix below
    if i < 16 {
        out[i] = words[i]; // site
    }
}

#[kernel]
fn pack_fixed(t: Thread, out: &mut [u32]) {
    let mut bytes = t.dynamic_shared::<u8>();
    let words = t.dynamic_shared::<u32>();
    let i = t.index();
    bytes[i] = i as u8;
    t.sync_block();
    if i < 16 {
        out[i] = words[i];
    }
}

case! {
    bytes_are_read_as_words_too_soon: SharedRace,
    [pack, pack_fixed] on Grid::new(1, 64).shared_bytes(64),
    |d| (&mut d.iota(16))
}

#[kernel]
fn sum_fours(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    tile[i] = data[i]; // site
    let [a, b, c, d] = tile.load_vector::<4>(i / 4); // site, fix
    data[i] = a + b + c + d;
}

#[kernel]
fn sum_fours_fixed(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    tile[i] = data[i];
    t.sync_block();
    let [a, b, c, d] = tile.load_vector::<4>(i / 4);
    data[i] = a + b + c + d;
}

case! {
    a_vector_load_takes_in_other_threads_elements: SharedRace,
    [sum_fours, sum_fours_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(64))
}

#[kernel]
fn recycle(t: Thread, out: &mut [u32], straggler: usize) {
    let mut slot = t.shared::<u32, 1>();
    let i = t.index();
    if i == 0 {
        slot[0] = 7;
    }
    t.sync_block();
    for round in 0..2 {
        if round == usize::from(i == straggler) {
            out[i] = slot[0]; // site
        }
        if round == 0 {
            t.sync_block();
        }
    }
    // fix below
    if i == 0 {
        slot[0] = 8; // site
    }
}

#[kernel]
fn recycle_fixed(t: Thread, out: &mut [u32], straggler: usize) {
    let mut slot = t.shared::<u32, 1>();
    let i = t.index();
    if i == 0 {
        slot[0] = 7;
    }
    t.sync_block();
    for round in 0..2 {
        if round == usize::from(i == straggler) {
            out[i] = slot[0];
        }
        t.sync_block();
    }
    if i == 0 {
        slot[0] = 8;
    }
}

case! {
    one_reader_of_a_thousand_is_left_unordered: SharedRace,
    [recycle, recycle_fixed] on Grid::new(1, 1000),
    |d| (&mut d.iota(1000), 617)
}

#[kernel]
fn shift(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    tile[i] = data[i];
    t.sync_block();
    tile[i] = tile[(i + 1) % 64]; // site
    data[i] = tile[i];
}

#[kernel]
fn shift_fixed(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    tile[i] = data[i];
    t.sync_block();
    let next = tile[(i + 1) % 64];
    t.sync_block();
    tile[i] = next;
    data[i] = tile[i];
}

case! {
    a_shift_in_place_needs_a_variable: SharedRace,
    [shift, shift_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(64))
}

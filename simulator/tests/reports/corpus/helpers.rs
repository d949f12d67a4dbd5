//! Races inside device functions.

use super::*;

#[device_fn]
fn block_sum(t: Thread, mut value: u32, scratch: &mut [u32]) -> u32 {
    for level in 0..5 {
        value += t.shuffle_xor(value, 1 << level);
    }
    if t.lane() == 0 {
        scratch[t.warp_index()] = value; // site
    }
    t.sync_block();
    scratch.iter().sum() // site
}

#[kernel]
fn variance(t: Thread, values: &[u32], out: &mut [u32]) {
    let mut scratch = t.shared::<u32, 4>();
    let value = values[t.global_index()];
    let distance = value.abs_diff(block_sum(t, value, &mut scratch) / 128);
    out[t.global_index()] = block_sum(t, distance * distance, &mut scratch) / 128; // fix
}

#[kernel]
fn variance_fixed(t: Thread, values: &[u32], out: &mut [u32]) {
    let mut scratch = t.shared::<u32, 4>();
    let value = values[t.global_index()];
    let distance = value.abs_diff(block_sum(t, value, &mut scratch) / 128);
    t.sync_block();
    out[t.global_index()] = block_sum(t, distance * distance, &mut scratch) / 128;
}

case! {
    two_sums_share_their_scratch: SharedRace,
    [variance, variance_fixed] on Grid::new(2, 128),
    |d| (&d.iota(256), &mut d.iota(256))
}

#[device_fn]
fn broadcast(t: Thread, value: u32) -> u32 {
    let mut slot = t.shared::<u32, 1>();
    if t.index() == 63 {
        slot[0] = value; // site
    }
    slot[0] // site, fix
}

#[device_fn]
fn share_of_last(t: Thread, value: u32) -> u32 {
    100 * value / broadcast(t, value).max(1)
}

#[kernel]
fn normalise(t: Thread, data: &mut [u32]) {
    data[t.index()] = share_of_last(t, data[t.index()]);
}

#[device_fn]
fn broadcast_fixed(t: Thread, value: u32) -> u32 {
    let mut slot = t.shared::<u32, 1>();
    if t.index() == 63 {
        slot[0] = value;
    }
    t.sync_block();
    slot[0]
}

#[device_fn]
fn share_of_last_fixed(t: Thread, value: u32) -> u32 {
    100 * value / broadcast_fixed(t, value).max(1)
}

#[kernel]
fn normalise_fixed(t: Thread, data: &mut [u32]) {
    data[t.index()] = share_of_last_fixed(t, data[t.index()]);
}

case! {
    a_helper_lacks_its_own_barrier: SharedRace,
    [normalise, normalise_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(64))
}

#[device_fn]
fn mirror(t: Thread, value: u32, tile: &mut [u32]) -> u32 {
    tile[t.index()] = value; // site
    t.sync_block();
    tile[63 - t.index()] // site
}

#[kernel]
fn shuffle_rounds(t: Thread, data: &mut [u32], rounds: u32) {
    let mut tile = t.shared::<u32, 64>();
    let mut value = data[t.index()];
    // fix below
    for round in 0..rounds {
        value = mirror(t, value + round, &mut tile);
    }
    data[t.index()] = value;
}

#[kernel]
fn shuffle_rounds_fixed(t: Thread, data: &mut [u32], rounds: u32) {
    let mut tile = t.shared::<u32, 64>();
    let mut value = data[t.index()];
    for round in 0..rounds {
        value = mirror(t, value + round, &mut tile);
        t.sync_block();
    }
    data[t.index()] = value;
}

case! {
    a_helper_is_called_in_a_loop: SharedRace,
    [shuffle_rounds, shuffle_rounds_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(64), 3)
}

#[device_fn]
fn slope(tile: &[u32], i: usize) -> u32 {
    let next = tile[(i + 1) % tile.len()]; // site
    next.abs_diff(tile[i])
}

#[kernel]
fn slopes(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    tile[t.index()] = data[t.index()]; // site
    data[t.index()] = slope(&tile, t.index()); // fix
}

#[kernel]
fn slopes_fixed(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    tile[t.index()] = data[t.index()];
    t.sync_block();
    data[t.index()] = slope(&tile, t.index());
}

case! {
    a_helper_reads_what_its_caller_wrote: SharedRace,
    [slopes, slopes_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(64))
}

//! Lanes that are taken to move together, and masks that are wrong.

use super::*;

#[kernel]
fn warp_sum(t: Thread, values: &[u32], total: &mut [u32]) {
    let mut part = t.shared::<u32, 32>();
    let i = t.index();
    part[i] = values[i];
    t.sync_block();
    // fix below
    for level in (0..5).rev() {
        if i < 1 << level {
            part[i] += part[i + (1 << level)]; // site
        }
    }
    if i == 0 {
        total[0] = part[0];
    }
}

#[kernel]
fn warp_sum_fixed(t: Thread, values: &[u32], total: &mut [u32]) {
    let mut part = t.shared::<u32, 32>();
    let i = t.index();
    part[i] = values[i];
    t.sync_block();
    for level in (0..5).rev() {
        if i < 1 << level {
            part[i] += part[i + (1 << level)];
        }
        t.sync_warp();
    }
    if i == 0 {
        total[0] = part[0];
    }
}

case! {
    a_warp_is_assumed_to_be_in_step: SharedRace,
    [warp_sum, warp_sum_fixed] on Grid::new(1, 32),
    |d| (&d.iota(32), &mut d.iota(1))
}

#[kernel]
fn finish_sum(t: Thread, values: &[u32], total: &mut [u32]) {
    let mut part = t.shared::<u32, 64>();
    let i = t.index();
    part[i] = values[i];
    t.sync_block();
    if i < 32 {
        // fix below
        for level in (0..6).rev() {
            if i < 1 << level {
                part[i] += part[i + (1 << level)]; // site
            }
        }
    }
    if i == 0 {
        total[0] = part[0];
    }
}

#[kernel]
fn finish_sum_fixed(t: Thread, values: &[u32], total: &mut [u32]) {
    let mut part = t.shared::<u32, 64>();
    let i = t.index();
    part[i] = values[i];
    t.sync_block();
    if i < 32 {
        for level in (0..6).rev() {
            if i < 1 << level {
                part[i] += part[i + (1 << level)];
            }
            t.sync_warp();
        }
    }
    if i == 0 {
        total[0] = part[0];
    }
}

case! {
    the_last_warp_of_a_sum_is_assumed_to_be_in_step: SharedRace,
    [finish_sum, finish_sum_fixed] on Grid::new(1, 64),
    |d| (&d.iota(64), &mut d.iota(1))
}

#[kernel]
fn swap_halves(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    tile[i] = data[i]; // site
    t.sync_warp();
    data[i] = tile[i ^ 32]; // site, fix
}

#[kernel]
fn swap_halves_fixed(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    tile[i] = data[i];
    t.sync_block();
    data[i] = tile[i ^ 32];
}

case! {
    a_warp_barrier_does_not_order_two_warps: SharedRace,
    [swap_halves, swap_halves_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(64))
}

#[kernel]
fn swap_pairs(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 32>();
    let i = t.index();
    tile[i] = data[i]; // site
    let odd = t.ballot(data[i] % 2 == 1).count_ones();
    data[i] = tile[i ^ 1] + odd; // site, fix
}

#[kernel]
fn swap_pairs_fixed(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 32>();
    let i = t.index();
    tile[i] = data[i];
    let odd = t.ballot(data[i] % 2 == 1).count_ones();
    t.sync_warp();
    data[i] = tile[i ^ 1] + odd;
}

case! {
    a_vote_orders_no_memory: SharedRace,
    [swap_pairs, swap_pairs_fixed] on Grid::new(1, 32),
    |d| (&mut d.iota(32))
}

#[kernel]
fn mirror_warp(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 32>();
    let i = t.index();
    tile[i] = data[i]; // site
    t.with_mask(0xffff << (i / 16 * 16)).sync_warp();
    data[i] = tile[31 - i]; // site, fix
}

#[kernel]
fn mirror_warp_fixed(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 32>();
    let i = t.index();
    tile[i] = data[i];
    t.sync_warp();
    data[i] = tile[31 - i];
}

case! {
    a_half_warp_barrier_leaves_the_other_half_out: SharedRace,
    [mirror_warp, mirror_warp_fixed] on Grid::new(1, 32),
    |d| (&mut d.iota(32))
}

#[kernel]
fn swap_in_groups(t: Thread, data: &mut [u32]) {
    let group = t.lane() % 4;
    data[t.index()] = t.with_mask(0xff << (8 * group)).shuffle_xor(data[t.index()], 1); // site
}

#[kernel]
fn swap_in_groups_fixed(t: Thread, data: &mut [u32]) {
    let group = t.lane() / 8;
    data[t.index()] = t.with_mask(0xff << (8 * group)).shuffle_xor(data[t.index()], 1);
}

case! {
    a_lane_is_outside_its_mask: WarpMask,
    [swap_in_groups, swap_in_groups_fixed] on Grid::new(1, 32),
    |d| (&mut d.iota(32))
}

#[kernel]
fn count_odd(t: Thread, data: &mut [u32]) {
    let i = t.index();
    if i < 20 {
        data[i] = t.ballot(data[i] % 2 == 1).count_ones(); // site
    }
    t.sync_block(); // site
}

#[kernel]
fn count_odd_fixed(t: Thread, data: &mut [u32]) {
    let i = t.index();
    if i < 20 {
        data[i] = t.with_mask((1 << 20) - 1).ballot(data[i] % 2 == 1).count_ones();
    }
    t.sync_block();
}

case! {
    a_full_mask_is_used_in_a_branch: WarpMask,
    [count_odd, count_odd_fixed] on Grid::new(1, 32),
    |d| (&mut d.iota(32))
}

#[kernel]
fn lead(t: Thread, data: &mut [u32]) {
    let i = t.index();
    let mask = if i < 16 { u32::MAX } else { 0xffff_0001 };
    data[i] = t.with_mask(mask).shuffle(data[i], 0); // site
}

#[kernel]
fn lead_fixed(t: Thread, data: &mut [u32]) {
    let i = t.index();
    let mask = u32::MAX;
    data[i] = t.with_mask(mask).shuffle(data[i], 0);
}

case! {
    lanes_disagree_about_their_mask: WarpMask,
    [lead, lead_fixed] on Grid::new(1, 32),
    |d| (&mut d.iota(32))
}

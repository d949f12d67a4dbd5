//! Values that nothing wrote, bad indices and failed checks.

use super::*;

#[kernel]
fn sum_some(t: Thread, values: &[u32], total: &mut [u32]) {
    let mut part = t.shared::<u32, 2>();
    let i = t.index();
    let mut sum = if i < values.len() { values[i] } else { 0 };
    for level in 0..5 {
        sum += t.shuffle_down(sum, 1 << level);
    }
    if t.lane() == 0 && i < values.len() {
        part[t.warp_index()] = sum;
    }
    t.sync_block();
    if i == 0 {
        let sum = part[0] + part[1]; // site
        total[0] = sum; // site
    }
}

#[kernel]
fn sum_some_fixed(t: Thread, values: &[u32], total: &mut [u32]) {
    let mut part = t.shared::<u32, 2>();
    let i = t.index();
    let mut sum = if i < values.len() { values[i] } else { 0 };
    for level in 0..5 {
        sum += t.shuffle_down(sum, 1 << level);
    }
    if t.lane() == 0 {
        part[t.warp_index()] = sum;
    }
    t.sync_block();
    if i == 0 {
        let sum = part[0] + part[1];
        total[0] = sum;
    }
}

case! {
    an_idle_warp_leaves_its_slot_unset: UninitRead,
    [sum_some, sum_some_fixed] on Grid::new(1, 64),
    |d| (&d.iota(20), &mut d.iota(1))
}

#[kernel]
fn count_bits(t: Thread, out: &mut [u32]) {
    let bins = t.shared::<Atomic<u32>, 32>();
    bins[t.index().count_ones() as usize].fetch_add(1, Relaxed);
    t.sync_block();
    out[t.index()] = bins[t.index()].load(Relaxed); // site
}

#[kernel]
fn count_bits_fixed(t: Thread, out: &mut [u32]) {
    let bins = t.shared::<Atomic<u32>, 32>();
    bins[t.index()].store(0, Relaxed);
    t.sync_block();
    bins[t.index().count_ones() as usize].fetch_add(1, Relaxed);
    t.sync_block();
    out[t.index()] = bins[t.index()].load(Relaxed);
}

case! {
    bins_are_never_cleared: UninitRead,
    [count_bits, count_bits_fixed] on Grid::new(1, 32),
    |d| (&mut d.iota(32))
}

#[kernel]
fn visit(t: Thread, seen: &mut [u32], out: &mut [u32]) {
    // site below
    if seen[t.index()] == 0 {
        out[t.index()] = 1;
    }
}

#[kernel]
fn visit_fixed(t: Thread, seen: &mut [u32], out: &mut [u32]) {
    seen[t.index()] = 0;
    if seen[t.index()] == 0 {
        out[t.index()] = 1;
    }
}

case! {
    a_scratch_vector_decides_a_branch: UninitRead,
    [visit, visit_fixed] on Grid::new(1, 32),
    |d| (&mut d.scratch::<u32>(32).unwrap(), &mut d.iota(32))
}

#[kernel]
fn next_value(t: Thread, data: &mut [u32]) {
    let next = t.shuffle_down(data[t.index()], 1); // site
    data[t.index()] = next; // site
}

#[kernel]
fn next_value_fixed(t: Thread, data: &mut [u32]) {
    let next = t.shuffle_down(data[t.index()], 1);
    data[t.index()] = if t.index() + 1 < t.block_size() { next } else { 0 };
}

case! {
    a_shuffle_reads_a_lane_that_the_block_lacks: UninitRead,
    [next_value, next_value_fixed] on Grid::new(1, 20),
    |d| (&mut d.iota(20))
}

#[kernel]
fn sum_warps(t: Thread, total: &mut [u32]) {
    let mut part = t.shared::<u32, 8>();
    let i = t.index();
    if t.lane() == 0 {
        part[t.warp_index()] = i as u32;
    }
    t.sync_block();
    if i < 32 {
        let mut sum = part[i]; // site
        for level in 0..5 {
            sum += t.shuffle_down(sum, 1 << level);
        }
        if i == 0 {
            total[0] = sum;
        }
    }
}

#[kernel]
fn sum_warps_fixed(t: Thread, total: &mut [u32]) {
    let mut part = t.shared::<u32, 8>();
    let i = t.index();
    if t.lane() == 0 {
        part[t.warp_index()] = i as u32;
    }
    t.sync_block();
    if i < 32 {
        let mut sum = if i < 8 { part[i] } else { 0 };
        for level in 0..5 {
            sum += t.shuffle_down(sum, 1 << level);
        }
        if i == 0 {
            total[0] = sum;
        }
    }
}

case! {
    a_warp_reads_past_the_partial_sums: OutOfBounds,
    [sum_warps, sum_warps_fixed] on Grid::new(1, 256),
    |d| (&mut d.iota(1))
}

#[kernel]
fn scale(t: Thread, data: &mut [u32]) {
    let at = t.global_index();
    if at <= data.len() {
        data[at] *= 3; // site
    }
}

#[kernel]
fn scale_fixed(t: Thread, data: &mut [u32]) {
    let at = t.global_index();
    if at < data.len() {
        data[at] *= 3;
    }
}

case! {
    the_last_block_has_surplus_threads: OutOfBounds,
    [scale, scale_fixed] on Grid::covering(100, 64),
    |d| (&mut d.iota(100))
}

#[kernel]
fn differences(t: Thread, values: &[u32], out: &mut [u32]) {
    let next = t.index() + 1;
    // SAFETY: the simulator, which alone runs this, checks every access.
    out[t.index()] = unsafe { *values.get_unchecked(next) }; // site
}

#[kernel]
fn differences_fixed(t: Thread, values: &[u32], out: &mut [u32]) {
    let next = (t.index() + 1) % values.len();
    // SAFETY: the simulator, which alone runs this, checks every access.
    out[t.index()] = unsafe { *values.get_unchecked(next) };
}

case! {
    an_unchecked_index_is_still_checked: OutOfBounds,
    [differences, differences_fixed] on Grid::new(1, 32),
    |d| (&d.iota(32), &mut d.iota(32))
}

#[kernel]
fn digits(t: Thread, out: &mut [u32], number: u32) {
    let mut digits = [0; 4];
    let (mut rest, mut count) = (number, 0);
    while rest > 0 {
        digits[count] = rest % 10; // site
        rest /= 10;
        count += 1;
    }
    out[t.index()] = digits[count - 1];
}

#[kernel]
fn digits_fixed(t: Thread, out: &mut [u32], number: u32) {
    let mut digits = [0; 10];
    let (mut rest, mut count) = (number, 0);
    while rest > 0 {
        digits[count] = rest % 10;
        rest /= 10;
        count += 1;
    }
    out[t.index()] = digits[count - 1];
}

case! {
    a_local_array_overflows: OutOfBounds,
    [digits, digits_fixed] on Grid::new(1, 1),
    |d| (&mut d.iota(1), 12_345)
}

#[kernel]
fn average(t: Thread, sums: &mut [u32], counts: &[u32]) {
    sums[t.index()] /= counts[t.index()]; // site
}

#[kernel]
fn average_fixed(t: Thread, sums: &mut [u32], counts: &[u32]) {
    sums[t.index()] /= counts[t.index()].max(1);
}

case! {
    an_empty_group_is_averaged: Fault,
    [average, average_fixed] on Grid::new(1, 32),
    |d| (&mut d.iota(32), &d.iota(32))
}

#[device_fn]
fn exact_half(value: u32) -> u32 {
    assert!(value.is_multiple_of(2), "the value must be even"); // site
    value / 2
}

#[kernel]
fn halve(t: Thread, data: &mut [u32]) {
    data[t.index()] = exact_half(data[t.index()]);
}

#[kernel]
fn halve_fixed(t: Thread, data: &mut [u32]) {
    data[t.index()] = exact_half(data[t.index()] & !1);
}

case! {
    an_assertion_fails_in_a_helper: Fault,
    [halve, halve_fixed] on Grid::new(1, 32),
    |d| (&mut d.iota(32))
}

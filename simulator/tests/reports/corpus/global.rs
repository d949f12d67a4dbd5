//! Races in global memory, and lost updates.

use super::*;

#[kernel]
fn append(t: Thread, list: &mut [u32], count: &mut [u32]) {
    list[count[0] as usize] = t.index() as u32; // site
    count[0] += 1; // site
}

#[kernel]
fn append_fixed(t: Thread, list: &mut [u32], count: &[Atomic<u32>]) {
    list[count[0].fetch_add(1, Relaxed) as usize] = t.index() as u32;
}

case! {
    a_list_grows_by_a_plain_counter: GlobalRace,
    [append, append_fixed] on Grid::new(1, 10),
    |d| (&mut d.iota(10), &mut d.iota(1))
}

#[kernel]
fn count_digits(t: Thread, values: &[u32], bins: &mut [u32]) {
    let digit = values[t.global_index()] as usize % 10;
    bins[digit] += 1; // site
}

#[kernel]
fn count_digits_fixed(t: Thread, values: &[u32], bins: &[Atomic<u32>]) {
    let digit = values[t.global_index()] as usize % 10;
    bins[digit].fetch_add(1, Relaxed);
}

case! {
    a_histogram_loses_counts: GlobalRace,
    [count_digits, count_digits_fixed] on Grid::new(4, 64),
    |d| (&d.iota(256), &mut d.iota(10))
}

#[kernel]
fn largest(t: Thread, values: &[u32], best: &mut [u32]) {
    let value = values[t.global_index()];
    // site below
    if value > best[0] {
        best[0] = value; // site
    }
}

#[kernel]
fn largest_fixed(t: Thread, values: &[u32], best: &[Atomic<u32>]) {
    let value = values[t.global_index()];
    best[0].fetch_max(value, Relaxed);
}

case! {
    a_maximum_is_checked_and_then_written: GlobalRace,
    [largest, largest_fixed] on Grid::new(2, 32),
    |d| (&d.iota(64), &mut d.iota(1))
}

#[kernel]
fn gather_flags(t: Thread, out: &mut [u32]) {
    let mut flags = t.shared::<u32, 1>();
    if t.index() == 0 {
        flags[0] = 0;
    }
    t.sync_block();
    flags[0] |= 1 << t.lane(); // site
    t.sync_block();
    if t.index() == 0 {
        out[0] = flags[0];
    }
}

#[kernel]
fn gather_flags_fixed(t: Thread, out: &mut [u32]) {
    let mut flags = t.shared::<u32, 1>();
    if t.index() == 0 {
        flags[0] = 0;
    }
    t.sync_block();
    t.as_atomic(&mut flags)[0].fetch_or(1 << t.lane(), Relaxed);
    t.sync_block();
    if t.index() == 0 {
        out[0] = flags[0];
    }
}

case! {
    a_shared_counter_loses_flags: SharedRace,
    [gather_flags, gather_flags_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(1))
}

#[kernel]
fn number(t: Thread, out: &mut [u32]) {
    out[t.index()] = t.global_index() as u32; // site
}

#[kernel]
fn number_fixed(t: Thread, out: &mut [u32]) {
    out[t.global_index()] = t.global_index() as u32;
}

case! {
    every_block_writes_the_first_blocks_elements: GlobalRace,
    [number, number_fixed] on Grid::new(4, 32),
    |d| (&mut d.iota(128))
}

#[kernel]
fn smooth(t: Thread, data: &mut [u32], out: &mut [u32]) {
    let at = t.global_index();
    let next = data[at + 1]; // site
    t.sync_block();
    data[at] = next; // site
    out[at] = next;
}

#[kernel]
fn smooth_fixed(t: Thread, data: &mut [u32], out: &mut [u32]) {
    let at = t.global_index();
    let next = data[at + 1];
    t.sync_block();
    out[at] = next;
}

case! {
    a_block_barrier_does_not_order_two_blocks: GlobalRace,
    [smooth, smooth_fixed] on Grid::new(2, 32),
    |d| (&mut d.iota(65), &mut d.iota(64))
}

#[kernel]
fn reverse_in_place(t: Thread, data: &mut [u32]) {
    let other = data[63 - t.index()]; // site
    data[t.index()] = other; // site, fix
}

#[kernel]
fn reverse_in_place_fixed(t: Thread, data: &mut [u32]) {
    let other = data[63 - t.index()];
    t.sync_block();
    data[t.index()] = other;
}

case! {
    global_memory_needs_a_barrier_too: GlobalRace,
    [reverse_in_place, reverse_in_place_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(64))
}

#[kernel]
fn fill_groups(t: Thread, out: &mut [u32]) {
    out.store_vector(t.index(), [0; 4]); // site
    out[(4 * t.index() + 6) % 128] = 1; // site, fix
}

#[kernel]
fn fill_groups_fixed(t: Thread, out: &mut [u32]) {
    out.store_vector(t.index(), [0; 4]);
    out[4 * t.index() + 2] = 1;
}

case! {
    a_vector_store_covers_another_threads_element: GlobalRace,
    [fill_groups, fill_groups_fixed] on Grid::new(1, 32),
    |d| (&mut d.iota(128))
}

#[kernel]
fn count_threads(t: Thread, total: &mut [u32]) {
    if t.global_index() == 0 {
        total[0] = 0; // site
    }
    t.sync_block();
    t.as_atomic(total)[0].fetch_add(1, Relaxed); // site
}

#[kernel]
fn count_threads_fixed(t: Thread, total: &mut [u32]) {
    t.as_atomic(total)[0].fetch_add(1, Relaxed);
}

case! {
    a_total_is_cleared_by_the_kernel_that_adds_to_it: GlobalRace,
    [count_threads, count_threads_fixed] on Grid::new(4, 32),
    |d| (&mut d.iota(1))
}

//! Barriers that some threads miss, and waits that never end.

use super::*;

#[kernel]
fn uneven(t: Thread, out: &mut [u32]) {
    let mut slots = t.shared::<u32, 64>();
    let i = t.index();
    if t.warp_index() == 0 {
        t.sync_block(); // site
    }
    slots[i] = i as u32;
    t.sync_block(); // site
    out[i] = slots[63 - i];
}

#[kernel]
fn uneven_fixed(t: Thread, out: &mut [u32]) {
    let mut slots = t.shared::<u32, 64>();
    let i = t.index();
    slots[i] = i as u32;
    t.sync_block();
    out[i] = slots[63 - i];
}

case! {
    some_warps_pass_one_barrier_more: BarrierDivergence,
    [uneven, uneven_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(64))
}

#[kernel]
fn reverse_some(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    if i >= data.len() {
        return; // site
    }
    tile[i] = data[i];
    t.sync_block(); // site
    data[i] = tile[data.len() - 1 - i];
}

#[kernel]
fn reverse_some_fixed(t: Thread, data: &mut [u32]) {
    let mut tile = t.shared::<u32, 64>();
    let i = t.index();
    if i < data.len() {
        tile[i] = data[i];
    }
    t.sync_block();
    if i < data.len() {
        data[i] = tile[data.len() - 1 - i];
    }
}

case! {
    surplus_threads_return_before_a_barrier: BarrierDivergence,
    [reverse_some, reverse_some_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(40))
}

#[kernel]
fn double(t: Thread, data: &mut [u32]) {
    for i in (t.index()..data.len()).step_by(64) {
        data[i] *= 2;
        t.sync_block(); // site
    }
} // site

#[kernel]
fn double_fixed(t: Thread, data: &mut [u32]) {
    for start in (0..data.len()).step_by(64) {
        if start + t.index() < data.len() {
            data[start + t.index()] *= 2;
        }
        t.sync_block();
    }
}

case! {
    a_strided_loop_holds_a_barrier: BarrierDivergence,
    [double, double_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(100))
}

#[kernel]
fn grid_barrier(t: Thread, arrived: &[Atomic<u32>], out: &mut [u32]) {
    if t.index() == 0 {
        arrived[0].fetch_add(1, AcqRel);
        while (arrived[0].load(Acquire) as usize) < t.grid_size() {} // site
        out[t.block_index()] = 1;
    }
    t.sync_block();
}

#[kernel]
fn grid_barrier_fixed(t: Thread, arrived: &[Atomic<u32>], out: &mut [u32]) {
    if t.index() == 0 {
        arrived[0].fetch_add(1, AcqRel);
        out[t.block_index()] = 1;
    }
    t.sync_block();
}

case! {
    a_grid_barrier_has_more_blocks_than_fit: Deadlock,
    [grid_barrier, grid_barrier_fixed] on Grid::new(100, 32),
    |d| (&mut d.iota(1), &mut d.iota(100))
}

#[kernel]
fn add_unless_first(t: Thread, lock: &[Atomic<u32>], total: &mut [u32]) {
    while lock[0].swap(1, Acquire) != 0 {} // site
    if t.block_index() == 0 {
        return;
    }
    total[0] += 1;
    lock[0].store(0, Release);
}

#[kernel]
fn add_unless_first_fixed(t: Thread, lock: &[Atomic<u32>], total: &mut [u32]) {
    while lock[0].swap(1, Acquire) != 0 {}
    if t.block_index() == 0 {
        lock[0].store(0, Release);
        return;
    }
    total[0] += 1;
    lock[0].store(0, Release);
}

case! {
    a_lock_is_kept_on_an_early_return: Deadlock,
    [add_unless_first, add_unless_first_fixed] on Grid::new(3, 1),
    |d| (&mut d.iota(1), &mut d.iota(1))
}

#[kernel]
fn chain(t: Thread, tickets: &[Atomic<u32>], turn: &[Atomic<u32>]) {
    tickets[0].fetch_add(1, Relaxed);
    let place = t.block_index() as u32;
    // site below
    while turn[0].load(Acquire) != place {
        t.sleep(20);
    }
    turn[0].store(place + 1, Release);
}

#[kernel]
fn chain_fixed(t: Thread, tickets: &[Atomic<u32>], turn: &[Atomic<u32>]) {
    let place = tickets[0].fetch_add(1, Relaxed);
    while turn[0].load(Acquire) != place {
        t.sleep(20);
    }
    turn[0].store(place + 1, Release);
}

case! {
    a_chain_counts_on_the_order_of_blocks: Deadlock,
    [chain, chain_fixed] on Grid::new(100, 1),
    |d| (&mut d.iota(1), &mut d.iota(1))
}

//! Atomics whose orderings or scopes are too weak.

use super::*;

#[kernel]
fn last_block(t: Thread, parts: &mut [u32], done: &[Atomic<u32>], total: &mut [u32]) {
    parts[t.block_index()] = t.block_index() as u32 + 1; // site
    t.fence(AcqRel, Scope::Device);
    // fix below
    if done[0].fetch_add(1, Relaxed) as usize == t.grid_size() - 1 {
        total[0] = parts.iter().sum(); // site
    }
}

#[kernel]
fn last_block_fixed(t: Thread, parts: &mut [u32], done: &[Atomic<u32>], total: &mut [u32]) {
    parts[t.block_index()] = t.block_index() as u32 + 1;
    t.fence(AcqRel, Scope::Device);
    if done[0].fetch_add(1, Relaxed) as usize == t.grid_size() - 1 {
        t.fence(AcqRel, Scope::Device);
        total[0] = parts.iter().sum();
    }
}

case! {
    the_last_block_does_not_acquire: GlobalRace,
    [last_block, last_block_fixed] on Grid::new(4, 1),
    |d| (&mut d.iota(4), &mut d.iota(1), &mut d.iota(1))
}

#[kernel]
fn publish(t: Thread, data: &mut [u32], ready: &[Atomic<u32>]) {
    if t.block_index() == 0 {
        data[0] = 42; // site
        ready[0].store(1, Relaxed); // fix
    } else {
        while ready[0].load(Acquire) == 0 {}
        data[1] = data[0]; // site
    }
}

#[kernel]
fn publish_fixed(t: Thread, data: &mut [u32], ready: &[Atomic<u32>]) {
    if t.block_index() == 0 {
        data[0] = 42;
        ready[0].store(1, Release);
    } else {
        while ready[0].load(Acquire) == 0 {}
        data[1] = data[0];
    }
}

case! {
    a_flag_is_set_without_a_release: GlobalRace,
    [publish, publish_fixed] on Grid::new(2, 1),
    |d| (&mut d.iota(2), &mut d.iota(1))
}

#[kernel]
fn locked_add(t: Thread, lock: &[Atomic<u32>], total: &mut [u32]) {
    while lock[0].compare_and_swap(0, 1, Relaxed) != 0 {} // fix
    total[0] += t.block_index() as u32 + 1; // site
    lock[0].store(0, Relaxed); // fix
}

#[kernel]
fn locked_add_fixed(t: Thread, lock: &[Atomic<u32>], total: &mut [u32]) {
    while lock[0].compare_and_swap(0, 1, Acquire) != 0 {}
    total[0] += t.block_index() as u32 + 1;
    lock[0].store(0, Release);
}

case! {
    a_lock_has_neither_half: GlobalRace,
    [locked_add, locked_add_fixed] on Grid::new(4, 1),
    |d| (&mut d.iota(1), &mut d.iota(1))
}

#[kernel]
fn fenced(t: Thread, data: &mut [u32], ready: &[Atomic<u32>]) {
    if t.block_index() == 0 {
        data[0] = 42; // site
        t.fence(Release, Scope::Block); // fix
        ready[0].store(1, Relaxed);
    } else {
        while ready[0].load(Acquire) == 0 {}
        data[1] = data[0]; // site
    }
}

#[kernel]
fn fenced_fixed(t: Thread, data: &mut [u32], ready: &[Atomic<u32>]) {
    if t.block_index() == 0 {
        data[0] = 42;
        t.fence(Release, Scope::Device);
        ready[0].store(1, Relaxed);
    } else {
        while ready[0].load(Acquire) == 0 {}
        data[1] = data[0];
    }
}

case! {
    a_fence_covers_only_its_block: GlobalRace,
    [fenced, fenced_fixed] on Grid::new(2, 1),
    |d| (&mut d.iota(2), &mut d.iota(1))
}

#[kernel]
fn tally(t: Thread, total: &[Atomic<u32>]) {
    total[0].scope(Scope::Block).fetch_add(t.index() as u32, Relaxed); // site, fix
}

#[kernel]
fn tally_fixed(t: Thread, total: &[Atomic<u32>]) {
    total[0].fetch_add(t.index() as u32, Relaxed);
}

case! {
    an_atomic_covers_only_its_block: GlobalRace,
    [tally, tally_fixed] on Grid::new(2, 32),
    |d| (&mut d.iota(1))
}

#[kernel]
fn announce(t: Thread, data: &mut [u32], ready: &[Atomic<u32>]) {
    let i = t.index();
    if t.block_index() == 0 {
        data[i] = 7; // site
        // fix below
        if i == 0 {
            ready[0].store(1, Release);
        }
    } else {
        while ready[0].load(Acquire) == 0 {}
        data[64 + i] = data[i]; // site
    }
}

#[kernel]
fn announce_fixed(t: Thread, data: &mut [u32], ready: &[Atomic<u32>]) {
    let i = t.index();
    if t.block_index() == 0 {
        data[i] = 7;
        t.sync_block();
        if i == 0 {
            ready[0].store(1, Release);
        }
    } else {
        while ready[0].load(Acquire) == 0 {}
        data[64 + i] = data[i];
    }
}

case! {
    a_block_is_announced_before_all_its_threads_have_written: GlobalRace,
    [announce, announce_fixed] on Grid::new(2, 64),
    |d| (&mut d.iota(128), &mut d.iota(1))
}

#[kernel]
fn receive(t: Thread, data: &mut [u32], ready: &[Atomic<u32>]) {
    let i = t.index();
    if t.block_index() == 0 {
        data[i] = 7; // site
        t.sync_block();
        if i == 0 {
            ready[0].store(1, Release);
        }
    } else {
        if i == 0 {
            while ready[0].load(Acquire) == 0 {}
        }
        data[64 + i] = data[i]; // site, fix
    }
}

#[kernel]
fn receive_fixed(t: Thread, data: &mut [u32], ready: &[Atomic<u32>]) {
    let i = t.index();
    if t.block_index() == 0 {
        data[i] = 7;
        t.sync_block();
        if i == 0 {
            ready[0].store(1, Release);
        }
    } else {
        if i == 0 {
            while ready[0].load(Acquire) == 0 {}
        }
        t.sync_block();
        data[64 + i] = data[i];
    }
}

case! {
    a_block_reads_before_its_leader_has_acquired: GlobalRace,
    [receive, receive_fixed] on Grid::new(2, 64),
    |d| (&mut d.iota(128), &mut d.iota(1))
}

#[kernel]
fn retire(t: Thread, table: &mut [u32], readers: &[Atomic<u32>], out: &mut [u32], hasty: usize) {
    out[t.block_index()] = table[0]; // site
    let before = if t.block_index() == hasty {
        readers[0].fetch_add(1, Acquire) // fix
    } else {
        readers[0].fetch_add(1, AcqRel)
    };
    if before as usize == t.grid_size() - 1 {
        table[0] = 1; // site
    }
}

#[kernel]
fn retire_fixed(
    t: Thread,
    table: &mut [u32],
    readers: &[Atomic<u32>],
    out: &mut [u32],
    hasty: usize,
) {
    out[t.block_index()] = table[0];
    let before = if t.block_index() == hasty {
        t.fence(Release, Scope::Device);
        readers[0].fetch_add(1, Acquire)
    } else {
        readers[0].fetch_add(1, AcqRel)
    };
    if before as usize == t.grid_size() - 1 {
        table[0] = 1;
    }
}

case! {
    one_reading_block_of_a_thousand_does_not_release: GlobalRace,
    [retire, retire_fixed] on Grid::new(1000, 1),
    |d| (&mut d.iota(1), &mut d.iota(1), &mut d.iota(1000), 617)
}

#[kernel]
fn hand_over(t: Thread, out: &mut [u32]) {
    let mut slot = t.shared::<u32, 1>();
    let ready = t.shared::<Atomic<u32>, 1>();
    if t.index() == 0 {
        ready[0].store(0, Relaxed);
    }
    t.sync_block();
    if t.index() == 0 {
        slot[0] = 42; // site
        ready[0].store(1, Release);
    } else if t.index() == 32 {
        while ready[0].load(Relaxed) == 0 {} // fix
        out[0] = slot[0]; // site
    }
}

#[kernel]
fn hand_over_fixed(t: Thread, out: &mut [u32]) {
    let mut slot = t.shared::<u32, 1>();
    let ready = t.shared::<Atomic<u32>, 1>();
    if t.index() == 0 {
        ready[0].store(0, Relaxed);
    }
    t.sync_block();
    if t.index() == 0 {
        slot[0] = 42;
        ready[0].store(1, Release);
    } else if t.index() == 32 {
        while ready[0].load(Acquire) == 0 {}
        out[0] = slot[0];
    }
}

case! {
    a_warp_hands_over_through_a_relaxed_flag: SharedRace,
    [hand_over, hand_over_fixed] on Grid::new(1, 64),
    |d| (&mut d.iota(1))
}

//! Atomics and fences.

use warpsafe::{
    Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst},
    Result,
    prelude::*,
};

use crate::Subject;

const THREADS: usize = 48;
const CELLS: usize = 8;

/// Whole numbers around zero, whose sums are exact in every type.
#[device_fn]
fn operand<T: Number>(i: usize) -> T {
    (i as i32 * 7 % 23 - 9).cast::<T>()
}

#[device_fn]
fn update_numbers<T: Number>(t: Thread, cells: &[Atomic<T>], seen: &mut [T]) {
    let (i, value) = (t.index(), operand::<T>(t.index()));
    cells[0].fetch_add(value, Relaxed);
    cells[1].fetch_sub(value, Release);
    cells[2].scope(Scope::Block).fetch_min(value, Acquire);
    cells[3].scope(Scope::System).fetch_max(value, SeqCst);
    seen[i] = cells[4].swap(i.cast(), AcqRel);
    seen[THREADS + i] = cells[5].fetch_add(T::ONE, Relaxed);
    loop {
        let old = cells[6].load(Acquire);
        if cells[6].compare_exchange(old, old + T::ONE, AcqRel, Acquire).is_ok() {
            break;
        }
    }
    if i == 5 {
        cells[7].store(T::ONE, Release);
        assert!(cells[7].compare_and_swap(T::ZERO, value, Relaxed) == T::ONE);
        assert!(cells[7].compare_and_swap(T::ONE, value, SeqCst) == T::ONE);
    }
}

#[kernel]
fn numbers<T: Number>(t: Thread, cells: &mut [T], seen: &mut [T], Const(shared): Const<bool>) {
    if shared {
        let (staged, i) = (t.shared::<Atomic<T>, CELLS>(), t.index());
        if i < CELLS {
            staged[i].store(cells[i], Relaxed);
        }
        t.sync_block();
        update_numbers(t, &staged, seen);
        t.sync_block();
        if i < CELLS {
            cells[i] = staged[i].load(SeqCst);
        }
    } else {
        update_numbers(t, t.as_atomic(cells), seen);
    }
}

fn check_numbers<T: Number, B: Backend>(device: &Device<B>) -> Result<()> {
    let (start, operands) = (60.cast::<T>(), || (0..THREADS).map(operand::<T>));
    let sum: i64 = (0..THREADS).map(operand::<i64>).sum();
    let sorted = |values: &[T]| {
        let mut values = Vec::from_iter(values.iter().map(|value| value.cast::<usize>()));
        values.sort();
        values
    };
    for shared in [false, true] {
        // The cells start at an odd offset, between neighbours that must not change.
        let (mut cells, mut seen) =
            (device.upload(&[start; CELLS + 2])?, device.zeros(2 * THREADS)?);
        numbers(cells.slice_mut(1..=CELLS), &mut seen, Const(shared))
            .launch(device, Grid::new(1, THREADS))?;
        let (cells, seen) = (cells.to_vec()?, seen.to_vec()?);
        let (least, most) = (operands().fold(start, T::min), operands().fold(start, T::max));
        let counted = (60 + THREADS).cast();
        let (added, taken) = ((60 + sum).cast(), (60 - sum).cast());
        assert_eq!(cells[..5], [start, added, taken, least, most]);
        assert_eq!(cells[6..], [counted, counted, operand(5), start]);
        let swapped = [&seen[..THREADS], &cells[5..6]].concat();
        assert_eq!(sorted(&swapped), Vec::from_iter((0..THREADS).chain([60])));
        assert_eq!(sorted(&seen[THREADS..]), Vec::from_iter(60..60 + THREADS));
    }
    Ok(())
}

#[kernel]
fn bitwise<T: Integer>(t: Thread, cells: &[Atomic<T>]) {
    let bit = T::ONE << (t.global_index() as u32 * 3 % T::BITS);
    if t.index() < 3 {
        cells[0].fetch_and(!bit, Relaxed);
        cells[1].fetch_or(bit, AcqRel);
    }
    cells[2].fetch_xor(bit, Relaxed);
}

fn check_integers<T: Integer, B: Backend>(device: &Device<B>) -> Result<()> {
    let mut expected = [!T::ZERO, T::ZERO, T::ONE];
    let mut cells = device.upload(&expected)?;
    bitwise(&mut cells).launch(device, Grid::new(2, 21))?;
    for i in 0..42 {
        let bit = T::ONE << (i * 3 % T::BITS);
        let own = if i % 21 < 3 { bit } else { T::ZERO };
        expected = [expected[0] & !own, expected[1] | own, expected[2] ^ bit];
    }
    assert_eq!(cells.to_vec()?, expected);
    check_numbers::<T, B>(device)
}

fn narrow_integers<B: Backend>(device: &Subject<B>) -> Result<()> {
    check_integers::<u8, B>(device)?;
    check_integers::<i8, B>(device)?;
    check_integers::<u16, B>(device)?;
    check_integers::<i16, B>(device)
}

fn wide_integers<B: Backend>(device: &Subject<B>) -> Result<()> {
    check_integers::<u32, B>(device)?;
    check_integers::<i32, B>(device)?;
    check_integers::<u64, B>(device)?;
    check_integers::<i64, B>(device)
}

fn floats<B: Backend>(device: &Subject<B>) -> Result<()> {
    check_numbers::<f32, B>(device)?;
    check_numbers::<f64, B>(device)
}

#[kernel]
fn histogram(t: Thread, counts: &[Atomic<u16>]) {
    counts[t.global_index() % counts.len()].fetch_add(1, Relaxed);
}

fn many_blocks_lose_no_update<B: Backend>(device: &Subject<B>) -> Result<()> {
    let blocks = if device.is_simulated() { 21 } else { 700 };
    let mut counts = device.zeros(7)?;
    histogram(&mut counts).launch(device, Grid::new(blocks, 100))?;
    assert_eq!(counts.to_vec()?, [blocks / 7 * 100; 7]);
    Ok(())
}

#[device_fn]
fn locked(lock: &Atomic<u32>, counter: &mut u32) {
    while lock.compare_exchange(0, 1, Acquire, Relaxed).is_err() {}
    *counter += 1;
    lock.store(0, Release);
}

#[kernel]
fn count_under_locks(t: Thread, lock: &[Atomic<u32>], counts: &mut [u32]) {
    let own_lock = t.shared::<Atomic<u32>, 1>();
    if t.index() == 0 {
        own_lock[0].store(0, Relaxed);
    }
    t.sync_block();
    locked(&own_lock[0], &mut counts[1 + t.block_index()]);
    if t.index() % 32 < 2 {
        locked(&lock[0], &mut counts[0]);
    }
}

fn spin_locks_within_and_between_blocks<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (mut lock, mut counts) = (device.zeros(1)?, device.zeros(5)?);
    count_under_locks(&mut lock, &mut counts).launch(device, Grid::new(4, 40))?;
    assert_eq!(counts.to_vec()?, [16, 40, 40, 40, 40]);
    Ok(())
}

/// Each block waits for the one with the ticket before its own, and adds to that one's plain data.
#[kernel]
fn relay(t: Thread, state: &[Atomic<u32>], values: &mut [(u64, u8)]) {
    let ticket = state[0].fetch_add(1, Relaxed);
    while state[1].load(Relaxed) != ticket {
        t.sleep(100);
    }
    t.fence(Acquire, Scope::Device);
    let before = values[ticket as usize];
    values[ticket as usize + 1] =
        t.read_words(&t.to_words((before.0 + ticket as u64, before.1 ^ 1)));
    t.fence(Release, Scope::Device);
    state[1].store(ticket + 1, Relaxed);
}

fn fences_publish_plain_data<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (mut state, mut values) = (device.zeros(2)?, device.zeros(102)?);
    relay(&mut state, &mut values).launch(device, Grid::new(101, 1))?;
    assert_eq!(values.get(101)?, (5050, 1));
    Ok(())
}

#[kernel]
fn meet_twice(t: Thread, arrived: &[Atomic<u32>], values: &mut [u32]) {
    let (own, blocks) = (t.block_index(), t.grid_size());
    let meet = |round: u32| {
        t.sync_block();
        if t.index() == 0 {
            arrived[0].fetch_add(1, AcqRel);
            while arrived[0].load(Acquire) < round * blocks as u32 {}
        }
        t.sync_block();
    };
    meet(1);
    let next = values[(own + 1) % blocks];
    meet(2);
    if t.index() == 0 {
        values[own] = next;
    }
}

/// More blocks than most machines have cores.
fn a_barrier_across_blocks<B: Backend>(device: &Subject<B>) -> Result<()> {
    for (blocks, threads) in [(8, 64), (50, 1)] {
        let (mut arrived, mut values) =
            (device.zeros(1)?, device.upload(&Vec::from_iter(0..blocks))?);
        // Where blocks starve, none can wait for another.
        if device.capabilities().starves_blocks {
            let launch = meet_twice(&mut arrived, &mut values);
            assert_eq!(launch.resident_blocks(device, Grid::new(1, threads))?, 1);
            continue;
        }
        meet_twice(&mut arrived, &mut values)
            .launch(device, Grid::new(blocks as usize, threads))?;
        assert_eq!(values.to_vec()?, Vec::from_iter((1..blocks).chain([0])));
    }
    Ok(())
}

#[kernel]
fn add_each(t: Thread, terms: &[f32], sums: &[Atomic<f32>]) {
    sums[t.index()].fetch_add(terms[t.index()], Relaxed);
}

fn atomic_sums_keep_subnormals<B: Backend>(device: &Subject<B>) -> Result<()> {
    let sizes = [0.0, 1e-45, 1e-39, f32::MIN_POSITIVE, 1.5e-38, 1e-33, 1e-31, 2e-31, 1e-30, 1.0];
    let sizes = sizes.into_iter().filter(|&it| device.keeps_subnormals() || it >= 1e-30);
    let values = Vec::from_iter(sizes.flat_map(|it| [it, -it, -it.next_up()]));
    let pairs = values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b)));
    let (before, terms): (Vec<f32>, Vec<f32>) = pairs.unzip();
    let mut sums = device.upload(&before)?;
    add_each(&device.upload(&terms)?, &mut sums).launch(device, Grid::new(1, terms.len()))?;
    for ((a, b), sum) in before.into_iter().zip(terms).zip(sums.to_vec()?) {
        assert_eq!(sum.to_bits(), (a + b).to_bits(), "{a:e} + {b:e}");
    }
    Ok(())
}

topic!(language::atomics:
    a_barrier_across_blocks, atomic_sums_keep_subnormals,
    narrow_integers, wide_integers, floats, many_blocks_lose_no_update,
    spin_locks_within_and_between_blocks, fences_publish_plain_data,
);

//! The memory that a launch takes, against the memory that its kernel touches, and what it leaves.
//!
//! All that a launch allocates counts: histories, owners, snapshots, registers and shared memory.

// The macros expand to paths under `::warpsafe`.
extern crate warpsafe_core as warpsafe;

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::{
        LazyLock, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Instant,
};

use warpsafe::{Result, prelude::*};
use warpsafe_algorithms::prelude::*;
use warpsafe_simulator::Simulator;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

fn count(layout: Layout) {
    PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
}

// SAFETY: every call is passed on to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout);
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[kernel]
fn increment<T: Number>(t: Thread, values: &mut [T], len: usize) {
    for i in (t.global_index()..len).step_by(t.global_size()) {
        values[i] += T::ONE;
    }
}

/// Each bin is hit twice, by threads that are far apart.
#[kernel]
fn histogram(t: Thread, bins: &[Atomic<u32>]) {
    let hash = (t.global_index() as u32).wrapping_mul(0x9e37_79b9);
    bins[(hash ^ hash >> 15) as usize % bins.len()].fetch_add(1, Ordering::Relaxed);
}

/// Each block writes its tile, and the last to finish adds to all of them.
#[kernel]
fn meet<T: Number>(t: Thread, values: &mut [T], finished: &[Atomic<u32>]) {
    let mut ticket = t.shared::<u32, 1>();
    for i in (t.global_index()..values.len()).step_by(t.global_size()) {
        values[i] = i.cast::<T>();
    }
    t.sync_block();
    if t.index() == 0 {
        ticket[0] = finished[0].fetch_add(1, Ordering::AcqRel);
    }
    t.sync_block();
    if ticket[0] as usize == t.grid_size() - 1 {
        for i in (t.index()..values.len()).step_by(t.block_size()) {
            values[i] += T::ONE;
        }
    }
}

#[kernel]
fn one_word_in_64(t: Thread, values: &mut [u32]) {
    values[t.global_index() * 64] += 1;
}

#[kernel]
fn release_each(t: Thread, flags: &[Atomic<u32>]) {
    flags[t.global_index()].store(1, Ordering::Release);
}

/// The bytes that each case touches.
const BYTES: usize = 2 << 20;
const WORDS: usize = BYTES / 4;

/// Gives the peak of what `launch` allocates, as a multiple of the bytes that it touches.
fn measure(name: &str, touched: usize, launch: impl FnOnce() -> Result<()>) -> Result<f64> {
    let (before, start) = (LIVE.load(Relaxed), Instant::now());
    PEAK.store(before, Relaxed);
    launch()?;
    let ratio = (PEAK.load(Relaxed) - before) as f64 / touched as f64;
    println!("{name:42} {ratio:5.1} times {} KiB, in {:.2?}", touched >> 10, start.elapsed());
    Ok(ratio)
}

fn of_elements<T: Number>(device: &Device<Simulator>) -> Result<[f64; 3]> {
    let (len, name) = (BYTES / size_of::<T>(), std::any::type_name::<T>());
    let (mut values, mut finished) = (device.zeros::<T>(len)?, device.zeros::<u32>(1)?);
    Ok([
        measure(&format!("{name}, a thread for each"), BYTES, || {
            increment(&mut values, len).launch(device, Grid::covering(len, 256))
        })?,
        measure(&format!("{name}, one block for all"), BYTES, || {
            increment(&mut values, len).launch(device, Grid::new(1, 256))
        })?,
        measure(&format!("{name}, blocks that meet"), BYTES, || {
            meet(&mut values, &mut finished).launch(device, Grid::new(64, 256))
        })?,
    ])
}

/// Lets one test run at a time, since the allocator counts for the whole process.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: LazyLock<Mutex<()>> = LazyLock::new(|| {
        // Each host thread holds a block, so their number must not depend on the machine.
        rayon::ThreadPoolBuilder::new().num_threads(2).build_global().unwrap();
        Mutex::default()
    });
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has a warning, an access that no thread reaches, and an error if `out` is too short.
#[kernel]
fn untidy(t: Thread, out: &mut [u32], Const(value): Const<u32>) {
    out[1] = value;
    if t.block_index() > 5 {
        out[0] = 0;
    }
}

/// `WARPSAFE_FOOTPRINT_SCALE=100` makes it 200,000 kernels and a million launches.
#[test]
fn a_simulator_does_not_grow_with_its_kernels_or_its_launches() -> Result<()> {
    let _alone = alone();
    let scale = std::env::var("WARPSAFE_FOOTPRINT_SCALE").map_or(1, |it| it.parse().unwrap());
    let device = Device::new(Simulator::default().coverage(true));
    let peak = |values: &mut dyn Iterator<Item = u32>| -> Result<usize> {
        PEAK.store(0, Relaxed);
        for (turn, value) in values.enumerate() {
            let mut out = device.zeros(if turn % 100 == 0 { 1 } else { 2 })?;
            let launched = untidy(&mut out, Const(value)).launch(&device, Grid::new(2, 1));
            assert_eq!(launched.map_err(|it| it.findings().len()).is_err(), out.len() == 1);
        }
        Ok(PEAK.load(Relaxed))
    };
    // The device's cache of programs is full after 1024.
    let full = peak(&mut (0..1100))?;
    let after_kernels = peak(&mut (1100..1100 + 2000 * scale))?;
    let settled = peak(&mut std::iter::repeat_n(0, 200))?;
    let after_launches = peak(&mut std::iter::repeat_n(0, 10_000 * scale as usize))?;
    println!("peaks in bytes: {full} and {after_kernels}, then {settled} and {after_launches}");
    assert!(after_kernels < full + (256 << 10) && after_launches < settled + (64 << 10));

    for reports in [device.backend().take_warnings(), device.backend().unreached()] {
        assert_eq!(Vec::from_iter(reports.iter().map(|it| it.findings().len())), [1]);
    }
    Ok(())
}

#[test]
fn a_launch_takes_at_most_16_times_the_memory_that_it_touches() -> Result<()> {
    let _alone = alone();
    let device = &Device::new(Simulator::default());
    let (bytes, halves) = (of_elements::<u8>(device)?, of_elements::<u16>(device)?);
    let mut ratios = [bytes, halves, of_elements::<u32>(device)?].concat();

    let mut bins = device.zeros::<u32>(WORDS)?;
    ratios.push(measure("atomics all over a buffer", BYTES, || {
        histogram(&mut bins).launch(device, Grid::covering(2 * WORDS, 256))
    })?);

    let mut huge = device.scratch::<u32>(1 << 28)?;
    huge.slice_mut(..WORDS).fill(0)?;
    ratios.push(measure("a small part of a buffer of 1 GiB", BYTES, || {
        increment(&mut huge, WORDS).launch(device, Grid::covering(WORDS, 256))
    })?);

    ratios.push(measure("scattered words, by their 256-byte pages", BYTES, || {
        one_word_in_64(&mut huge).launch(device, Grid::covering(WORDS / 64, 256))
    })?);

    // The results and scratch buffers that these allocate count as well.
    let keys: Vec<u32> = (0..WORDS as u32).map(|i| i.wrapping_mul(0x9e37_79b9)).collect();
    let mut keys = device.upload(&keys)?;
    ratios.push(measure("inclusive_scan", 2 * BYTES, || keys.inclusive_scan(Sum).map(drop))?);
    ratios.push(measure("sort", 2 * BYTES, || keys.sort())?);

    assert!(ratios.iter().all(|&ratio| ratio <= 16.0), "{ratios:.1?}");

    // Beyond the bound: each place that holds a release also holds its thread's vector clock.
    let mut flags = device.zeros::<u32>(WORDS / 8)?;
    let ratio = measure("a release in each word", BYTES / 8, || {
        release_each(&mut flags).launch(device, Grid::covering(WORDS / 8, 256))
    })?;
    assert!(ratio <= 100.0);
    Ok(())
}

//! What Rust does without a word in the source: coercions, inference, copies and wrapping.

use warpsafe::{Fault, Ordering::Acquire, Result, prelude::*};

use crate::Subject;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Tally {
    count: u32,
}

#[device_fn]
impl Tally {
    fn plus(self, more: u32) -> u32 {
        self.count + more
    }
}

#[device_fn]
fn copy_of(number: &u32) -> u32 {
    *number
}

#[device_fn]
fn bump(number: &mut u32) -> u32 {
    *number += 100;
    1
}

#[device_fn]
fn shorter<'a>(number: &'a &'a u32) -> &'a u32 {
    number
}

#[allow(clippy::needless_borrow, reason = "the coercion is what is tested")]
fn a_coerced_reference_is_read_at_once<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..3, |mut x: u32| {
        let reference = &x;
        let read = |number: &u32| *number;
        let typed: &u32 = &reference;
        let old = (copy_of(&reference), *typed, read(&reference), *shorter(&reference));
        x += 10;
        (old.0 + 1, old.1 + 1, old.2 + 1, old.3 + 1, x)
    });
    Ok(())
}

#[allow(clippy::needless_borrow, reason = "the coercion is what is tested")]
fn a_coerced_reference_is_stored_and_written<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..3, |x: u32| {
        let mut out = [7, 7];
        let reference = &x;
        out[x as usize % 2] = copy_of(&reference);
        out
    });
    agree!(device, 0..3, |mut x: u32| {
        let mut reference = &mut x;
        bump(&mut reference);
        x
    });
    Ok(())
}

fn a_receiver_is_copied_before_the_arguments<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..2, |i: usize| {
        let mut tallies = [Tally { count: 1 }, Tally { count: 2 }];
        let chosen = &tallies[i];
        chosen.plus(bump(&mut tallies[i].count))
    });
    agree!(device, 0..2, |i: usize| {
        let mut tallies = [Tally { count: 1 }, Tally { count: 2 }];
        let chosen = &tallies[i];
        chosen.plus(if i > 0 { tallies[0].plus(bump(&mut tallies[i].count)) } else { 5 })
    });
    Ok(())
}

#[allow(clippy::unnecessary_cast, reason = "the cast gives the type")]
fn literals_take_their_type_from_their_use<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..3, |x: u64| x + { 3_000_000_000 } as u64);
    agree!(device, 0..3, |n: usize| {
        let large: u64 = (0..n).map(|_| 3_000_000_000).sum();
        (large, (1..20).product::<u64>(), (0..n).map(|_| 0.1).sum::<f32>())
    });
    Ok(())
}

fn a_move_closure_keeps_its_own_state<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..3, |mut x: u32| {
        let mut next = move || {
            x += 1;
            x
        };
        (next(), next(), x)
    });
    Ok(())
}

fn an_open_range_never_ends<B: Backend>(device: &Subject<B>) -> Result<()> {
    let last = op!(|n: usize| (250u8..).zip(0..n).fold((0, 0), |_, pair| pair));
    assert_eq!(super::map(device, &[3, 10], last)?, [(252, 2), (3, 9)]);
    Ok(())
}

#[allow(clippy::needless_borrow, reason = "it keeps the range")]
fn a_borrowed_range_is_advanced<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..6, |n: u32| {
        let mut range = 0..n;
        ((&mut range).take(2).sum::<u32>(), range.sum::<u32>())
    });
    Ok(())
}

#[kernel]
#[allow(noop_method_call, reason = "it clones the reference")]
fn add_through_clone(_: Thread, counters: &[Atomic<u32>]) {
    let counter = &counters[0];
    counter.clone().fetch_add(1, Ordering::Relaxed);
}

fn a_cloned_reference_is_the_same_atomic<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut counters = device.zeros(1)?;
    add_through_clone(&mut counters).launch(device, Grid::new(1, 3))?;
    assert_eq!(counters.to_vec()?, [3]);
    Ok(())
}

#[kernel]
fn count_spins(t: Thread, state: &[Atomic<u64>]) {
    if t.index() == 32 {
        state[state.len()].store(1, Ordering::Release);
    }
    for spins in 0u64.. {
        if state[0].load(Acquire) > spins {
            break;
        }
    }
}

fn a_fault_ends_a_counted_spin_loop<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut state = device.zeros(1)?;
    let report = device.report(count_spins(&mut state).launch(device, Grid::new(1, 64)));
    assert_eq!(report.findings()[0].fault, Some(Fault::IndexOutOfBounds { index: 1, len: 1 }));
    Ok(())
}

#[device_fn]
fn applied_twice<T: Element>(value: T, f: impl Fn(T) -> T) -> T {
    f(f(value))
}

fn a_closure_takes_its_types_from_the_function<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[kernel]
    fn step(_t: Thread, pairs: &mut [(u32, u32)]) {
        pairs[0] = applied_twice(pairs[0], |pair| (pair.1, pair.0 + pair.1));
    }
    let mut pairs = device.upload(&[(2, 3)])?;
    step(&mut pairs).launch(device, Grid::new(1, 1))?;
    assert_eq!(pairs.get(0)?, (5, 8));
    Ok(())
}

topic!(language::meaning:
    a_closure_takes_its_types_from_the_function,
    a_coerced_reference_is_read_at_once, a_coerced_reference_is_stored_and_written,
    a_receiver_is_copied_before_the_arguments, literals_take_their_type_from_their_use,
    a_move_closure_keeps_its_own_state, an_open_range_never_ends, a_borrowed_range_is_advanced,
    a_cloned_reference_is_the_same_atomic, a_fault_ends_a_counted_spin_loop,
);

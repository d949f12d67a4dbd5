//! Faults inside kernels: what they say, what they mark, and that they never hang.

use warpsafe::{
    Error, Fault, FindingKind,
    Ordering::{Acquire, Relaxed, Release},
    Result,
    prelude::*,
};

use super::{apply, assert_works};
use crate::Subject;

/// Checks the fault of a closure for one input, and that it names the line of this call.
#[track_caller]
fn faults<T: Element, U: Element, B: Backend>(
    device: &Subject<B>,
    input: T,
    f: impl Fn(Val<T>) -> Val<U>,
    expected: Fault,
) {
    let (input, mut output) = (device.upload(&[input]).unwrap(), device.zeros(1).unwrap());
    let report = device.report(apply(&input, &mut output, f).launch(device, Grid::new(1, 32)));
    let (finding, call) = (&report.findings()[0], std::panic::Location::caller());
    assert_eq!((report.kernel(), &finding.fault), ("apply", &Some(expected)));
    assert_eq!((&*finding.sites[0].file, finding.sites[0].line), (call.file(), call.line()));
    assert_works(device);
}

fn outside(index: u64, len: u64) -> Fault {
    Fault::IndexOutOfBounds { index, len }
}

fn says(message: &str) -> Fault {
    Fault::Assertion { message: message.into() }
}

fn indices_out_of_bounds<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (whole, empty) = (device.upload(&[0u32; 64])?, device.zeros::<u32>(0)?);
    let part = whole.slice(1..8);
    faults(device, 7, op!(|i| part[i]), outside(7, 7));
    faults(device, 0, op!(|i| empty[i]), outside(0, 0));
    faults(device, 1 << 32, op!(|i| whole[i]), outside(1 << 32, 64));
    faults(device, 0usize, op!(|i| whole[i - 1]), outside(u64::MAX, 64));
    faults(device, 3usize, op!(|i| [i, 1, 2][i]), outside(3, 3));
    faults(device, 2, op!(|i| [[1, 2], [3, 4]][0][i]), outside(2, 2));
    faults(device, 2, op!(|i| whole[4..6][i]), outside(2, 2));
    faults(device, 1, op!(|i| part.load_vector::<4>(i)), outside(1, 1));
    faults(device, 8, op!(|i| part[..i].len()), Fault::RangeOutOfBounds { end: 8, len: 7 });
    faults(device, 5, op!(|i| part[i..4].len()), Fault::RangeBackwards { start: 5, end: 4 });
    Ok(())
}

#[allow(clippy::modulo_one, reason = "it is meant to fault")]
fn divisions_with_no_result<B: Backend>(device: &Subject<B>) -> Result<()> {
    faults(device, 0u8, op!(|x| 1 / x), Fault::DivisionByZero);
    faults(device, 0i64, op!(|x| 1 % x), Fault::DivisionByZero);
    faults(device, 7u32, |x| x / 0, Fault::DivisionByZero);
    faults(device, 0u32, op!(|x| 9u32.div_ceil(x)), Fault::DivisionByZero);
    faults(device, 0u32, |x| x.rem_euclid(x), Fault::DivisionByZero);
    faults(device, -1, op!(|x| i8::MIN / x), Fault::DivisionOverflow);
    faults(device, i32::MIN, op!(|x| x % -1), Fault::DivisionOverflow);
    faults(device, i64::MIN, |x| x / -1, Fault::DivisionOverflow);
    Ok(())
}

fn failed_assertions<B: Backend>(device: &Subject<B>) -> Result<()> {
    faults(device, 3u32, op!(|x| assert!(x.pow(2) < 9)), says("x.pow(2) < 9"));
    faults(device, 3, op!(|x| assert_eq!(x, 4)), says("x == 4 (left: 3, right: 4)"));
    let (limit, filled) = (0.5, says("2.2 > 0.5"));
    faults(device, 2.25, op!(|x| assert!(x < limit, "{x:.1} > {}", limit)), filled);
    faults(device, [1u8, 255], op!(|x| assert!(x[0] > 1, "{x:x?} {{}}")), says("[1, ff] {}"));
    faults(device, 3, op!(|x| assert_ne!(x, 3, "no")), says("no (left: 3, right: 3)"));
    faults(device, 3, op!(|x| if x > 2 { panic!("large") } else { x }), says("large"));
    faults(device, 0u32, |x| x.ilog2(), says("`ilog2` needs a number above zero"));
    Ok(())
}

#[kernel]
fn write_at(t: Thread, input: &[u32], output: &mut [u32], at: usize) {
    output[at + t.index()] = input[0] + 1;
}

fn a_faulting_store_is_skipped<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (input, mut output) = (device.upload(&[4])?, device.zeros(4)?);
    device.report(write_at(&input, output.slice_mut(..2), 2).launch(device, Grid::new(1, 2)));
    output.clear_fault();
    assert_eq!(output.to_vec()?, [0; 4]);
    Ok(())
}

/// Copies the elements at five indices, of which `skipped` has a bit for those to leave out.
#[kernel]
fn copy_each(_t: Thread, input: &[u32], output: &mut [u32], at: [usize; 5], skipped: u32) {
    output[0] = input[at[0]];
    for k in 1..4 {
        if skipped >> k & 1 == 0 {
            output[k] = input[at[k]];
        }
    }
    output[4] = if skipped < 16 { input[at[4]] } else { input[at[0]] + 100 };
}

/// A backend may make neighbouring checks together, but that must not show.
fn the_first_failed_check_ends_the_thread<B: Backend>(device: &Subject<B>) -> Result<()> {
    let input = device.upload(&[10, 11, 12, 13, 14])?;
    for (bad, skipped) in (0..32).flat_map(|bad| [0, 0b00110, 0b11000].map(|it| (bad, it))) {
        let at: [usize; 5] = std::array::from_fn(|k| k + ((bad >> k & 1) << 32));
        let first = (0..5).find(|k| (bad & !skipped) >> k & 1 == 1);
        let mut output = device.zeros(5)?;
        let launched =
            copy_each(&input, &mut output, at, skipped as u32).launch(device, Grid::new(1, 1));
        if let Some(k) = first {
            let report = device.report(launched);
            assert_eq!(report.findings()[0].fault, Some(outside(at[k] as u64, 5)));
            output.clear_fault();
        } else {
            launched?;
        }
        let expected = (0..5).map(|k| match (k, skipped >> k & 1) {
            _ if first.is_some_and(|first| k >= first) => 0,
            (_, 0) => 10 + k as u32,
            (4, _) => 110,
            _ => 0,
        });
        assert_eq!(output.to_vec()?, Vec::from_iter(expected), "{bad:05b} and {skipped:05b}");
    }
    Ok(())
}

#[track_caller]
fn assert_marked<T: std::fmt::Debug>(read: Result<T>) {
    let error = read.expect_err("the vector has a mark");
    assert_eq!(error.findings()[0].fault, Some(outside(9, 2)), "{error}");
}

fn a_fault_marks_what_it_may_have_spoiled<B: Backend>(device: &Subject<B>) -> Result<()> {
    let one = Grid::new(1, 1);
    let (input, mut spoiled) = (device.upload(&[4, 4])?, device.zeros(2)?);
    let (mut derived, mut apart) = (device.zeros(2)?, device.zeros(2)?);
    let launched = write_at(&input, &mut spoiled, 9).launch(device, one);
    // A backend that queues launches does not know of the fault yet.
    if let Err(error) = write_at(&spoiled, &mut derived, 0).launch(device, one) {
        assert_marked(Err::<(), _>(error));
    }
    write_at(&input, &mut apart, 0).launch(device, one)?;
    let copy = spoiled.clone();

    assert_eq!((input.to_vec()?, apart.to_vec()?), (vec![4, 4], vec![5, 0]));
    assert_marked(spoiled.to_vec());
    assert_marked(spoiled.get(1));
    assert_marked(derived.to_vec());
    assert_marked(copy.to_vec());
    device.assert_returned(launched);
    assert_marked(spoiled.to_vec());

    spoiled.set(0, 1)?;
    assert_marked(spoiled.get(0));
    spoiled.resize(500, 0)?;
    assert_marked(spoiled.to_vec());
    spoiled.fill(0x0102)?;
    derived.copy_from_host(&[7, 8])?;
    assert_eq!((spoiled.get(499)?, derived.to_vec()?), (0x0102, vec![7, 8]));
    drop(copy);
    assert_eq!(device.zeros::<u32>(2)?.to_vec()?, [0, 0]);
    device.synchronize()
}

fn a_launch_on_spoiled_input_does_nothing<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (input, mut spoiled) = (device.upload(&[4])?, device.scratch(2)?);
    let (mut second, mut third) = (device.upload(&[7; 600])?, device.upload(&[8; 600])?);
    let launched = write_at(&input, &mut spoiled, 9).launch(device, Grid::new(1, 1));
    let grid = Grid::new(1, 600);
    for later in [
        write_at(&spoiled, &mut second, 0).launch(device, grid),
        write_at(&second, &mut third, 0).launch(device, grid),
    ] {
        // A backend that queues launches does not know of the fault yet.
        later.unwrap_or_else(|error| assert_marked(Err::<(), _>(error)));
    }
    for (mut output, before) in [(second, 7), (third, 8)] {
        assert_marked(output.to_vec());
        output.clear_fault();
        assert_eq!(output.to_vec()?, [before; 600]);
    }
    device.assert_returned(launched);
    Ok(())
}

fn a_mark_survives_many_launches<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (mut good, mut spoiled) = (device.upload(&[0])?, device.zeros(2)?);
    let launched = write_at(&good, &mut spoiled, 9).launch(device, Grid::new(1, 1));
    for _ in 0..200 {
        let mut next = device.scratch(1)?;
        write_at(&good, &mut next, 0).launch(device, Grid::new(1, 1))?;
        good = next;
    }
    assert_eq!(good.get(0)?, 200);
    assert_marked(spoiled.to_vec());
    device.assert_returned(launched);
    Ok(())
}

#[kernel]
fn refuse(_t: Thread, number: u32) {
    assert!(number == 0, "number {number}");
}

fn no_fault_is_lost_or_repeated<B: Backend>(device: &Subject<B>) -> Result<()> {
    let one = Grid::new(1, 1);
    let (input, mut spoiled) = (device.upload(&[4])?, device.zeros(2)?);
    let launched = write_at(&input, &mut spoiled, 9).launch(device, one);
    assert_marked(launched.and_then(|()| spoiled.to_vec()));

    let mut errors = Vec::from_iter((1..4).filter_map(|n| refuse(n).launch(device, one).err()));
    errors.extend(device.time(|| Ok(())).err());
    errors.extend(std::iter::from_fn(|| device.synchronize().err()).take(4));
    let faults = Vec::from_iter(errors.iter().map(|error| error.findings()[0].fault.clone()));
    assert_eq!(faults, [1, 2, 3].map(|n| Some(says(&format!("number {n}")))));
    assert_marked(spoiled.to_vec());
    Ok(())
}

fn a_fault_goes_to_the_thread_that_launched_it<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (one, step) = (Grid::new(1, 1), std::sync::Barrier::new(2));
    std::thread::scope(|scope| {
        let other = scope.spawn(|| {
            let launched = refuse(1).launch(device, one);
            (0..2).for_each(|_| _ = step.wait());
            device.report(launched).findings()[0].fault.clone()
        });
        step.wait();
        let own = device.synchronize();
        step.wait();
        assert_eq!(other.join().unwrap(), Some(says("number 1")));
        own
    })?;

    // One that has ended can hear of nothing.
    let launched = std::thread::scope(|it| it.spawn(|| refuse(2).launch(device, one)).join());
    assert_eq!(device.report(launched.unwrap()).findings()[0].fault, Some(says("number 2")));
    Ok(())
}

#[kernel]
fn fault_beside_barriers(t: Thread, values: &mut [u32], culprit: usize) {
    let t = t.any_warp_size();
    let mut tile = t.shared::<u32, 96>();
    for round in 0..3 {
        let at = if t.global_index() == culprit && round == 1 { 96 } else { t.index() };
        tile[at] = round;
        t.sync_block();
        values[t.global_index()] += t.shuffle_xor(tile[95 - t.index()], 1);
        t.sync_block();
    }
}

/// The block with the first ticket faults before it lets the others go on.
#[kernel]
fn fault_beside_a_spin_loop(t: Thread, state: &[Atomic<u32>]) {
    if t.index() == 0 && state[0].fetch_add(1, Relaxed) == 0 {
        state[state.len()].store(0, Relaxed);
        state[1].store(1, Release);
    }
    while state[1].load(Acquire) == 0 {}
    t.sync_block();
}

/// The threads that are left wait for a flag in shared memory that only the culprit would set.
#[kernel]
fn fault_in_a_loop_of_barriers(t: Thread, values: &[u32]) {
    let mut done = t.shared::<bool, 1>();
    if t.index() == 0 {
        done[0] = false;
    }
    loop {
        t.sync_block();
        if t.index() == 40 {
            done[0] = values[2] == 0;
        }
        t.sync_block();
        if done[0] {
            break;
        }
    }
}

fn a_fault_never_hangs<B: Backend>(device: &Subject<B>) -> Result<()> {
    let fault = |launched| device.report(launched).findings()[0].fault.clone();
    for culprit in [0, 133] {
        let mut values = device.zeros(288)?;
        let launched = fault_beside_barriers(&mut values, culprit).launch(device, Grid::new(3, 96));
        assert_eq!(fault(launched), Some(outside(96, 96)));
    }
    let (mut state, values) = (device.zeros(2)?, device.zeros(2)?);
    let launched = fault_beside_a_spin_loop(&mut state).launch(device, Grid::new(9, 64));
    assert_eq!(fault(launched), Some(outside(2, 2)));
    let launched = fault_in_a_loop_of_barriers(&values).launch(device, Grid::new(2, 64));
    assert_eq!(fault(launched), Some(outside(2, 2)));
    assert_works(device);
    Ok(())
}

#[kernel]
fn vote_with(t: Thread, out: &mut [u32], mask: u32) {
    let t = t.any_warp_size();
    out[t.index()] = t.with_mask(mask).ballot(true);
}

fn a_lane_outside_its_mask<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut out = device.zeros(32)?;
    let report = device.report(vote_with(&mut out, !4).launch(device, Grid::new(1, 32)));
    assert_eq!(report.findings()[0].kind, FindingKind::WarpMask);
    assert_eq!(report.findings()[0].fault, Some(Fault::OutsideMask { lane: 2, mask: !4 }));
    assert!(matches!(out.to_vec(), Err(Error::Kernel(_))));
    assert_works(device);
    Ok(())
}

topic!(language::faults:
    indices_out_of_bounds, divisions_with_no_result, failed_assertions,
    a_faulting_store_is_skipped, the_first_failed_check_ends_the_thread,
    a_fault_marks_what_it_may_have_spoiled,
    a_launch_on_spoiled_input_does_nothing,
    no_fault_is_lost_or_repeated, a_fault_goes_to_the_thread_that_launched_it,
    a_mark_survives_many_launches, a_fault_never_hangs, a_lane_outside_its_mask,
);

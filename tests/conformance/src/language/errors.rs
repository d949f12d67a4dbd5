//! Calls that are refused before anything runs.

use std::cell::Cell;

use warpsafe::{Error, Launch, Result, prelude::*};

use super::{apply, assert_works, map};
use crate::Subject;

#[kernel]
fn reserve<const SHARED: usize, const LOCAL: usize>(t: Thread, out: &mut [u8]) {
    let (mut shared, mut local) = (t.shared::<u8, SHARED>(), t.local::<u8>(LOCAL));
    let i = t.index();
    (shared[i], local[i]) = (1, 2);
    out[i] = shared[i] + local[i];
}

#[track_caller]
fn exceeded(result: Result<()>) -> (&'static str, u64) {
    match result {
        Err(Error::LimitExceeded { what, requested, limit, .. }) if requested > limit => {
            (what, requested)
        }
        other => panic!("expected an exceeded limit, but got {other:?}"),
    }
}

fn launches_over_a_limit<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (mut out, one) = (device.zeros(1)?, Grid::new(1, 1));
    let mut small = |grid| exceeded(reserve::<16, 1>(&mut out).launch(device, grid));
    let limits = device.capabilities().limits;
    let [threads, deep, tall] =
        [limits.block_threads, limits.block_size[2], limits.grid_size[1]].map(u64::from);
    assert_eq!(small(Grid::new(1, threads + 1)), ("threads in a block", threads + 1));
    assert_eq!(small(Grid::new(1, (threads, 1, 2))), ("threads in a block", 2 * threads));
    assert_eq!(small(Grid::new(1, (1u64 << 32, 1u64 << 32))), ("threads in a block", u64::MAX));
    let along_z = if deep < threads { "threads along z" } else { "threads in a block" };
    assert_eq!(small(Grid::new(1, (1, 1, deep + 1))), (along_z, deep + 1));
    assert_eq!(small(Grid::new(1u64 << 32, 1)), ("blocks along x", 1 << 32));
    assert_eq!(small(Grid::new((1, tall + 1), 1)), ("blocks along y", tall + 1));
    assert_eq!(small(Grid::new(-1, 1)).0, "blocks along x");
    let most = limits.shared_bytes as usize;
    assert_eq!(small(one.shared_bytes(most)), ("bytes of shared memory", most as u64 + 16));
    assert_eq!(small(one.shared_bytes(usize::MAX)).0, "bytes of shared memory");

    let shared = exceeded(reserve::<{ 1 << 20 }, 1>(&mut out).launch(device, one));
    assert_eq!(shared, ("bytes of shared memory", 1 << 20));
    let shared = exceeded(reserve::<{ usize::MAX }, 1>(&mut out).launch(device, one));
    assert_eq!(shared.0, "bytes of shared memory");
    let local = exceeded(reserve::<16, { 1 << 20 }>(&mut out).launch(device, Grid::new(1, 2)));
    assert_eq!(local, ("bytes of local arrays", 1 << 20));
    let large = [0u64; 600];
    let arguments = map(device, &[0usize], op!(|i| large[i])).map(drop);
    assert_eq!(exceeded(arguments).0, "bytes of arguments");

    reserve::<16, 1>(&mut out).launch(device, one)?;
    assert_eq!(out.to_vec()?, [3]);
    device.synchronize()
}

fn allocations_that_are_too_large<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut vector = device.upload(&[1u64, 2])?;
    for len in [1 << 47, isize::MAX as usize / 8, usize::MAX] {
        for result in [device.zeros::<u64>(len).map(drop), vector.resize(len, 0)] {
            let expected = len as u128 * 8;
            assert!(matches!(result, Err(Error::OutOfMemory { bytes, .. }) if bytes == expected));
        }
    }
    assert_eq!(vector.to_vec()?, [1, 2]);
    assert_works(device);
    Ok(())
}

fn vectors_of_two_devices<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (other, one) = (device.another(), Grid::new(1, 1));
    let (mut own, mut foreign) = (device.upload(&[0usize])?, other.upload(&[5usize])?);
    let culprit = |result: Result<()>| match result {
        Err(Error::DeviceMismatch { argument, expected, found }) if expected != found => argument,
        other => panic!("expected a mismatch of devices, but got {other:?}"),
    };
    assert_eq!(culprit(apply(&foreign, &mut own, |x| x).launch(device, one)), "input");
    assert_eq!(culprit(apply(&own, &mut foreign, |x| x).launch(device, one)), "output");
    assert_eq!(culprit(map(device, &[0usize], op!(|i| foreign[i])).map(drop)), "foreign");
    assert_eq!(culprit(own.slice_mut(..).copy_from(foreign.slice(..))), "source");
    assert_eq!((own.to_vec()?, foreign.to_vec()?), (vec![0], vec![5]));
    assert_works(device);
    assert_works(&other);
    Ok(())
}

#[device_fn]
fn factorial(n: usize) -> usize {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

/// Each case is something that rustc accepts and only the tracer can see.
#[kernel]
fn untraceable(t: Thread, a: &[Atomic<usize>], b: &mut [usize], Const(case): Const<u32>) {
    let n = b[0];
    match case {
        0 => b[0] = factorial(n),
        1 => b[0] = t.shared_slice::<u8>(n).len(),
        2 => b[0] = a[0].load(Ordering::Release),
        3 => b[0] = a[0].load(if n > 0 { Ordering::Relaxed } else { Ordering::Acquire }),
        4 =>
        {
            #[unroll]
            for i in 0..n {
                b[i] = 0;
            }
        }
        5 => {
            let mut rest = (0..n).flat_map(|i| 0..i);
            b[0] = rest.any(|i| i == 2) as usize + rest.count();
        }
        6 => {
            let mut rest = b.iter().map(|x| x + 1).take(n);
            b[0] = rest.next_back().unwrap_or(0) + rest.count();
        }
        7 => {
            let entry = &mut [4, 5, 6][n];
            *entry += 1;
            b[0] = *entry;
        }
        _ => {
            let (mut x, mut y) = (0, 0);
            let mut both = [&mut x, &mut y];
            both.swap(0, n);
            *both[0] = 1;
            b[0] = x;
        }
    }
}

fn what_only_the_tracer_can_refuse<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (mut a, mut b) = (device.zeros(1)?, device.zeros(1)?);
    let advice = [
        "write a loop",
        "`dynamic_shared`",
        "a load cannot release",
        "into each branch",
        "`#[unroll(4)]`",
        "in one loop",
        "`rev` it first",
        "`let mut`",
        "cannot hold references",
    ];
    for (case, advice) in (0..).zip(advice) {
        let launch: Launch = untraceable(&mut a, &mut b, Const(case));
        match launch.launch(device, Grid::new(1, 1)) {
            Err(Error::Unsupported { message, site }) if &*site.file == file!() => {
                assert!(message.contains(advice), "case {case}: {message}");
            }
            other => panic!("case {case} gave {other:?}"),
        }
    }
    assert_works(device);
    Ok(())
}

fn a_value_cannot_be_kept_beyond_a_call_of_a_closure<B: Backend>(
    device: &Subject<B>,
) -> Result<()> {
    let kept = Cell::new(None);
    let keep = |x: Val<usize>| kept.replace(Some(x)).unwrap_or(x);
    let store = |x: Val<usize>| {
        kept.set(Some(x));
        x
    };
    assert_eq!(map(device, &[3], op!(|n| (store)(n) + n))?, [6]);

    // In one trace, and then from that trace in another.
    kept.set(None);
    for found in [map(device, &[3], op!(|n| (keep)(n) + (keep)(n))), map(device, &[3], keep)] {
        let refused = |it: &str| it.contains("kept from another call");
        assert!(matches!(&found, Err(Error::Unsupported { message, .. }) if refused(message)));
    }
    assert_works(device);
    Ok(())
}

topic!(language::errors:
    launches_over_a_limit, allocations_that_are_too_large, vectors_of_two_devices,
    what_only_the_tracer_can_refuse, a_value_cannot_be_kept_beyond_a_call_of_a_closure,
);

//! Running out of memory.

use std::thread;

use warpsafe::{Error, Result, prelude::*};

use crate::{is_long, queued::Queued};

/// Vectors that together leave no room for `least` more bytes. Nothing touches them, so a system
/// that hands out pages on demand need not find any.
fn hoard(device: &Device, least: usize) -> Vec<DeviceVec<u8>> {
    let (mut hoard, mut bytes) = (Vec::new(), 1 << 40);
    while bytes >= least {
        match device.scratch(bytes) {
            Ok(vector) => hoard.push(vector),
            Err(Error::OutOfMemory { .. }) => bytes /= 2,
            Err(other) => panic!("{other}"),
        }
    }
    hoard
}

fn fill_up(device: &Device) -> Result<()> {
    let values = Vec::from_iter((0..1u32 << 20).rev());
    let mut keys = device.upload(&values)?;
    // With room, so that the kernels exist.
    keys.try_clone()?.sort()?;
    let mut held = hoard(device, 1 << 20);
    let full = device.usage();
    assert_eq!(full.pooled_bytes, 0);

    let longer = 2 * keys.len();
    for result in [
        keys.sort(),
        keys.resize(longer, 0),
        keys.inclusive_scan(Sum).map(drop),
        keys.clone().get(0).map(drop),
        device.upload(&values).map(drop),
    ] {
        assert!(matches!(result, Err(Error::OutOfMemory { .. })), "{result:?}");
    }
    assert_eq!((device.usage().live_bytes, keys.to_vec()?), (full.live_bytes, values));

    // No buffer in the pool has the size that is asked for next, so it must give them back.
    let freed = held.swap_remove(0).len();
    assert!(device.usage().pooled_bytes >= freed);
    let smaller = device.scratch::<u8>(freed / 4)?;
    assert_eq!(device.usage().pooled_bytes, 0);
    keys.sort()?;
    assert_eq!(keys.slice(..3).to_vec()?, [0, 1, 2]);
    println!("{device:?} was full at {} MiB", full.live_bytes >> 20);
    drop(smaller);
    device.synchronize()
}

#[test]
fn a_full_device_gives_errors_and_loses_nothing() -> Result<()> {
    if is_long() {
        fill_up(&warpsafe::default_device()?)?;
    }
    fill_up(&Queued::device(64 << 20))
}

/// Each thread needs at most its share, but in sizes that keep the pool full of useless ones.
#[test]
fn threads_that_fit_together_never_run_out() {
    let device = Queued::device(8 << 20);
    thread::scope(|scope| {
        for own in 0..8 {
            let device = &device;
            scope.spawn(move || {
                for turn in 0..2000 {
                    device.scratch::<u8>((1 + (turn * 37 + own * 11) % 900) << 10).unwrap();
                }
            });
        }
    });
    assert!(device.usage().allocations > 100);
}

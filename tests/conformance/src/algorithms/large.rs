//! Inputs that get a GPU's large tiles, which shorter ones do not. The device checks them itself.

use warpsafe::{Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use crate::Subject;

/// A simulator has large tiles for short inputs too.
fn len(device: &Subject<impl Backend>) -> usize {
    if device.is_simulated() { 20_011 } else { 9_000_011 }
}

fn filters_runs_and_bins<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (len, indices) = (len(device), device.counting(0u32, len(device)).to_device_vec()?);
    let kept = indices.filter(op!(|i| i % 3 == 0))?;
    assert!(kept.equal(device.counting(0u32, len.div_ceil(3)).map(|i| i * 3))?);

    for run in [1, 7, 10_000] {
        let (keys, totals) = indices.map(|i| i / run).reduce_by_key(&indices, Max)?;
        let (runs, last) = (device.counting(0, len.div_ceil(run as usize)), len as u32 - 1);
        assert!(
            keys.equal(&runs)? && totals.equal(runs.map(|key| (key * run + run - 1).min(last)))?
        );
    }

    for bins in [1, 251, 8192, 8193] {
        let counts = indices.map(|i| i % bins as u32).histogram(bins)?;
        assert_eq!(
            counts.to_vec()?,
            Vec::from_iter((0..bins).map(|bin| (len - bin).div_ceil(bins)))
        );
    }
    Ok(())
}

/// Outside a simulator the longest takes two launches. The operator fails on operands out of order.
fn totals_of_tiles_are_joined_in_order<B: Backend>(device: &Subject<B>) -> Result<()> {
    let join = op!(|a: (u32, u32), b: (u32, u32)| {
        assert!(a.1 == b.0);
        (a.0, b.1)
    });
    for len in [len(device) / 5, len(device), len(device) * 16] {
        let steps = device.counting(1u32, len).map(op!(|i: u32| (i, i + 1)));
        assert_eq!(steps.reduce((0, 1), join)?, (0, len as u32 + 1));
    }
    Ok(())
}

fn few_runs_take_little_memory<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (_keys, lengths) = device.constant(7u8, len(device)).run_lengths()?;
    assert_eq!(lengths.to_vec()?, [len(device)]);
    assert!(device.usage().live_bytes < 1000);
    Ok(())
}

fn wide_keys_with_narrow_values<B: Backend>(device: &Subject<B>) -> Result<()> {
    let len = len(device) / 4;
    // Every key is there three times, and its low and its high digits vary.
    let key =
        op!(|i: usize| (i as u64 / 3).wrapping_mul(0x9E37_79B9_7F4A_7C15) & 0xFFFF_0000_0000_00FF);
    let mut keys = device.generate(len, &key).to_device_vec()?;
    let mut places = device.counting(0u32, len).to_device_vec()?;
    keys.sort_by_key(&mut places)?;
    let pairs = keys.zip(&places);
    assert!((&pairs).slice(..len - 1).zip((&pairs).slice(1..)).all(op!(|(a, b)| a < b))?);
    assert!(keys.equal(places.map(|place| key(place.cast::<usize>())))?);
    Ok(())
}

topic!(algorithms::large:
    filters_runs_and_bins, few_runs_take_little_memory, wide_keys_with_narrow_values,
    totals_of_tiles_are_joined_in_order,
);

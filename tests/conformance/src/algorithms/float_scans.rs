//! A running total of weights never falls, stands still at a zero, and has the same bits each time.

use warpsafe::{Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    assert_same,
    inputs::{random, several_tiles, tabulate},
};
use crate::Subject;

/// Zeros, singly and in runs, between weights of very different sizes.
fn weight<T: Float>(i: usize) -> T {
    let is_zero = random(i).is_multiple_of(3) || random(!(i / 50)).is_multiple_of(7);
    let weight = (random(i) % 1000) as f64 / [997.0, 0.013, 7e5][random(!i) as usize % 3];
    if is_zero { T::ZERO } else { weight.cast() }
}

/// Checks inclusive totals that start again after each `period`.
#[track_caller]
fn assert_rises<T: Float>(weights: &[T], totals: &[T], period: usize, what: &str) {
    assert_eq!(weights.len(), totals.len());
    let mut exact = 0.0;
    for (i, (&weight, &total)) in weights.iter().zip(totals).enumerate() {
        if i % period == 0 {
            exact = 0.0;
        } else if total < totals[i - 1] || (weight == T::ZERO && total != totals[i - 1]) {
            panic!("{what} goes from {:?} to {total:?} at {i}, by {weight:?}", totals[i - 1]);
        }
        exact += weight.cast::<f64>();
        assert!((total.cast::<f64>() - exact).abs() <= 1e-3 * exact, "{what} is wrong at {i}");
    }
}

fn check<T: Float, B: Backend>(device: &Subject<B>, len: usize) -> Result<()> {
    let (host, weights) = tabulate(device, len, weight::<T>)?;
    let shifted = [&[T::ONE], &host[..len - 1]].concat();
    let check = |what: &str, host: &[T], period, scan: &dyn Fn() -> Result<DeviceVec<T, B>>| {
        let totals = scan()?.to_vec()?;
        assert_rises(host, &totals, period, what);
        for _ in 0..if device.is_simulated() { 0 } else { 3 } {
            assert_same(&scan()?.to_vec()?, &totals, &format!("another run of {what}"));
        }
        Result::<()>::Ok(())
    };
    check("a scan", &host, len, &|| weights.inclusive_scan(Sum))?;
    check("an exclusive scan", &shifted, len, &|| weights.exclusive_scan(T::ONE, Sum))?;
    check("a scan in place", &host, len, &|| {
        let mut copy = weights.try_clone()?;
        copy.inclusive_scan_in_place(|a, b| a + b).map(|()| copy)
    })?;
    check("a reproducible scan", &host, len, &|| weights.reproducible().inclusive_scan(Sum))?;
    for period in [77, len / 2 + 5] {
        let keys = device.generate(len, |i| i / period);
        check("a scan by key", &host, period, &|| (&keys).inclusive_scan_by_key(&weights, Sum))?;
        check("a scan of chunks", &host, period, &|| weights.chunks(period).inclusive_scan(Sum))?;
        let offsets = device.counting(0, len.div_ceil(period) + 1).map(|i| (i * period).min(len));
        let segments = weights.segments(offsets);
        check("a scan of segments", &host, period, &|| segments.inclusive_scan(Sum))?;
        let totals = || (&keys).reduce_by_key(&weights, Sum)?.1.to_vec();
        assert_same(&totals()?, &totals()?, "another run's totals by key");
    }
    Ok(())
}

fn of_a_few_tiles<B: Backend>(device: &Subject<B>) -> Result<()> {
    check::<f32, B>(device, 1001)?;
    check::<f32, B>(device, several_tiles::<f32>(device))?;
    check::<f64, B>(device, several_tiles::<f64>(device))
}

/// So many that tiles look back over whole groups of tiles.
fn of_many_tiles<B: Backend>(device: &Subject<B>) -> Result<()> {
    if device.is_simulated() {
        let (host, weights) = tabulate(device, 700_000, weight::<f32>)?;
        assert_rises(&host, &weights.inclusive_scan(Sum)?.to_vec()?, host.len(), "a scan");
        return Ok(());
    }
    check::<f32, B>(device, 1_500_001)
}

#[kernel]
fn scan_threads(t: Thread, weights: &[f32], in_warps: &mut [f32], in_blocks: &mut [f32]) {
    let t = t.any_warp_size();
    let i = t.global_index();
    in_warps[i] = warp::inclusive_scan(t, weights[i], Sum);
    in_blocks[i] = block::inclusive_scan(t, weights[i], Sum);
}

fn of_warps_and_blocks<B: Backend>(device: &Subject<B>) -> Result<()> {
    for threads in [96, 1024] {
        let (host, weights) = tabulate(device, 4 * threads, weight::<f32>)?;
        let (mut warps, mut blocks) = (weights.try_clone()?, weights.try_clone()?);
        scan_threads(&weights, &mut warps, &mut blocks).launch(device, Grid::new(4, threads))?;
        assert_rises(&host, &warps.to_vec()?, device.lanes(), "a warp's scan");
        assert_rises(&host, &blocks.to_vec()?, threads, "a block's scan");
    }
    Ok(())
}

topic!(algorithms::float_scans: of_a_few_tiles, of_many_tiles, of_warps_and_blocks);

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

fn scans_start_again<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (indices, ones) = (&device.counting(0u32, len(device)), device.constant(1u32, len(device)));
    for run in [7, len(device) as u32 / 3] {
        let expected = indices.map(|i| i % run + 1);
        assert!(indices.map(|i| i / run).inclusive_scan_by_key(&ones, Sum)?.equal(&expected)?);
        assert!((&ones).chunks(run as usize).inclusive_scan(Sum)?.equal(&expected)?);
    }
    Ok(())
}

/// On a GPU, other blocks may still wait for the check of the indices.
fn a_scatter_reports_a_fault_in_its_values<B: Backend>(device: &Subject<B>) -> Result<()> {
    let indices = device.counting(0u32, len(device)).to_device_vec()?;
    let mut values = device.zeros(indices.len())?;
    let written = values.scatter(&indices, indices.map(op!(|i| 7 / i)));
    let error = written.and_then(|()| values.get(0)).unwrap_err();
    assert!(!error.findings().is_empty(), "{error}");
    assert_eq!(indices.get(9)?, 9);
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

/// A shuffle computes much for each element, so a CPU takes it in groups of threads.
fn totals_of_long_closures<B: Backend>(device: &Subject<B>) -> Result<()> {
    for len in [8192, 8193, 8209, len(device) / 30 + 16_383] {
        let shuffled = device.counting(1u64, len).shuffled(3);
        assert_eq!((&shuffled).sum()?, (len * (len + 1) / 2) as u64);
        assert_eq!(shuffled.minmax()?, Some((1, len as u64)));
    }
    Ok(())
}

fn many_even_bins<B: Backend>(device: &Subject<B>) -> Result<()> {
    // Each value is there three times, and every other one lies on an edge.
    let values = device.generate(3 * 20_100, op!(|i| (i % 20_100) as f32 * 0.5 - 25.0));
    assert_eq!((&values).histogram_even(10_000, 0.0..10_000.0)?.to_vec()?, [6; 10_000]);
    assert_eq!(values.slice(..0).histogram_even(10_000, 0.0..1.0)?.to_vec()?, [0; 10_000]);
    Ok(())
}

/// Outside a simulator the values are too many for a cache, and a kept order takes them through bins.
fn a_kept_index_gives_what_a_new_one_does<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (len, buckets) = (len(device) * 3 / 4, 1009);
    let index = device.random::<u32>(1, len).map(|i| i % buckets as u32).to_device_vec()?;
    let index = Tensor::new(index, &[len])?;
    let src = |seed| Tensor::new(device.random::<i64>(seed, len).to_device_vec()?, &[len]);
    let zeros = || Tensor::new(device.zeros::<i64>(buckets)?, &[buckets]);
    let mut plan = SortedScatterPlan::new(&zeros()?, 0, &index, &src(2)?, Reduction::Mean)?;
    for src in [src(2)?, src(3)?] {
        let (mut found, mut expected, allocations) =
            (zeros()?, zeros()?, device.usage().allocations);
        plan.run(&mut found, &src)?;
        assert_eq!(device.usage().allocations, allocations);
        expected.scatter_reduce(0, &index, &src, Reduction::Mean)?;
        assert_eq!(found.to_vec()?, expected.to_vec()?);
    }
    Ok(())
}

/// The period divides a bin's length. Every backend sorts for a mean of integers.
fn a_kept_index_has_bins_only_if_it_is_out_of_order<B: Backend>(device: &Subject<B>) -> Result<()> {
    let len = len(device) / 2;
    let src = Tensor::new(device.zeros::<i64>(len)?, &[len])?;
    let to = Tensor::new(device.zeros::<i64>(1024)?, &[1024])?;
    let bytes = |index: DeviceVec<u32, B>| {
        SortedScatterPlan::new(&to, 0, &Tensor::new(index, &[len])?, &src, Reduction::Mean)
            .map(|plan| plan.workspace_bytes())
    };
    let rising = bytes(device.generate(len, op!(|i| (i * 1024 / len) as u32)).to_device_vec()?)?;
    let periodic = bytes(device.generate(len, op!(|i| (i % 1024) as u32)).to_device_vec()?)?;
    assert_eq!(periodic > rising + 8 * len, !device.is_simulated(), "{periodic} and {rising}");
    Ok(())
}

topic!(algorithms::large:
    a_kept_index_has_bins_only_if_it_is_out_of_order,
    totals_of_long_closures, many_even_bins, a_kept_index_gives_what_a_new_one_does,
    filters_runs_and_bins, few_runs_take_little_memory, wide_keys_with_narrow_values,
    totals_of_tiles_are_joined_in_order, scans_start_again, a_scatter_reports_a_fault_in_its_values,
);

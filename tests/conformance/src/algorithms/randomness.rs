//! Shuffles and normal numbers. The seeds are fixed, so no test fails by chance.

use warpsafe::{Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::assert_same;
use crate::Subject;

/// Pearson's statistic, which is about the number of bins.
fn chi_square(counts: &[usize], shares: impl Fn(usize) -> f64) -> f64 {
    let total = counts.iter().sum::<usize>() as f64;
    counts
        .iter()
        .enumerate()
        .map(|(i, &count)| (count as f64 - total * shares(i)).powi(2) / (total * shares(i)))
        .sum()
}

fn a_shuffle_keeps_every_element<B: Backend>(device: &Subject<B>) -> Result<()> {
    for len in [0, 1, 2, 255, 256, 257, 3001] {
        let mut values = device.counting(0u32, len).to_device_vec()?;
        values.shuffle(len as u64)?;
        let mut found = values.to_vec()?;
        assert!(len < 3 || !found.is_sorted());
        found.sort();
        assert_same(&found, &Vec::from_iter(0..len as u32), "the elements");
    }
    Ok(())
}

fn shuffles_are_even<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut orders = std::collections::BTreeMap::new();
    for seed in 0..if device.is_simulated() { 100 } else { 3000 } {
        *orders.entry(device.counting(0u8, 3).shuffled(seed).to_vec()?).or_insert(0) += 1;
    }
    assert_eq!(orders.len(), 6);
    assert!(chi_square(&Vec::from_iter(orders.into_values()), |_| 1.0 / 6.0) < 20.0);

    // Where neighbours go, and where an element goes beside where it was.
    let len = if device.is_simulated() { 4000 } else { 1_000_000 };
    let eighths = device.counting(0, len).shuffled(5).map(|i| i * 8 / len).to_vec()?;
    let mut counts = [[0; 64]; 2];
    for (i, pair) in eighths.windows(2).enumerate() {
        counts[0][8 * pair[0] + pair[1]] += 1;
        counts[1][8 * pair[0] + i * 8 / len] += 1;
    }
    assert!(counts.iter().all(|counts| chi_square(counts, |_| 1.0 / 64.0) < 100.0), "{counts:?}");
    Ok(())
}

fn normal_numbers<B: Backend>(device: &Subject<B>) -> Result<()> {
    fn check<T: Float, B: Backend>(device: &Subject<B>) -> Result<()> {
        let len = if device.is_simulated() { 4000 } else { 4_000_000 };
        let edges = [-9.0, -3.0, -2.0, -1.0, -0.3, 0.0, 0.3, 1.0, 2.0, 3.0, 9.0];
        let below = |edge: f64| warpsafe::erf(edge / 2f64.sqrt()) / 2.0;
        let values = device.random_normal::<T>(3, len).map(|x| x.cast::<f64>());
        let counts = values.histogram_by_edges(&device.upload(&edges)?)?.to_vec()?;
        assert_eq!(counts.iter().sum::<usize>(), len);
        assert!(
            chi_square(&counts, |i| below(edges[i + 1]) - below(edges[i])) < 28.0,
            "{counts:?}"
        );
        Ok(())
    }
    check::<f32, B>(device).and(check::<f64, B>(device))
}

topic!(algorithms::randomness: a_shuffle_keeps_every_element, shuffles_are_even, normal_numbers);

//! A matrix product and fused attention on tensor cores, each checked against the host.
//!
//! On a GPU the matrices are 4096 × 4096. Elsewhere they are small, with ragged edges.

pub(crate) mod attention;
pub(crate) mod product;
mod tiles;

use warpsafe::{Result, f16, prelude::*};

/// Numbers from -1 to 1, on the device and on the host.
fn random(device: &Device, seed: u64, len: usize) -> Result<(DeviceVec<f16>, Vec<f32>)> {
    let uniform = device.random::<f32>(seed, len);
    let halves = uniform.map(|x| (x * 2.0 - 1.0).cast::<f16>()).to_device_vec()?;
    let on_host = halves.to_vec()?.into_iter().map(f16::to_f32).collect();
    Ok((halves, on_host))
}

/// Every row of a small matrix, and some of a large one.
fn checked(rows: usize) -> impl Iterator<Item = usize> {
    (0..rows).rev().step_by((rows / 200) | 1)
}

#[track_caller]
fn assert_close(found: f16, expected: f32, slack: f32) {
    let error = (found.to_f32() - expected).abs();
    assert!(error <= expected.abs() / 1024.0 + slack, "{found} should be {expected}");
}

pub(crate) fn multiply(device: &Device, sizes @ [m, k, n]: [usize; 3]) -> Result<()> {
    let ((a, left), (b, right)) = (random(device, 1, m * k)?, random(device, 2, k * n)?);
    let mut c = device.scratch(m * n)?;
    let (launch, grid) = product::multiply(device, sizes, &a, &b, &mut c)?;
    println!("{m} × {k} times {k} × {n} in {:?}", launch.time(device, grid)?);
    let c = c.to_vec()?;
    for i in checked(m) {
        let mut row = vec![0.0; n];
        for (factor, other) in left[i * k..][..k].iter().zip(right.chunks(n)) {
            row.iter_mut().zip(other).for_each(|(sum, other)| *sum += factor * other);
        }
        (0..n).for_each(|j| assert_close(c[i * n + j], row[j], k as f32 * 1e-6));
    }
    Ok(())
}

pub(crate) fn attend<const D: usize>(
    device: &Device,
    sizes @ [heads, len]: [usize; 2],
    is_causal: bool,
) -> Result<()> {
    let (width, all) = (16 * D, heads * len * 16 * D);
    let [(q, queries), (k, keys), (v, values)] =
        [random(device, 3, all)?, random(device, 4, all)?, random(device, 5, all)?];
    let mut output = device.scratch(all)?;
    let (launch, grid) =
        attention::attend::<_, _, D>(device, sizes, is_causal, [&q, &k, &v], &mut output)?;
    println!("attention in {heads} heads of {len} × {width} in {:?}", launch.time(device, grid)?);
    let output = output.to_vec()?;
    for i in checked(heads * len) {
        let first = i / len * len;
        let seen = first..if is_causal { i + 1 } else { first + len };
        let dot = |j: usize| {
            (0..width).map(|d| queries[i * width + d] * keys[j * width + d]).sum::<f32>()
        };
        let weights = Vec::from_iter(seen.map(|j| (j, (dot(j) / (width as f32).sqrt()).exp())));
        let total: f32 = weights.iter().map(|it| it.1).sum();
        for d in 0..width {
            let sum: f32 = weights.iter().map(|(j, weight)| weight * values[j * width + d]).sum();
            assert_close(output[i * width + d], sum / total, 5e-4);
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let device = warpsafe::default_device()?;
    println!("device: {device:?}");
    if device.capabilities().queues {
        multiply(&device, [4096; 3])?;
        attend::<8>(&device, [16, 4096], false)?;
    }
    multiply(&device, [130, 264, 72])?;
    attend::<4>(&device, [2, 70], false)?;
    attend::<4>(&device, [1, 140], true)
}

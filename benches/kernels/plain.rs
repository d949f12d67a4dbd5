//! The work of `ours.rs` as people write it for a CPU, with rayon and the functions of `std`.

use std::f32::consts::FRAC_1_SQRT_2;

use rayon::prelude::*;

use crate::ours::*;

unsafe extern "C" {
    /// The C library's, since `std` has no stable one.
    safe fn erff(x: f32) -> f32;
}

fn map(x: &[f32], y: &mut [f32], function: impl Fn(f32) -> f32 + Sync) {
    y.par_iter_mut().zip(x).for_each(|(y, &x)| *y = function(x));
}

fn rows(x: &[f32], y: &mut [f32], width: usize, row: impl Fn(&[f32], &mut [f32]) + Sync) {
    y.par_chunks_mut(width).zip(x.par_chunks(width)).for_each(|(y, x)| row(x, y));
}

pub(crate) fn sines(_: usize, x: &[f32], _: &[u32], y: &mut [f32]) {
    map(x, y, |x| (1..65).map(|k| (x * k as f32).sin()).sum());
}

pub(crate) fn black_scholes(n: usize, x: &[f32], _: &[u32], y: &mut [f32]) {
    let (calls, puts) = y.split_at_mut(n);
    let options = (calls, puts, &x[..n], &x[n..2 * n], &x[2 * n..]).into_par_iter();
    options.for_each(|(call, put, stock, strike, years)| {
        let spread = VOLATILITY * years.sqrt();
        let d = ((stock / strike).ln() + (RATE + 0.5 * VOLATILITY * VOLATILITY) * years) / spread;
        let normal = |d: f32| 0.5 + 0.5 * erff(d * FRAC_1_SQRT_2);
        let discounted = strike * (-RATE * years).exp();
        *call = stock * normal(d) - discounted * normal(d - spread);
        *put = *call - stock + discounted;
    });
}

pub(crate) fn gravity(_: usize, x: &[f32], _: &[u32], y: &mut [f32]) {
    let bodies = x.as_chunks::<4>().0;
    y.as_chunks_mut::<4>().0.par_iter_mut().zip(bodies).for_each(|(y, own)| {
        *y = bodies.iter().fold([0.0; 4], |sum, other| {
            let (dx, dy, dz) = (other[0] - own[0], other[1] - own[1], other[2] - own[2]);
            let inverse = 1.0 / (SOFTENING + dx * dx + dy * dy + dz * dz).sqrt();
            let pull = other[3] * inverse * inverse * inverse;
            [sum[0] + dx * pull, sum[1] + dy * pull, sum[2] + dz * pull, 0.0]
        });
    });
}

pub(crate) fn softmax(_: usize, x: &[f32], _: &[u32], y: &mut [f32]) {
    rows(x, y, SOFTMAX_WIDTH, |x, y| {
        let largest = x.iter().copied().fold(f32::MIN, f32::max);
        y.iter_mut().zip(x).for_each(|(y, x)| *y = (x - largest).exp());
        let scale = 1.0 / y.iter().sum::<f32>();
        y.iter_mut().for_each(|y| *y *= scale);
    });
}

pub(crate) fn less_block_sum(_: usize, x: &[f32], _: &[u32], y: &mut [f32]) {
    rows(x, y, THREADS, |x, y| {
        let sum: f32 = x.iter().sum();
        y.iter_mut().zip(x).for_each(|(y, x)| *y = x - sum);
    });
}

pub(crate) fn layer_norm(_: usize, x: &[f32], _: &[u32], y: &mut [f32]) {
    rows(x, y, NORM_WIDTH, |x, y| {
        let (sum, squares) =
            x.iter().fold((0.0, 0.0), |(sum, squares), x| (sum + x, squares + x * x));
        let mean = sum / NORM_WIDTH as f32;
        let scale = 1.0 / (squares / NORM_WIDTH as f32 - mean * mean + 1e-5).sqrt();
        y.iter_mut().zip(x).for_each(|(y, x)| *y = (x - mean) * scale);
    });
}

pub(crate) fn gelu(_: usize, x: &[f32], _: &[u32], y: &mut [f32]) {
    map(x, y, |x| {
        let value = x - 1.5;
        0.5 * value * (1.0 + (0.797_884_6 * (value + 0.044_715 * value * value * value)).tanh())
    });
}

pub(crate) fn mandelbrot(n: usize, _: &[f32], _: &[u32], y: &mut [f32]) {
    let step = 2.5 / n as f32;
    y.par_chunks_mut(n).enumerate().for_each(|(row, y)| {
        for (column, y) in y.iter_mut().enumerate() {
            let (a, b) = (column as f32 * step - 2.0, row as f32 * step - 1.25);
            let (mut re, mut im, mut count) = (0.0f32, 0.0f32, 0);
            while count < MOST_ITERATIONS && re * re + im * im <= 4.0 {
                (re, im) = (re * re - im * im + a, 2.0 * re * im + b);
                count += 1;
            }
            *y = count as f32;
        }
    });
}

/// A row at a time, in loops that LLVM vectorises.
pub(crate) fn blur(n: usize, x: &[f32], _: &[u32], y: &mut [f32]) {
    y.par_chunks_mut(n).enumerate().for_each(|(row, y)| {
        y.fill(0.0);
        for (down, factor) in BINOMIAL.into_iter().enumerate() {
            for (y, x) in y.iter_mut().zip(x[(row + down) * (n + 4)..].array_windows::<5>()) {
                *y = (0..5).fold(*y, |sum, right| sum + factor * BINOMIAL[right] * x[right]);
            }
        }
    });
}

pub(crate) fn sparse_product(n: usize, x: &[f32], index: &[u32], y: &mut [f32]) {
    let ((starts, columns), (x, values)) = (index.split_at(n + 1), x.split_at(n));
    y.par_iter_mut().zip(starts.par_windows(2)).for_each(|(y, ends)| {
        let row = ends[0] as usize..ends[1] as usize;
        let terms = values[row.clone()].iter().zip(&columns[row]);
        *y = terms.map(|(value, &column)| value * x[column as usize]).sum();
    });
}

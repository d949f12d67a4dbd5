//! Kernels of different kinds as a user would write them, in safe code with every index checked.
//! Those that are `FAST` use `fast::` wherever it has something to offer.

use std::f32::consts::FRAC_1_SQRT_2;

use warpsafe::{erf, prelude::*};

pub(crate) const THREADS: usize = 256;
pub(crate) const SOFTMAX_WIDTH: usize = 1024;
pub(crate) const NORM_WIDTH: usize = 512;
pub(crate) const RATE: f32 = 0.02;
pub(crate) const VOLATILITY: f32 = 0.3;
pub(crate) const SOFTENING: f32 = 0.01;
pub(crate) const MOST_ITERATIONS: u32 = 256;
pub(crate) const BINOMIAL: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];

#[device_fn]
fn fused_if<const FAST: bool, R: Element>(code: impl Fn() -> R) -> R {
    if FAST { fast::fused(&code) } else { code() }
}

#[device_fn]
fn exp<const FAST: bool>(x: f32) -> f32 {
    if FAST { fast::exp(x) } else { x.exp() }
}

#[device_fn]
fn div<const FAST: bool>(x: f32, y: f32) -> f32 {
    if FAST { fast::div(x, y) } else { x / y }
}

#[kernel]
pub(crate) fn sines<const FAST: bool>(t: Thread, x: &[f32], y: &mut [f32]) {
    let i = t.global_index();
    if i < y.len() {
        let (base, mut sum) = (x[i], 0.0f32);
        for k in 1..65u32 {
            let angle = base * k as f32;
            sum += if FAST { fast::sin(angle) } else { angle.sin() };
        }
        y[i] = sum;
    }
}

/// The prices of calls and then of puts, from those of the stocks, their strikes and their terms.
#[kernel]
pub(crate) fn black_scholes<const FAST: bool>(t: Thread, n: usize, x: &[f32], y: &mut [f32]) {
    let i = t.global_index();
    if i < n {
        let (stock, strike, years) = (x[i], x[n + i], x[2 * n + i]);
        let (call, put) = fused_if::<FAST, _>(|| {
            let spread = VOLATILITY * if FAST { fast::sqrt(years) } else { years.sqrt() };
            let ratio = div::<FAST>(stock, strike);
            let log = if FAST { fast::ln(ratio) } else { ratio.ln() };
            let d = div::<FAST>(log + (RATE + 0.5 * VOLATILITY * VOLATILITY) * years, spread);
            let normal = |d: f32| 0.5 + 0.5 * erf(d * FRAC_1_SQRT_2);
            let discounted = strike * exp::<FAST>(-RATE * years);
            let call = stock * normal(d) - discounted * normal(d - spread);
            (call, call - stock + discounted)
        });
        y[i] = call;
        y[n + i] = put;
    }
}

/// Each body is a place and a mass, and gets its acceleration. The block's size divides their number.
#[kernel]
pub(crate) fn gravity<const FAST: bool>(t: Thread, bodies: &[f32], y: &mut [f32]) {
    let mut tile = t.shared::<[f32; 4], THREADS>();
    let own = bodies.load_vector::<4>(t.global_index());
    let mut sum = [0.0f32; 4];
    for block in 0..t.grid_size() {
        tile[t.index()] = bodies.load_vector::<4>(block * THREADS + t.index());
        // Orders the writes of the tile before its reads.
        t.sync_block();
        for k in 0..THREADS {
            let other = tile[k];
            sum = fused_if::<FAST, _>(|| {
                let (dx, dy, dz) = (other[0] - own[0], other[1] - own[1], other[2] - own[2]);
                let square = SOFTENING + dx * dx + dy * dy + dz * dz;
                let inverse = if FAST { fast::rsqrt(square) } else { 1.0 / square.sqrt() };
                let pull = other[3] * inverse * inverse * inverse;
                [sum[0] + dx * pull, sum[1] + dy * pull, sum[2] + dz * pull, 0.0]
            });
        }
        // Orders those reads before the next writes.
        t.sync_block();
    }
    y.store_vector(t.global_index(), sum);
}

/// A block for each row.
#[kernel]
pub(crate) fn softmax<const FAST: bool>(t: Thread, x: &[f32], y: &mut [f32]) {
    let (start, mut largest, mut sum) = (t.block_index() * SOFTMAX_WIDTH, f32::MIN, 0.0f32);
    for column in (t.index()..SOFTMAX_WIDTH).step_by(THREADS) {
        largest = largest.max(x[start + column]);
    }
    let largest = block::reduce(t, largest, Max);
    for column in (t.index()..SOFTMAX_WIDTH).step_by(THREADS) {
        let power = exp::<FAST>(x[start + column] - largest);
        y[start + column] = power;
        sum += power;
    }
    let scale = div::<FAST>(1.0, block::sum(t, sum));
    for column in (t.index()..SOFTMAX_WIDTH).step_by(THREADS) {
        y[start + column] *= scale;
    }
}

#[kernel]
pub(crate) fn less_block_sum(t: Thread, x: &[f32], y: &mut [f32]) {
    let own = x[t.global_index()];
    y[t.global_index()] = own - block::sum(t, own);
}

/// A warp for each row, which adds with its own shuffles.
#[kernel]
pub(crate) fn layer_norm(t: Thread, x: &[f32], y: &mut [f32]) {
    let start = t.global_index() / 32 * NORM_WIDTH;
    if start >= y.len() {
        return;
    }
    let (mut sum, mut squares) = (0.0f32, 0.0f32);
    for column in (t.lane()..NORM_WIDTH).step_by(32) {
        let value = x[start + column];
        sum += value;
        squares += value * value;
    }
    for step in 0..5 {
        sum += t.shuffle_xor(sum, 16 >> step);
        squares += t.shuffle_xor(squares, 16 >> step);
    }
    let mean = sum / NORM_WIDTH as f32;
    let scale = 1.0 / (squares / NORM_WIDTH as f32 - mean * mean + 1e-5).sqrt();
    for column in (t.lane()..NORM_WIDTH).step_by(32) {
        y[start + column] = (x[start + column] - mean) * scale;
    }
}

#[kernel]
pub(crate) fn gelu<const FAST: bool>(t: Thread, x: &[f32], y: &mut [f32]) {
    let i = t.global_index();
    if i < y.len() {
        y[i] = fused_if::<FAST, _>(|| {
            let value = x[i] - 1.5;
            let inner = 0.797_884_6 * (value + 0.044_715 * value * value * value);
            0.5 * value * (1.0 + if FAST { fast::tanh(inner) } else { inner.tanh() })
        });
    }
}

#[kernel]
pub(crate) fn mandelbrot(t: Thread, n: usize, y: &mut [f32]) {
    let (column, row) = (t.global_index_3d().x, t.global_index_3d().y);
    if column < n && row < n {
        let step = 2.5 / n as f32;
        let (a, b) = (column as f32 * step - 2.0, row as f32 * step - 1.25);
        let (mut re, mut im, mut count) = (0.0f32, 0.0f32, 0);
        while count < MOST_ITERATIONS && re * re + im * im <= 4.0 {
            (re, im) = (re * re - im * im + a, 2.0 * re * im + b);
            count += 1;
        }
        y[row * n + column] = count as f32;
    }
}

/// A 5 × 5 filter over a square of side `n + 4`.
#[kernel]
pub(crate) fn blur(t: Thread, n: usize, x: &[f32], y: &mut [f32]) {
    let (column, row) = (t.global_index_3d().x, t.global_index_3d().y);
    if column < n && row < n {
        let mut sum = 0.0f32;
        for down in 0..5 {
            for right in 0..5 {
                sum +=
                    BINOMIAL[down] * BINOMIAL[right] * x[(row + down) * (n + 4) + column + right];
            }
        }
        y[row * n + column] = sum;
    }
}

/// A thread for each row of a compressed sparse matrix.
#[kernel]
pub(crate) fn sparse_product(
    t: Thread,
    starts: &[u32],
    columns: &[u32],
    values: &[f32],
    x: &[f32],
    y: &mut [f32],
) {
    let row = t.global_index();
    if row < y.len() {
        let mut sum = 0.0f32;
        for at in starts[row]..starts[row + 1] {
            sum += values[at as usize] * x[columns[at as usize] as usize];
        }
        y[row] = sum;
    }
}

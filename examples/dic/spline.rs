//! Cubic B-spline interpolation, with the prefilter that makes the spline pass through the pixels
//! (Unser, Aldroubi and Eden, 1991).

use warpsafe::{Result, prelude::*};

/// The mirrored coefficients on each side, which let the spline reach the image's edge.
const MARGIN: i32 = 2;
/// The prefilter's impulse response is `√3 POLE^|k|`, which is below an `f32`'s precision from here.
const REACH: i32 = 13;
const POLE: f32 = -0.267_949_2;

/// The coefficients of an image, with their margin. They leave out its mean, to keep more digits.
pub(crate) fn prefilter(
    pixels: &DeviceVec<f32>,
    width: i32,
    height: i32,
) -> Result<DeviceVec<f32>> {
    let (device, mean) = (pixels.device(), pixels.sum()? / pixels.len() as f32);
    let (columns, rows) = ((width + 2 * MARGIN) as usize, (height + 2 * MARGIN) as usize);
    let along_x = op!(|i: usize| {
        let row = &pixels[i / columns * width as usize..];
        filter((i % columns) as i32 - MARGIN, width, |x| row[x] - mean)
    });
    let halfway = device.generate(columns * height as usize, along_x).to_device_vec()?;
    let along_y = op!(|i: usize| {
        filter((i / columns) as i32 - MARGIN, height, |y| halfway[y * columns + i % columns])
    });
    device.generate(columns * rows, along_y).to_device_vec()
}

/// One coefficient of a line of at least two samples, which is mirrored at its ends.
#[device_fn]
fn filter(at: i32, len: i32, sample: impl Fn(usize) -> f32) -> f32 {
    let mirrored = |i: i32| {
        let folded = if (0..len).contains(&i) { i } else { i.rem_euclid(2 * (len - 1)) };
        sample(folded.min(2 * (len - 1) - folded) as usize)
    };
    let mut tails = 0.0;
    for k in (1..=REACH).rev() {
        tails = POLE * (tails + mirrored(at - k) + mirrored(at + k));
    }
    3f32.sqrt() * (mirrored(at) + tails)
}

#[device_fn]
fn weights(t: f32) -> [f32; 4] {
    let outer = |t: f32| t * t * t * (1.0 / 6.0);
    let inner = |t: f32| 2.0 / 3.0 - t * t * (1.0 - 0.5 * t);
    [outer(1.0 - t), inner(t), inner(1.0 - t), outer(t)]
}

/// Weighs `N` by `N` coefficients, from the one before a pixel on.
#[device_fn]
fn weigh<const N: usize>(
    spline: &[f32],
    width: i32,
    x: i32,
    y: i32,
    across: [f32; N],
    down: [f32; N],
) -> f32 {
    let mut total = 0.0;
    #[unroll]
    for j in 0..N {
        let first = (y + MARGIN - 1 + j as i32) * (width + 2 * MARGIN) + x + MARGIN - 1;
        let (row, mut of_row) = (&spline[first as usize..][..N], 0.0);
        #[unroll]
        for i in 0..N {
            of_row += across[i] * row[i];
        }
        total += down[j] * of_row;
    }
    total
}

/// The value at some offset from a pixel, no more than half a pixel outside the image. The two are
/// apart so that the fraction keeps its digits in a large image.
#[device_fn]
pub(crate) fn value(spline: &[f32], width: i32, [x, y]: [i32; 2], [dx, dy]: [f32; 2]) -> f32 {
    let (right, down) = (dx.floor(), dy.floor());
    weigh(spline, width, x + right as i32, y + down as i32, weights(dx - right), weights(dy - down))
}

/// The derivatives along x and y at a pixel.
#[device_fn]
pub(crate) fn gradient(spline: &[f32], width: i32, x: i32, y: i32) -> [f32; 2] {
    let (slope, level) = ([-0.5, 0.0, 0.5], [1.0 / 6.0, 4.0 / 6.0, 1.0 / 6.0]);
    [weigh(spline, width, x, y, slope, level), weigh(spline, width, x, y, level, slope)]
}

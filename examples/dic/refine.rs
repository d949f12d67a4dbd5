//! Fits an affine map to a subset by inverse-compositional Gauss-Newton (Baker and Matthews, 2004;
//! Pan, Li and Tong, 2013), whatever the change in brightness and contrast.
//!
//! Every thread gets the block's sums and solves the small system itself, so no thread has to
//! publish anything.

use warpsafe::prelude::*;

use crate::{
    search::Start,
    spline,
    subset::{Subsets, block_sums},
};

const MAX_ITERATIONS: u32 = 30;
const PIXELS_OF_SMALLEST_SPECKLE: f32 = 4.0;
/// It has converged when a step moves the subset by less than this many pixels.
const TOLERANCE: f32 = 0.001;

/// `u`, `du/dx`, `du/dy`, `v`, `dv/dx` and `dv/dy`.
pub(crate) type Warp = [f32; 6];
/// A symmetric matrix over those: the lower triangle, row by row.
type Triangle = [f32; 21];

#[derive(Clone, Copy, Element)]
pub(crate) struct Fit {
    pub(crate) warp: Warp,
    pub(crate) zncc: f32,
    /// The standard error of the displacement, if the residual is noise.
    pub(crate) uncertainty: f32,
    /// About how many independent speckles the subset has.
    pub(crate) speckles: f32,
    pub(crate) iterations: u32,
    pub(crate) converged: bool,
}

/// A block for each start. The first starts of all subsets come before the second.
#[kernel]
pub(crate) fn refine(
    t: Thread,
    reference: &[f32],
    reference_spline: &[f32],
    deformed_spline: &[f32],
    subsets: Subsets,
    starts: &[[Start; 2]],
    fits: &mut [[Fit; 2]],
) {
    let (number, rank) = (t.block_index() % starts.len(), t.block_index() / starts.len());
    let start = starts[number][rank];
    let warp = [start.shift[0] as f32, 0.0, 0.0, start.shift[1] as f32, 0.0, 0.0];
    let mut fit =
        Fit { warp, zncc: 0.0, uncertainty: 0.0, speckles: 0.0, iterations: 0, converged: false };
    if start.exists {
        let centre = subsets.centre(number);
        let pixel = |dx: i32, dy: i32| {
            let (x, y) = (centre[0] + dx, centre[1] + dy);
            let [fx, fy] = spline::gradient(reference_spline, subsets.width, x, y);
            let (dx, dy) = (dx as f32, dy as f32);
            (reference[subsets.index(x, y)], [fx, fx * dx, fx * dy, fy, fy * dx, fy * dy])
        };
        iterate(t, subsets, centre, pixel, deformed_spline, &mut fit);
    }
    if t.index() == 0 {
        fits[number][rank] = fit;
    }
}

/// `pixel` gives the reference's value at an offset, and its derivatives by the warp's parameters.
#[device_fn]
fn iterate(
    t: Thread,
    subsets: Subsets,
    centre: [i32; 2],
    pixel: impl Fn(i32, i32) -> (f32, Warp),
    deformed: &[f32],
    fit: &mut Fit,
) {
    let (count, base) = (subsets.pixels() as f32, pixel(0, 0).0);
    let (mut hessian, mut moments, mut slopes, mut quartic) = ([0.0; 21], [0.0; 8], [0.0; 6], 0.0);
    subsets.each_pixel(t, |dx, dy| {
        let (value, slope) = pixel(dx, dy);
        add_moments(&mut moments, value - base, slope);
        quartic += (slope[0] * slope[0] + slope[3] * slope[3]).powi(2);
        #[unroll]
        for i in 0..6 {
            slopes[i] += slope[i];
            #[unroll]
            for j in 0..=i {
                hessian[at(i, j)] += slope[i] * slope[j];
            }
        }
    });
    let (hessian, slopes, [quartic]) =
        (block_sums(t, hessian), block_sums(t, slopes), block_sums(t, [quartic]));
    let moments = block_sums(t, moments);
    let (mean, (norm, wanted)) = (base + moments[6] / count, centred(moments, slopes, count));
    let factor = cholesky(hessian);

    // Only pixels with a slope count, and a speckle is as large as slopes are gentle.
    let (xx, xy, yy) = (hessian[at(0, 0)], hessian[at(3, 0)], hessian[at(3, 3)]);
    let textured = (2.0 * (xx + yy).powi(2) / quartic).min(count);
    fit.speckles = textured * (xx * yy - xy * xy).sqrt() / (std::f32::consts::PI * norm * norm);
    fit.speckles = fit.speckles.min(count / PIXELS_OF_SMALLEST_SPECKLE);
    let variance = solve(factor, [1.0, 0.0, 0.0, 0.0, 0.0, 0.0])[0]
        + solve(factor, [0.0, 0.0, 0.0, 1.0, 0.0, 0.0])[3];

    while !fit.converged
        && fit.iterations < MAX_ITERATIONS
        && is_inside(subsets, centre, fit.warp, 0.5)
    {
        let warp = fit.warp;
        let sample = |dx: i32, dy: i32| {
            spline::value(deformed, subsets.width, centre, moved(warp, dx as f32, dy as f32))
        };
        let (other_base, mut moments, mut cross) = (sample(0, 0), [0.0; 8], 0.0);
        subsets.each_pixel(t, |dx, dy| {
            let ((own, slope), other) = (pixel(dx, dy), sample(dx, dy) - other_base);
            add_moments(&mut moments, other, slope);
            cross += (own - mean) * other;
        });
        let ((other_norm, found), [cross]) =
            (centred(block_sums(t, moments), slopes, count), block_sums(t, [cross]));
        let step =
            solve(factor, std::array::from_fn(|i| found[i] * (norm / other_norm) - wanted[i]));
        let turn = step[1] * step[1] + step[2] * step[2] + step[4] * step[4] + step[5] * step[5];
        let length =
            (step[0] * step[0] + step[3] * step[3] + turn * (subsets.radius as f32).powi(2)).sqrt();

        fit.warp = undo(warp, step);
        fit.zncc = (cross / (norm * other_norm)).min(1.0);
        fit.uncertainty = (2.0 * (1.0 - fit.zncc) * norm * norm / count * variance).sqrt();
        fit.iterations += 1;
        fit.converged = length < TOLERANCE;
    }
    // A step may overshoot the edge, but the result must not rest on mirrored pixels.
    fit.converged &= is_inside(subsets, centre, fit.warp, 0.05);
}

/// Adds a value's products with the slopes, the value, and its square.
#[device_fn]
fn add_moments(moments: &mut [f32; 8], value: f32, slope: Warp) {
    #[unroll]
    for i in 0..6 {
        moments[i] += slope[i] * value;
    }
    moments[6] += value;
    moments[7] += value * value;
}

/// The norm of the values less their mean, and the products of those with the slopes.
#[device_fn]
fn centred(moments: [f32; 8], slopes: Warp, count: f32) -> (f32, Warp) {
    let mean = moments[6] / count;
    (
        (moments[7] - mean * moments[6]).sqrt(),
        std::array::from_fn(|i| moments[i] - mean * slopes[i]),
    )
}

/// Where an offset from the subset's centre goes, as an offset from there.
#[device_fn]
fn moved(warp: Warp, dx: f32, dy: f32) -> [f32; 2] {
    [dx + (warp[0] + warp[1] * dx + warp[2] * dy), dy + (warp[3] + warp[4] * dx + warp[5] * dy)]
}

/// Whether the subset's corners lie within `slack` of the image's pixels. With a NaN they do not.
#[device_fn]
fn is_inside(subsets: Subsets, centre: [i32; 2], warp: Warp, slack: f32) -> bool {
    let radius = subsets.radius as f32;
    let within = |offset: f32, centre: i32, size: i32| {
        offset >= -slack - centre as f32 && offset <= (size - 1 - centre) as f32 + slack
    };
    [[-radius, -radius], [radius, -radius], [-radius, radius], [radius, radius]].iter().all(
        |corner| {
            let [dx, dy] = moved(warp, corner[0], corner[1]);
            within(dx, centre[0], subsets.width) && within(dy, centre[1], subsets.height)
        },
    )
}

/// The inverse of `step`, and then `warp`.
#[device_fn]
fn undo(warp: Warp, step: Warp) -> Warp {
    let scale = 1.0 / ((1.0 + step[1]) * (1.0 + step[5]) - step[2] * step[4]);
    let row = |shift: f32, a: f32, b: f32| {
        let (c, d) = (
            (a * (1.0 + step[5]) - b * step[4]) * scale,
            (b * (1.0 + step[1]) - a * step[2]) * scale,
        );
        [shift - c * step[0] - d * step[3], c, d]
    };
    let (first, second) =
        (row(warp[0], 1.0 + warp[1], warp[2]), row(warp[3], warp[4], 1.0 + warp[5]));
    [first[0], first[1] - 1.0, first[2], second[0], second[1], second[2] - 1.0]
}

#[device_fn]
fn at(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

/// A singular matrix gives NaN or infinities.
#[device_fn]
fn cholesky(mut matrix: Triangle) -> Triangle {
    #[unroll]
    for i in 0..6 {
        #[unroll]
        for j in 0..=i {
            let mut rest = matrix[at(i, j)];
            #[unroll]
            for k in 0..j {
                rest -= matrix[at(i, k)] * matrix[at(j, k)];
            }
            matrix[at(i, j)] = if i == j { rest.sqrt() } else { rest / matrix[at(j, j)] };
        }
    }
    matrix
}

#[device_fn]
fn solve(factor: Triangle, mut vector: Warp) -> Warp {
    #[unroll]
    for i in 0..6 {
        #[unroll]
        for k in 0..i {
            let known = factor[at(i, k)] * vector[k];
            vector[i] -= known;
        }
        vector[i] /= factor[at(i, i)];
    }
    #[unroll]
    for i in (0..6).rev() {
        #[unroll]
        for k in i + 1..6 {
            let known = factor[at(k, i)] * vector[k];
            vector[i] -= known;
        }
        vector[i] /= factor[at(i, i)];
    }
    vector
}

use warpsafe::prelude::*;

use crate::{PIXELS, SIDE, WIDTH, bilinear};

#[kernel]
pub(crate) fn correlate(t: Thread, images: &[f32], warp: &[f32], zncc: &mut [f32]) {
    let (reference, deformed) = images.split_at(WIDTH * WIDTH);
    let i = t.index();
    let (column, row) = ((i % SIDE) as f32, (i / SIDE) as f32);
    let x = column + warp[0] + warp[1] * column + warp[2] * row;
    let y = row + warp[3] + warp[4] * column + warp[5] * row;
    let f = reference[i / SIDE * WIDTH + i % SIDE];
    let is_outside = x.min(y) < 0.0 || x.max(y) >= (WIDTH - 1) as f32;
    let g = if is_outside { 0.0 } else { bilinear(deformed, x, y) };

    let [f, g] = [f, g].map(|value| value - block::sum(t, value) / PIXELS as f32);
    let [fg, ff, gg] = [f * g, f * f, g * g].map(|value| block::sum(t, value));
    if i == 0 {
        zncc[0] = fg / (ff * gg).sqrt();
    }
}

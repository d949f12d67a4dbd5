use warpsafe::prelude::*;

use crate::{PIXELS, SIDE, WIDTH, bilinear, tree_sum};

#[kernel]
pub(crate) fn correlate(t: Thread, images: &[f32], guess: &[f32], zncc: &mut [f32]) {
    let (reference, deformed) = images.split_at(WIDTH * WIDTH);
    let (mut warp, mut means) = (t.shared::<f32, 6>(), t.shared::<f32, 2>());
    let mut scratch = t.shared::<[f32; 3], PIXELS>();
    let i = t.index();
    if i == 0 {
        warp.copy_from_slice(guess);
    }
    let (column, row) = ((i % SIDE) as f32, (i / SIDE) as f32);
    t.sync_block();
    let x = column + warp[0] + warp[1] * column + warp[2] * row;
    let y = row + warp[3] + warp[4] * column + warp[5] * row;
    let f = reference[i / SIDE * WIDTH + i % SIDE];
    let mut g;
    if x.min(y) < 0.0 || x.max(y) >= (WIDTH - 1) as f32 {
        g = 0.0;
    }
    g = bilinear(deformed, x, y);

    scratch[i] = [f, g, 0.0];
    tree_sum(t, &mut scratch);
    if i == 0 {
        means[0] = (scratch[0][0] + scratch[1][0]) / PIXELS as f32;
        means[1] = (scratch[0][1] + scratch[1][1]) / PIXELS as f32;
    }
    t.sync_block();
    let (f, g) = (f - means[0], g - means[1]);
    scratch[i] = [f * g, f * f, g * g];
    tree_sum(t, &mut scratch);
    if i == 0 {
        let [fg, ff, gg] = [0, 1, 2].map(|k| scratch[0][k] + scratch[1][k]);
        zncc[0] = fg / (ff * gg).sqrt();
    }
}

//! The shift of each subset in whole pixels, by zero-normalised cross-correlation (ZNCC).

use warpsafe::prelude::*;

use crate::subset::{Subsets, block_sums};

/// Below every correlation.
const NONE: f32 = -2.0;
/// A second peak this close to the highest may be the higher between the pixels.
const RIVALRY: f32 = 0.3;

/// Where to start refining, if anywhere.
#[derive(Clone, Copy, Element)]
pub(crate) struct Start {
    pub(crate) shift: [i32; 2],
    pub(crate) exists: bool,
}

/// A score, and its place among the shifts.
type Peak = (f32, i32);

/// Gives each subset two starts: the highest peak within `reach`, and the next if it is a rival.
/// It needs an `f32` of dynamic shared memory for each shift.
#[kernel]
pub(crate) fn search(
    t: Thread,
    reference: &[f32],
    deformed: &[f32],
    subsets: Subsets,
    reach: i32,
    starts: &mut [[Start; 2]],
) {
    let ([x, y], radius, span) = (subsets.centre(t.block_index()), subsets.radius, 2 * reach + 1);
    // Sums are taken from the centre's value, so that a flat subset has a variance of exactly 0.
    let (base, count) = (reference[subsets.index(x, y)], subsets.pixels() as f32);
    let (mut f, mut ff) = (0.0, 0.0);
    subsets.each_pixel(t, |dx, dy| {
        let value = reference[subsets.index(x + dx, y + dy)] - base;
        (f, ff) = (f + value, ff + value * value);
    });
    let [f, ff] = block_sums(t, [f, ff]);

    let score = |u: i32, v: i32| {
        if x + u < radius
            || x + u + radius >= subsets.width
            || y + v < radius
            || y + v + radius >= subsets.height
        {
            return NONE;
        }
        let (other_base, mut g, mut gg, mut fg) =
            (deformed[subsets.index(x + u, y + v)], 0.0, 0.0, 0.0);
        for dy in -radius..=radius {
            let side = subsets.side() as usize;
            let own = &reference[subsets.index(x - radius, y + dy)..][..side];
            let other = &deformed[subsets.index(x + u - radius, y + v + dy)..][..side];
            for i in 0..side {
                let value = other[i] - other_base;
                (g, gg, fg) = (g + value, gg + value * value, fg + (own[i] - base) * value);
            }
        }
        let spread = (ff - f * f / count).sqrt() * (gg - g * g / count).sqrt();
        if spread > 0.0 { (fg - f * g / count) / spread } else { NONE }
    };
    let mut scores = t.dynamic_shared::<f32>();
    let shifts = || (t.index() as i32..span * span).step_by(t.block_size());
    for at in shifts() {
        scores[at as usize] = score(at % span - reach, at / span - reach);
    }
    // Orders each score before its neighbours' threads read it.
    t.sync_block();

    let (mut first, mut second) = ((NONE, 0), (NONE, 0));
    for at in shifts() {
        if is_peak(&scores, span, at) {
            [first, second] = best_two([first, second], [(scores[at as usize], at), (NONE, 0)]);
        }
    }
    let peaks = block::reduce(t, [first, second], best_two);
    if t.index() == 0 {
        starts[t.block_index()] = peaks.map(|(score, at)| Start {
            shift: [at % span - reach, at / span - reach],
            exists: score > NONE && score > peaks[0].0 - RIVALRY,
        });
    }
}

#[device_fn]
fn is_peak(scores: &[f32], span: i32, at: i32) -> bool {
    let near = |centre: i32| (centre - 1).max(0)..(centre + 2).min(span);
    near(at / span).all(|row| {
        near(at % span).all(|column| scores[(row * span + column) as usize] <= scores[at as usize])
    })
}

/// Of two pairs that each have their better peak first. Ties go to the earlier place.
#[device_fn]
fn best_two(a: [Peak; 2], b: [Peak; 2]) -> [Peak; 2] {
    let beats = |p: Peak, q: Peak| p.0 > q.0 || p.0 == q.0 && p.1 < q.1;
    let (winner, loser) = if beats(b[0], a[0]) { (b, a) } else { (a, b) };
    [winner[0], if beats(loser[0], winner[1]) { loser[0] } else { winner[1] }]
}

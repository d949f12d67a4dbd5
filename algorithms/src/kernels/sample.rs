//! The first in some order of each of many sets of draws.

use warpsafe::{Result, prelude::*};

use super::input::{Input, Relation};
use crate::{tuning::DRAWS_TOGETHER, warp};

/// The least of each so many `draws`, with a block of these `lanes` for each. There is at least one.
pub(crate) fn least_of_each<T: Element, B: Backend>(
    Input { device, len, item, .. }: Input<'_, T, B>,
    (draws, lanes): (usize, usize),
    less: Relation<'_, T>,
) -> Result<DeviceVec<T, B>> {
    let mut least = device.scratch(len / draws)?;
    let launch = least_of_draws(item, draws, less, &mut least);
    // SAFETY: it has no barrier.
    unsafe { launch.of_library() }.launch(device, Grid::new(len / draws, lanes)).map(|()| least)
}

#[kernel(precompiled)]
fn least_of_draws<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    draws: usize,
    less: impl Fn(T, T) -> bool,
    least: &mut [T],
) {
    let t = t.any_warp_size();
    // The last draw stands in for those beyond it.
    let draw = |number: usize| item(t.block_index() * draws + number.min(draws - 1));
    let lesser = |a: T, b: T| if less(b, a) { b } else { a };
    let (mut own, mut batch) = (draw(t.index()), t.local(DRAWS_TOGETHER));
    for first in (t.block_size() + t.index()..draws).step_by(DRAWS_TOGETHER * t.block_size()) {
        #[unroll]
        for k in 0..DRAWS_TOGETHER {
            batch[k] = draw(first + k * t.block_size());
        }
        #[unroll]
        for k in 0..DRAWS_TOGETHER {
            own = lesser(own, batch[k]);
        }
    }
    let of_all = warp::reduce_first(t, own, |lane| lane < warp::lanes(t), lesser);
    if t.index() == 0 {
        least[t.block_index()] = of_all;
    }
}

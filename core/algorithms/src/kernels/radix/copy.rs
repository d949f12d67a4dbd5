//! How a thread that is alone writes its sorted tile: a run for each digit value.

use warpsafe::prelude::*;

use super::digits::RADIX;

/// The elements that are copied at a time, which lets them go as vectors.
const PIECE: usize = 16;

/// Each run goes to a place that is in no cache, so it is fetched this many runs before.
const AHEAD: usize = 2;

/// `run` gives a digit value's first place in the tile, its first in the output, and its length.
///
/// # Safety
///
/// Every run fits in both outputs.
#[device_fn]
pub(super) unsafe fn copy_runs<K: Element, V: Element>(
    t: Thread,
    run: impl Fn(usize) -> (usize, usize, usize),
    key_at: impl Fn(usize) -> K,
    value_at: impl Fn(usize) -> V,
    keys_out: &mut [K],
    values_out: &mut [V],
) {
    for digit in 0..RADIX {
        let ((from, to, len), (_, later, later_len)) =
            (run(digit), run((digit + AHEAD).min(RADIX - 1)));
        let mut copy = |first: usize, len: usize| {
            // What lies beyond that run is another core's to write.
            if len == PIECE && first < later_len {
                let at = later + first;
                // SAFETY: that run fits.
                t.prefetch(|| unsafe {
                    (*keys_out.get_unchecked(at), *values_out.get_unchecked(at))
                });
            }
            let (from, to, mut keys) = (from + first, to + first, t.local(len));
            #[unroll]
            for k in 0..len {
                keys[k] = key_at(from + k);
            }
            #[unroll]
            for k in 0..len {
                // SAFETY: the run fits.
                unsafe { *keys_out.get_unchecked_mut(to + k) = keys[k] };
            }
            #[unroll]
            for k in 0..if size_of::<V>() > 0 { len } else { 0 } {
                // SAFETY: as above.
                unsafe { *values_out.get_unchecked_mut(to + k) = value_at(from + k) };
            }
        };
        if len < PIECE {
            for first in 0..len {
                copy(first, 1);
            }
        } else {
            // The last piece overlaps the one before it.
            for piece in 0..len.div_ceil(PIECE) {
                copy((piece * PIECE).min(len - PIECE), PIECE);
            }
        }
    }
}

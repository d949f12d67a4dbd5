//! Spares a core the passes over the later digits of long keys.
//!
//! The first few digits mostly tell all keys apart, and a sample shows how many that takes. After a sort by those,
//! insertion moves the few keys that are still out of order. It is stable, so if it finds too much to do, a sort by
//! all digits can follow.

use warpsafe::{Comparable, DeviceSlice, DeviceSliceMut, Ordering::Relaxed, Result, prelude::*};

use super::{
    digits::{BITS, Coding, WORD},
    local::repeats::drawn,
};
use crate::{
    kernels::input::Relation,
    tuning::{INSERTION_MOVES, INSERTION_TILE, TIE_DRAWS, TIES_IN_SAMPLE},
};

/// What a sample shows of some keys.
pub(super) struct Guess {
    /// How many of their first digits tell nearly all apart that differ.
    pub(super) digits: usize,
    /// How many of those vary, and so take a pass.
    pub(super) passes: usize,
}

pub(super) fn guess<K: Comparable, B: Backend>(keys: DeviceSlice<'_, K, B>) -> Result<Guess> {
    let (device, all) = (keys.device(), K::LAYOUT.used_bytes());
    // The pairs in the sample are then a multiple of the keys, and so are their ties of those that a key has.
    let mut codes = device.scratch(TIE_DRAWS * keys.checked_len()?.isqrt())?;
    let codings = [0, 1].map(|word| Coding::of::<K>(false, word));
    // SAFETY: it has no barrier.
    unsafe { draw(keys, &mut codes, Const(codings)).of_library() }
        .launch(device, Grid::new(1, 1))?;
    Ok(guess_from(&codes.to_vec()?, all))
}

/// From the two words of each code, which has `all` digits.
fn guess_from(codes: &[[u64; 2]], all: usize) -> Guess {
    let later = BITS * all.saturating_sub(WORD) as u32;
    let joined = |&[first, second]: &[u64; 2]| u128::from(first) << later | u128::from(second);
    let mut codes = Vec::from_iter(codes.iter().map(joined));
    codes.sort_unstable();
    let first = |code: u128, digits: usize| code >> (BITS * (all - digits) as u32);
    let ties = |digits: usize| -> usize {
        let runs = codes.chunk_by(|a, b| first(a ^ b, digits) == 0);
        runs.map(|run| run.len() * (run.len() - 1) / 2).sum()
    };
    let equal = ties(all);
    let digits = (1..all).find(|&digits| ties(digits) - equal <= TIES_IN_SAMPLE).unwrap_or(all);
    let varying = first(codes.iter().fold(0, |bits, code| bits | code ^ codes[0]), digits);
    Guess { digits, passes: varying.to_le_bytes().iter().filter(|&&bits| bits != 0).count() }
}

#[kernel(precompiled)]
fn draw<K: Element>(
    t: Thread,
    keys: &[K],
    codes: &mut [[u64; 2]],
    Const(codings): Const<[Coding; 2]>,
) {
    for (number, code) in codes.iter_mut().enumerate() {
        let key = drawn(keys, number);
        *code = [codings[0].of_key(t, key), codings[1].of_key(t, key)];
    }
}

/// Sorts keys that are nearly in order, and says whether it did. If not, it has moved only some of them.
/// `gave_up` is a new counter.
pub(super) fn finish<K: Element, V: Element, B: Backend>(
    mut keys: DeviceSliceMut<'_, K, B>,
    mut values: DeviceSliceMut<'_, V, B>,
    less: Relation<'_, K>,
    mut gave_up: DeviceVec<u32, B>,
) -> Result<bool> {
    let (device, tiles) = (keys.device(), keys.slice(..).checked_len()?.div_ceil(INSERTION_TILE));
    for (blocks, is_at_seams) in [(tiles, false), (tiles - 1, true)] {
        let launch = insert(&mut keys, &mut values, less, &mut gave_up, Const(is_at_seams));
        // SAFETY: it has no barrier.
        unsafe { launch.of_library() }.launch(device, Grid::new(blocks, 1))?;
    }
    Ok(gave_up.get(0)? == 0)
}

/// Each block sorts its tile, or else joins two sorted tiles within their halves at the seam. The outer ends of
/// those must stay, as no block looks across them.
#[kernel(precompiled)]
fn insert<K: Element, V: Element>(
    t: Thread,
    keys: &mut [K],
    values: &mut [V],
    less: impl Fn(K, K) -> bool,
    gave_up: &[Atomic<u32>],
    Const(is_at_seams): Const<bool>,
) {
    let (len, half) = (keys.len(), if is_at_seams { INSERTION_TILE / 2 } else { 0 });
    let start = t.block_index() * INSERTION_TILE + half;
    let end = len.min(start + INSERTION_TILE);
    let (keys, values) = (&mut keys[start..end], &mut values[start..end]);
    let mut moves = 0;
    for from in half.max(1)..keys.len() {
        let key = keys[from];
        if less(key, keys[from - 1]) {
            t.rarely();
            let (value, mut to) = (values[from], from);
            #[unroll(1)]
            for _ in 0..from {
                (keys[to], values[to]) = (keys[to - 1], values[to - 1]);
                to -= 1;
                if !less(key, keys[to.max(1) - 1]) {
                    break;
                }
            }
            (keys[to], values[to]) = (key, value);
            moves += from - to;
            let has_moved_an_end =
                is_at_seams && (to == 0 || (from + 1 == keys.len() && end < len));
            if has_moved_an_end || moves > INSERTION_MOVES * keys.len() {
                gave_up[0].store(1, Relaxed);
                break;
            }
        } else if is_at_seams {
            break;
        }
    }
}

//! One stable pass of Onesweep, which moves each element to its place by one digit.
//!
//! A block [ranks](rank) its tile's keys, which sorts them in shared memory, learns by look-back where
//! each digit value's elements start in the output, and [writes](write) them there side by side.

use warpsafe::prelude::*;

use super::{
    digits::{self, Coding},
    rank,
    status::Turn,
    write,
};
use crate::{
    size_of,
    tile::{Phase, Tiling},
};

/// The dynamic shared memory that a pass needs.
pub(super) fn shared_bytes<K: Element, V: Element>(tiling: Tiling) -> usize {
    tiling.size() * size_of::<K>().max(size_of::<V>())
}

/// It is told the first digit that the sort has `taken`, and its own. It does nothing if it is told of two `totals` in the
/// status, and both count all keys.
///
/// # Safety
///
/// The keys and the values, in and out, are all equally long, and the grid has the [`shared_bytes`].
#[kernel(precompiled(U = [u32, u64]))]
pub(super) unsafe fn sort_pass<K: Element, V: Element, U: Integer>(
    t: Thread,
    keys: &[K],
    values: &[V],
    keys_out: &mut [K],
    values_out: &mut [V],
    status: &[Atomic<u64>],
    (taken, totals): ([u32; 2], Option<[usize; 2]>),
    Const((coding, tiling)): Const<(Coding, Tiling)>,
) {
    let pass = taken[1];
    let (mut counters, mut method) = rank::counters(t, tiling);
    let (mut shifts, mut disorder) = write::shifts(t);
    let mut sorted = t.dynamic_shared::<K>();
    // Where in the tile each came from. Keys alone show by the earlier passes' digits if they are in order.
    let mut origins = t.shared_slice::<u16>(if size_of::<V>() > 0 { tiling.size() } else { 0 });
    // They are used only after the turn is taken, which so need not wait for them.
    let [own, other] =
        totals.map_or([0; 2], |totals| totals.map(|at| status[at].load(Ordering::Relaxed)));
    // Its barrier orders the zeros before the counting.
    let turn = Turn::take::<K>(t, status, pass, tiling.phase);
    if own.min(other) == keys.len() as u64 {
        return;
    }
    let tile = tiling.tile(turn.tile, keys.len());
    // SAFETY: both are asked only for indices below the length.
    let key = |i: usize| unsafe { *keys.get_unchecked(i) };
    // SAFETY: as above.
    let value = |i: usize| unsafe { *values.get_unchecked(i) };
    let code = |key: K| coding.of_key::<K, U>(t, key);
    let digit = |key: K| digits::digit(code(key), pass);
    // Values bring the origins along, by which the order of equal keys can be checked.
    let aliases = coding.has_aliases() && size_of::<V>() == 0;
    let is_alias = |key: K| aliases && t.is_alias(key);

    let held = rank::count(t, tiling, tile, (&mut counters, &mut method), key, digit, is_alias);
    let post = |digit, count: u32| {
        if tile.number > 0 {
            turn.post(status, digit, count as u64);
        }
    };
    let (counts, starts) = rank::offsets(t, tiling, (&mut counters, &mut method), post);
    if tiling.phase == Phase::Posting {
        if tile.number == 0 {
            turn.firsts(t, status, &counts);
        }
        return;
    }
    // SAFETY: the ranks are a permutation of the tile's places.
    let stage = |rank: usize, key: K, place: usize| unsafe {
        *sorted.get_unchecked_mut(rank) = key;
        if size_of::<V>() > 0 {
            *origins.get_unchecked_mut(rank) = place as u16;
        }
    };
    rank::rank(t, tiling, tile, (&mut counters, method[0], aliases), &held, key, digit, stage);
    tiling.prefetch(t, tile, keys.len(), |i| (key(i), value(i)));

    let firsts = turn.firsts(t, status, &counts);
    digits::each(t, |i, digit| {
        // After a fault, waiting threads give up. Then this bound, or the zero that was written
        // first, keeps the others' writes inside the output.
        let first = (firsts[i] as usize).min(keys.len() - counts[i] as usize);
        shifts[digit] = first.wrapping_sub(starts[i] as usize);
    });
    // Orders the sorted tile and the shifts before their reads.
    t.sync_block();

    let (staged, out) = ((&sorted, &origins, &shifts), (keys_out, values_out));
    // SAFETY: each shift keeps its digit value's places inside the output.
    unsafe {
        match t.block_size() {
            1 => write::by_digit(t, tile, staged, (&counts, &starts), value, out),
            _ => write::by_row(t, tiling, tile, staged, &mut disorder, taken, code, value, out),
        }
    }
}

//! How a block writes its sorted tile.
//!
//! The values follow the keys through the same shared memory, so that a tile of pairs can be nearly as
//! long as one of keys.

use warpsafe::prelude::*;

use super::digits::{self, RADIX};
use crate::{
    tile::{Tile, Tiling, in_pieces},
    tuning::{COPIED_PIECE, DIGITS_AHEAD, WRITE_ROWS},
    warp,
};

/// For each digit value, what takes a place in the sorted tile to its place in the output; and whether
/// the tile has two elements out of order. All are zero after the next barrier.
#[device_fn]
pub(super) fn shifts(t: Thread) -> (Shared<usize>, Shared<u32>) {
    let (mut shifts, mut disorder) = (t.shared::<usize, RADIX>(), t.shared::<u32, 1>());
    digits::each(t, |_, digit| shifts[digit] = 0);
    if t.index() == 0 {
        disorder[0] = 0;
    }
    (shifts, disorder)
}

/// For a thread that is alone, which has ranked in order: copies each digit value's run.
///
/// # Safety
///
/// The sorted keys and any origins fill the tile, and every shifted run fits in both outputs.
#[device_fn]
pub(super) unsafe fn by_digit<K: Element, V: Element>(
    t: Thread,
    tile: Tile,
    (sorted, origins, shifts): (&Shared<K>, &Shared<u16>, &Shared<usize>),
    (counts, starts): (&Local<u32>, &Local<u32>),
    value: impl Fn(usize) -> V,
    (keys_out, values_out): (&mut [K], &mut [V]),
) {
    let run = |digit: usize| {
        let start = starts[digit] as usize;
        (start, start.wrapping_add(shifts[digit]), counts[digit] as usize)
    };
    for digit in 0..RADIX {
        let ((from, to, len), (_, later, later_len)) =
            (run(digit), run((digit + DIGITS_AHEAD).min(RADIX - 1)));
        // SAFETY: the caller's promise, for this run and the later one.
        in_pieces((len, COPIED_PIECE), |first, len| unsafe {
            // What lies beyond that run is another core's to write.
            if len == COPIED_PIECE && first < later_len {
                let at = later + first;
                t.prefetch(|| (*keys_out.get_unchecked(at), *values_out.get_unchecked(at)));
            }
            let (from, to, mut keys) = (from + first, to + first, t.local(len));
            #[unroll]
            for k in 0..len {
                keys[k] = *sorted.get_unchecked(from + k);
            }
            #[unroll]
            for k in 0..len {
                *keys_out.get_unchecked_mut(to + k) = keys[k];
            }
            #[unroll]
            for k in 0..if size_of::<V>() > 0 { len } else { 0 } {
                let origin = *origins.get_unchecked(from + k) as usize;
                *values_out.get_unchecked_mut(to + k) = value(tile.start + origin);
            }
        });
    }
}

/// For whole warps. They check the sorted tile while they write its keys, and write it again,
/// corrected, if any two are out of order. The whole block must call it.
///
/// # Safety
///
/// As for [`by_digit`], and the dynamic shared memory has room for a tile of values.
#[device_fn]
#[allow(clippy::too_many_arguments, reason = "they are the state of a pass")]
pub(super) unsafe fn by_row<K: Element, V: Element, U: Integer>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    (sorted, origins, shifts): (&Shared<K>, &Shared<u16>, &Shared<usize>),
    disorder: &mut [u32],
    [first, pass]: [u32; 2],
    code: impl Fn(K) -> U,
    value: impl Fn(usize) -> V,
    (keys_out, values_out): (&mut [K], &mut [V]),
) {
    // SAFETY: these two are asked only for the tile's places.
    let key_at = |place: usize| unsafe { *sorted.get_unchecked(place) };
    // SAFETY: as above.
    let origin = |place: usize| unsafe { *origins.get_unchecked(place) } as usize;
    // SAFETY: the caller's promise.
    let mut put_key = |to: usize, key| unsafe { *keys_out.get_unchecked_mut(to) = key };
    // SAFETY: as above.
    let mut put_value = |to: usize, value| unsafe { *values_out.get_unchecked_mut(to) = value };
    let (has_values, sorted_bits) = (size_of::<V>() > 0, digits::mask::<U>([first, pass]));
    let digit_at = |place: usize| digits::digit(code(key_at(place)), pass);
    // This must not fall along the tile.
    let order = |place: usize| match has_values {
        true => ((digit_at(place) << u16::BITS) | origin(place)).cast::<U>(),
        false => code(key_at(place)) & sorted_bits,
    };
    tiling.specialized(tile, |tiling, tile| {
        // The digits at this thread's places, four to a register.
        let (mut packed, mut found) = (t.local::<u32>(tiling.items().div_ceil(4)), false);
        packed.fill(0);
        let mut held = tiling.load(t, tile, 0, &value);
        each_place(t, tiling, tile, has_values, |i, place| {
            let digit = digit_at(place);
            if tile.has(place + 1) {
                found |= order(place) > order(place + 1);
            }
            put_key(place.wrapping_add(shifts[digit]), key_at(place));
            if has_values {
                packed[i / 4] |= (digit as u32) << (i % 4 * 8);
            }
        });
        if is_found_by_any(t, found, disorder) {
            for place in (t.index()..tile.len).step_by(t.block_size()) {
                let to = corrected(tile, place, order).wrapping_add(shifts[digit_at(place)]);
                put_key(to, key_at(place));
                if has_values {
                    put_value(to, value(tile.start + origin(place)));
                }
            }
        } else if has_values {
            // SAFETY: the caller's promise.
            let staged = unsafe { stage_values(t, tiling, tile, &mut held, &value) };
            tiling.each_present(t, tile, |i, place| {
                let shift = shifts[(packed[i / 4] >> (i % 4 * 8)) as u8 as usize];
                // SAFETY: an origin is a place of the tile.
                put_value(place.wrapping_add(shift), unsafe {
                    *staged.get_unchecked(origin(place))
                });
            });
        }
    });
}

/// Calls `visit` with each of this thread's places, and with its number if that is `needed`. If not,
/// nothing is kept in registers, so a loop serves.
#[device_fn]
fn each_place(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    needed: bool,
    mut visit: impl FnMut(usize, usize),
) {
    if needed || tiling.rounds > 1 {
        return tiling.each_present(t, tile, &mut visit);
    }
    let mut visit_rows = |first: usize, rows: usize| {
        #[unroll]
        for k in 0..rows {
            let place = tiling.run_start(t, 0, first + k, t.lane());
            if tile.len == tiling.size() || tile.has(place) {
                visit(0, place);
            }
        }
    };
    let turns = tiling.rows / WRITE_ROWS;
    #[unroll(1)]
    for turn in 0..turns {
        visit_rows(turn * WRITE_ROWS, WRITE_ROWS);
    }
    visit_rows(turns * WRITE_ROWS, tiling.rows % WRITE_ROWS);
}

/// A vote of the whole block, through a flag that is zero.
#[device_fn]
fn is_found_by_any(t: Thread, found: bool, flag: &mut [u32]) -> bool {
    if found {
        t.as_atomic(flag)[0].scope(Scope::Block).store(1, Ordering::Relaxed);
    }
    // Orders that before its read, and the keys' writing before whatever follows.
    t.sync_block();
    flag[0] != 0
}

/// Puts the tile's values where its keys were. The first round's are `held`.
///
/// # Safety
///
/// The dynamic shared memory has room for them.
#[device_fn]
unsafe fn stage_values<V: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    held: &mut [V],
    value: impl Fn(usize) -> V,
) -> Shared<V> {
    let mut staged = t.dynamic_shared::<V>();
    tiling.each_round(t, tile, |round| {
        if round > 0 {
            held.copy_from_slice(&tiling.load(t, tile, round, &value));
        }
        // SAFETY: the caller's promise.
        tiling.each_of_round(t, round, |i, place| unsafe {
            *staged.get_unchecked_mut(place) = held[i]
        });
    });
    // Orders the values before their reads.
    t.sync_block();
    staged
}

/// Where an element belongs. Only those of one row can have changed places, so all are near.
#[device_fn]
fn corrected<U: Integer>(tile: Tile, place: usize, order: impl Fn(usize) -> U) -> usize {
    let (own, mut right) = (order(place), place);
    for earlier in place.saturating_sub(warp::SIZE - 1)..place {
        right -= (order(earlier) > own) as usize;
    }
    for later in place + 1..tile.len.min(place + warp::SIZE) {
        right += (order(later) < own) as usize;
    }
    right
}

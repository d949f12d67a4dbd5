//! How a block sorts a tile whose codes are spread over their span.
//!
//! The span is cut into nearly as many equal bins as a tile has elements, so a bin gets one or two. A counting sort
//! brings each bin's elements together, in any order, and each then counts those of its bin that come before it.

use warpsafe::{Ordering::Relaxed, prelude::*};

use super::Span;
use crate::{
    block,
    kernels::radix::digits::{Coding, RADIX},
    tile::{Tile, Tiling},
    tuning::{BIN_WINDOW, BINS_PER_ELEMENT, MOST_IN_BIN},
    warp,
};

/// Takes a code to its bin, in order.
#[derive(Clone, Copy, Element)]
struct Binning<U: Integer> {
    least: U,
    /// The leading zeros of the span's width.
    zeros: u32,
    /// The bins for each value of the 32 bits after those, in units of 2^-32.
    scale: u32,
}

#[device_fn]
impl<U: Integer> Binning<U> {
    /// For fewer than 2^16 bins.
    fn new(span: Span<U>, bins: u32) -> Self {
        let binning = Self { least: span.least, zeros: span.width.leading_zeros(), scale: 0 };
        // The width's first 16 bits, rounded up, keep the division short and the last code's bin below `bins`.
        let width = (binning.first_bits(span.width) >> u16::BITS) + 1;
        Self { scale: (bins << u16::BITS) / width, ..binning }
    }

    fn first_bits(self, offset: U) -> u32 {
        (offset << self.zeros >> (U::BITS - u32::BITS)).cast()
    }

    fn bin(self, code: U) -> usize {
        ((self.first_bits(code - self.least) as u64 * self.scale as u64) >> u32::BITS) as usize
    }
}

/// The bins of a tile. Each thread has an odd number, and each warp at least one for each digit value.
#[device_fn]
pub(super) fn count(t: Thread, tiling: Tiling) -> usize {
    let own = (tiling.rows * BINS_PER_ELEMENT.0 / BINS_PER_ELEMENT.1).max(RADIX / warp::lanes(t));
    (own | 1).min(tiling.rows) * t.block_size()
}

/// Whether the order of equal keys shows, so that each brings its *origin*, which is its place in the tile.
#[device_fn]
pub(crate) fn has_origins<V: Element>(coding: Coding) -> bool {
    size_of::<V>() > 0 || coding.has_aliases()
}

/// Calls `visit` with each row in which this thread has one of the tile's places, and with that place.
#[device_fn]
fn each_row(t: Thread, tiling: Tiling, tile: Tile, mut visit: impl FnMut(usize, usize)) {
    let left = (tile.len as u32).saturating_sub(t.index() as u32);
    #[unroll]
    for row in 0..tiling.rows {
        if (row * t.block_size()) as u32 >= left {
            break;
        }
        visit(row, row * t.block_size() + t.index());
    }
}

/// This thread's elements, of as much of the tile as fits. Past its end they are zeros, so that a loop around this keeps
/// no register for what they last were.
#[device_fn]
pub(super) fn load<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    item: impl Fn(usize) -> T,
) -> Local<T> {
    let (mut held, first) = (t.local(tiling.rows), tile.start + t.index());
    let mut zeros = t.local::<u32>(size_of::<T>().div_ceil(4));
    zeros.fill(0);
    held.fill(t.read_words(&zeros));
    each_row(t, tiling, tile, |row, _| held[row] = item(first + row * t.block_size()));
    held
}

/// Hands each of the tile's pairs to `put` with its place, unless a bin is crowded, and says whether it did. The
/// whole block must call it. A key has `codes` for two words, of which the second may be a constant.
///
/// # Safety
///
/// The pairs that it has [loaded](load) are the whole tile, which fills a window, and their first codes lie in the
/// span. There is one of the `ends` for each [bin](count), and one more.
#[device_fn]
pub(super) unsafe fn sort<K: Element, V: Element, U: Integer>(
    t: Thread,
    (has_origins, tiling): (bool, Tiling),
    (span, tile): (Span<U>, Tile),
    ends: &mut Shared<u32>,
    held: &[(K, V)],
    codes: impl Fn(K) -> (U, u64),
    mut put: impl FnMut(usize, K, V),
) -> bool {
    let size = tiling.size();
    let (mut keys, mut values) = (t.shared_slice::<K>(size), t.shared_slice::<V>(size));
    let mut origins = t.shared_slice::<u16>(if has_origins { size } else { 0 });
    let binning = Binning::new(span, ends.len() as u32 - 1);
    let take = |ends: &mut Shared<u32>, key: K| {
        // SAFETY: each code of the span has a bin.
        let end = unsafe { t.as_atomic(ends).get_unchecked(binning.bin(codes(key).0) + 1) };
        end.scope(Scope::Block).fetch_add(1, Relaxed) as usize
    };

    #[unroll]
    for row in 0..ends.len() / t.block_size() {
        ends[1 + row * t.block_size() + t.index()] = 0;
    }
    if t.index() == 0 {
        ends[0] = 0;
    }
    // Orders the zeros before the counting.
    t.sync_block();
    each_row(t, tiling, tile, |row, _| _ = take(ends, held[row].0));
    // Orders the counting before the sums.
    t.sync_block();
    if !starts(t, ends) {
        return false;
    }
    each_row(t, tiling, tile, |row, origin| {
        let place = take(ends, held[row].0);
        // SAFETY: the places that the bins give out are those of the tile.
        unsafe {
            (*keys.get_unchecked_mut(place), *values.get_unchecked_mut(place)) = held[row];
            if has_origins {
                *origins.get_unchecked_mut(place) = origin as u16;
            }
        }
    });
    // Orders the filled bins before their reads.
    t.sync_block();

    // SAFETY: these are asked only for places of the tile, and for bins.
    let pair = |place: usize| unsafe { (*keys.get_unchecked(place), *values.get_unchecked(place)) };
    let order = |place: usize| match has_origins {
        // SAFETY: as above.
        true => (codes(pair(place).0), unsafe { *origins.get_unchecked(place) } as u32),
        false => (codes(pair(place).0), place as u32),
    };
    // SAFETY: as above.
    let bounds = |bin: usize| unsafe { (*ends.get_unchecked(bin), *ends.get_unchecked(bin + 1)) };
    #[unroll(2)]
    for place in (t.index() as u32..tile.len as u32).step_by(t.block_size()) {
        let ((key, value), own) = (pair(place as usize), order(place as usize));
        let (start, end) = bounds(binning.bin(own.0.0));
        let is_before = |other: usize| is_less(order(other), own) as u32;
        // What the window has of other bins compares as it should.
        let first = start.min(tile.len as u32 - BIN_WINDOW);
        let mut rank = first;
        #[unroll]
        for k in 0..BIN_WINDOW as usize {
            rank += is_before(first as usize + k);
        }
        #[unroll(1)]
        for other in first + BIN_WINDOW..end {
            rank += is_before(other as usize);
        }
        put(rank as usize, key, value);
    }
    true
}

/// Of the codes of a key's two words, each with what tells it from its equals.
#[device_fn]
fn is_less<U: Integer>(a: ((U, u64), u32), b: ((U, u64), u32)) -> bool {
    let (((a, a_later), a_tie), ((b, b_later), b_tie)) = (a, b);
    if U::BITS == u32::BITS {
        return (a.cast::<u64>() << u32::BITS | a_tie as u64)
            < (b.cast::<u64>() << u32::BITS | b_tie as u64);
    }
    (a < b) | ((a == b) & ((a_later < b_later) | ((a_later == b_later) & (a_tie < b_tie))))
}

/// Turns the count of each bin into its start, and says whether none is crowded. The whole block must call it.
#[device_fn]
fn starts(t: Thread, ends: &mut Shared<u32>) -> bool {
    let own = ends.len() / t.block_size();
    let (first, mut total) = (1 + t.index() * own, 0);
    #[unroll]
    for k in 0..own {
        total += ends[first + k];
    }
    if total > MOST_IN_BIN {
        t.as_atomic(ends)[0].scope(Scope::Block).store(1, Relaxed);
    }
    let mut next = block::scan_before(t, total, 0, Sum, || t.sync_block());
    let is_crowded = ends[0] != 0;
    #[unroll]
    for k in 0..own {
        next += std::mem::replace(&mut ends[first + k], next);
    }
    // Orders the starts before the counters' next use.
    t.sync_block();
    !is_crowded
}

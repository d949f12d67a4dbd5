//! Merges neighbouring sorted runs by merge path (Odeh, Green and others, 2012).
//!
//! The output is cut into equal pieces. A binary search finds how much of each run comes before
//! each cut, and one thread merges each piece.

use warpsafe::{Result, prelude::*};

use crate::{prelude::*, search::partition_point, tuning};

/// A sequence as pairs of sorted runs. The last pair may be cut short.
#[derive(Clone, Copy, Element)]
struct Pairs {
    len: usize,
    /// The length of a pair's first run, and of the whole pair.
    first: usize,
    both: usize,
    /// The output of one thread. No piece has elements of two pairs.
    piece: usize,
}

#[device_fn]
impl Pairs {
    /// Where a piece starts.
    fn cut(self, piece: usize) -> usize {
        (piece * self.piece).min(self.len)
    }

    /// The number of the pair at a place, where it starts, where its second run does, and its end.
    fn around(self, place: usize) -> [usize; 4] {
        let start = place - place % self.both;
        [
            place / self.both,
            start,
            (start + self.first).min(self.len),
            (start + self.both).min(self.len),
        ]
    }

    /// How many elements of all first runs come before a cut.
    fn firsts_before<T: Element>(
        self,
        cut: usize,
        from: &[T],
        less: impl Fn(T, T) -> bool,
    ) -> usize {
        let [pair, start, middle, end] = self.around(cut);
        let taken = cut - start;
        let goes_first = |firsts| !less(from[middle + (taken - 1 - firsts)], from[start + firsts]);
        pair * self.first
            + partition_point(
                taken.saturating_sub(end - middle),
                taken.min(middle - start),
                goes_first,
            )
    }
}

/// Merges each pair of runs of `from`, and calls `put` once with each index below its length and
/// the element that belongs there. `both` is a power of two, or the whole length.
pub(crate) fn merge_pairs<T: Element, B: Backend>(
    from: &DeviceVec<T, B>,
    [first, both]: [usize; 2],
    less: &impl Fn(Val<T>, Val<T>) -> Val<bool>,
    put: impl Fn(Val<usize>, Val<T>) -> Val<()>,
) -> Result<()> {
    let (device, len) = (from.device(), from.len());
    if len == 0 {
        return Ok(());
    }
    let tiling = tuning::MERGE.tiling(device, size_of::<T>());
    let pairs = Pairs { len, first, both, piece: (1 << tiling.items().ilog2()).min(both) };
    let pieces = len.div_ceil(pairs.piece);
    let cuts = device.counting(0, pieces + 1).map(op!(|piece| pairs.cut(piece)));
    let mut taken = (&cuts)
        .map(op!(|cut| pairs.firsts_before(cut, from, |a, b| (less)(a, b))))
        .to_device_vec()?;
    // A comparator that lies can make a cut go backwards in a run. Running maxima, of what is taken
    // from the first runs and then of the rest, undo that, so each element is still moved once.
    taken.inclusive_scan_in_place(Max)?;
    let seconds = cuts.zip(&taken).map(op!(|(cut, firsts)| cut - firsts)).inclusive_scan(Max)?;
    merge_pieces(from, put, pairs, &seconds, less)
        .launch(device, Grid::covering(pieces, tiling.threads))
}

/// `seconds` says how many elements of all second runs come before each cut.
#[kernel]
fn merge_pieces<T: Element>(
    t: Thread,
    from: &[T],
    put: impl Fn(usize, T),
    pairs: Pairs,
    seconds: &[usize],
    less: impl Fn(T, T) -> bool,
) {
    let piece = t.global_index();
    if piece + 1 >= seconds.len() {
        return;
    }
    let [pair, start, middle, _] = pairs.around(pairs.cut(piece));
    let places = |piece: usize| {
        let of_second = seconds[piece] - pair * (pairs.both - pairs.first);
        (start + (pairs.cut(piece) - start - of_second), middle + of_second)
    };
    let ((mut a, mut b), (a_end, b_end)) = (places(piece), places(piece + 1));
    for place in pairs.cut(piece)..pairs.cut(piece + 1) {
        let takes_second = a == a_end || (b < b_end && less(from[b], from[a]));
        put(place, from[if takes_second { b } else { a }]);
        a += !takes_second as usize;
        b += takes_second as usize;
    }
}

//! Spares a wide block the passes over the later digits, as Stehle and Jacobsen's hybrid sort does (2017).
//!
//! After the passes over the first few digits, the keys that share those form a *run*. Each block takes some whole
//! runs, and finishes them in shared memory, [by bins](bins). A [sample](repeats) shows whether the runs will be
//! short enough for that. It can only cost time: what a block cannot take so, it sorts [by digits](passes).

mod bins;
mod passes;
pub(super) mod repeats;

use warpsafe::{DeviceSliceMut, Result, backend::Capabilities, prelude::*};

pub(super) use self::bins::has_origins;
use self::repeats::Repeats;
use super::digits::{self, Coding, RADIX};
use crate::{
    kernels::bisect::partition_point,
    size_of,
    tile::{Tile, Tiling},
    tuning,
};

/// Keys, and as many values.
type Pairs<'a, K, V, B> = (DeviceSliceMut<'a, K, B>, DeviceSliceMut<'a, V, B>);

/// The tilings that a device has room for, from the fastest to the longest, for keys and values of so many bytes.
pub(super) fn tilings(device: &Capabilities, bytes: usize, has_origins: bool) -> Vec<Tiling> {
    let each = bytes + size_of::<u32>() + if has_origins { size_of::<u16>() } else { 0 };
    let fitted = tuning::LOCAL_SORTS.into_iter().filter_map(|[threads, rows, blocks]| {
        let room = device.limits.shared_bytes as usize;
        let share = if device.holds_two_full_blocks { room } else { room / blocks };
        let rows = rows.min(share.saturating_sub(tuning::BESIDE_LOCAL_TILE) / (threads * each));
        let budget = tuning::local_sort(threads, rows.saturating_sub(1) | 1, blocks, bytes);
        let tiling = budget.tiling(device, bytes);
        // To sort by digits, each warp needs a counter for each digit value.
        let counters = tiling.threads.div_ceil(device.warp_size as usize) * RADIX;
        let sizes = counters..1 << u16::BITS;
        (tiling.threads > 1 && sizes.contains(&tiling.size())).then_some(tiling)
    });
    fitted.collect()
}

/// How to finish a sort.
#[derive(Clone, Copy)]
pub(super) struct LocalSort {
    pub(super) tiling: Tiling,
    /// The last bits, in which the keys of a run differ.
    bits: u32,
    /// A block has the runs that end in so many elements.
    stride: usize,
}

impl LocalSort {
    /// For runs of about this length.
    pub(super) fn new(tiling: Tiling, bits: u32, run: usize) -> Self {
        let size = tiling.size();
        // A block whose runs do not fit takes them in two turns, which costs little only if the first is long.
        let are_long = run * tuning::FEW_RUNS > size;
        let stride = if are_long { size - size % run } else { size - run };
        Self { tiling, bits, stride }
    }

    /// How many keys the bin of a key has on average.
    pub(super) fn mean_bin(self, repeats: Repeats<'_>) -> usize {
        let size = self.tiling.size();
        let of_tile = (0..u64::BITS).find(|&bits| repeats.mean_run(bits) >= size / 2);
        let bins = size * tuning::BINS_PER_ELEMENT.0 / tuning::BINS_PER_ELEMENT.1;
        repeats.mean_run(of_tile.unwrap_or(u64::BITS).saturating_sub(bins.ilog2()))
    }

    /// How many cuts `len` keys have: where the run starts and ends that has each multiple of the stride, and
    /// then the length.
    pub(super) fn cuts(self, len: usize) -> usize {
        2 * len.div_ceil(self.stride) + 1
    }

    /// Finishes the sort in `own`, from there or from the `other` pairs.
    ///
    /// # Safety
    ///
    /// All four are equally long, and the keys are in the order of their runs.
    pub(super) unsafe fn finish<K: Element, V: Element, U: Integer, B: Backend>(
        self,
        [own, other]: [Pairs<'_, K, V, B>; 2],
        (coding, is_in_other): (Coding, bool),
        cuts: &mut DeviceVec<u32, B>,
    ) -> Result<()> {
        let (device, grid) = (own.0.device(), Grid::covering(cuts.len(), tuning::PLAIN_THREADS));
        let keys = if is_in_other { other.0.slice(..) } else { own.0.slice(..) };
        let find = find_cuts::<K, U>(keys, &mut *cuts, (self.stride, self.bits), Const(coding));
        // SAFETY: it has no barrier.
        unsafe { find.of_library() }.launch(device, grid)?;
        let shape = Const((
            [coding, coding.later::<K>()],
            digits::of_word::<K>(1),
            is_in_other,
            self.tiling,
        ));
        // SAFETY: the caller's promise, and the cuts have just been found.
        let sort = unsafe {
            sort_runs::<K, V, U>(own.0, own.1, other.0, other.1, &*cuts, self.bits, shape)
        };
        self.tiling.launch(sort, device, cuts.len() / 2 * self.tiling.size())
    }
}

#[kernel(precompiled(U = [u32, u64]))]
fn find_cuts<K: Element, U: Integer>(
    t: Thread,
    keys: &[K],
    cuts: &mut [u32],
    (stride, bits): (usize, u32),
    Const(coding): Const<Coding>,
) {
    let (number, len) = (t.global_index(), keys.len() as u32);
    let run = |i: usize| coding.of_key::<K, U>(t, keys[i]) >> bits;
    if number + 1 < cuts.len() {
        let after = run(number / 2 * stride) + (number % 2).cast::<U>();
        cuts[number] = partition_point(0, len, |i| run(i as usize) < after);
    } else if number < cuts.len() {
        cuts[number] = len;
    }
}

/// The codes that some whole runs can have.
#[derive(Clone, Copy, Element)]
struct Span<U: Integer> {
    least: U,
    /// The greatest less that, which is not zero.
    width: U,
}

/// # Safety
///
/// The keys and the values are all equally long. The keys are in the order of their runs, and have these cuts.
#[kernel(precompiled(U = [u32, u64]))]
unsafe fn sort_runs<K: Element, V: Element, U: Integer>(
    t: Thread,
    keys: &mut [K],
    values: &mut [V],
    other_keys: &mut [K],
    other_values: &mut [V],
    cuts: &[u32],
    bits: u32,
    Const(([coding, of_later], later_digits, is_in_other, tiling)): Const<(
        [Coding; 2],
        u32,
        bool,
        Tiling,
    )>,
) {
    let [start, middle, end] = [0, 1, 2].map(|k| cuts[2 * t.block_index() + k] as usize);
    // All runs but the first lie within a stride, so they fit a tile.
    let middle = if end.saturating_sub(start) > tiling.size() { middle } else { end };
    let mut counters = t.shared_slice::<u32>(bins::count(t, tiling) + 1);
    let code = |key: K| coding.of_key::<K, U>(t, key);
    let codes = |key: K| (code(key), if later_digits > 0 { of_later.of_key(t, key) } else { 0u64 });
    #[unroll(1)]
    for piece in 0..2 {
        let (start, end) = if piece == 0 { (start, middle) } else { (middle, end) };
        if start >= end {
            break;
        } else if piece > 0 {
            // Orders the first piece's use of shared memory before the second's.
            t.sync_block();
        }
        let tile = Tile { number: t.block_index(), start, len: end - start };
        // SAFETY: it is asked only for the tile's elements, and for others below the length.
        let pair = |i: usize| unsafe {
            match is_in_other {
                true => (*other_keys.get_unchecked(i), *other_values.get_unchecked(i)),
                false => (*keys.get_unchecked(i), *values.get_unchecked(i)),
            }
        };
        let (first, last) = (pair(start).0, pair(end - 1).0);
        let held = bins::load(t, tiling, tile, pair);
        tiling.prefetch(t, tile, keys.len(), pair);
        let least = code(first) >> bits << bits;
        let span = Span { least, width: (code(last) - least) | ((U::ONE << bits) - U::ONE) };
        // SAFETY: it is handed only places of the tile.
        let put = |place: usize, key: K, value: V| unsafe {
            (*keys.get_unchecked_mut(start + place), *values.get_unchecked_mut(start + place)) =
                (key, value);
        };
        let shape = (has_origins::<V>(coding), tiling);
        let fits = (tuning::BIN_WINDOW as usize..=tiling.size()).contains(&tile.len);
        // SAFETY: the tile fits, and its keys are in the order of their runs.
        if fits && unsafe { bins::sort(t, shape, (span, tile), &mut counters, &held, codes, put) } {
            continue;
        }
        t.rarely();
        let own = (&mut keys[start..end], &mut values[start..end]);
        let other = (&mut other_keys[start..end], &mut other_values[start..end]);
        let digits = (span, later_digits, is_in_other);
        passes::sort(t, tiling, digits, &mut counters, codes, own, other);
    }
}

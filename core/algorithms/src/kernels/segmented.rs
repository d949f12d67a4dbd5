//! Reduces segments that are given by offsets, with the work divided by element.
//!
//! Each block scans a tile in shared memory, starting again at each offset, and writes the segments
//! that end there. The first of those may have begun in an earlier tile, and is finished afterwards.

use warpsafe::{Result, prelude::*};

use super::transfer::transfer;
use crate::{
    prelude::*,
    scan::restarting,
    search::partition_point,
    tile::{Tile, Tiling},
    tuning,
    view::{VecOf, checked_reader, reader},
};

/// What the elements of a thread or a tile come to: a mark, and the total since the last offset.
type Rest<T> = (u32, T);

/// No segment begins among the elements.
const CONTINUES: u32 = 0;
const RESTARTS: u32 = 1;
/// There are no elements, here or further on.
const ABSENT: u32 = 2;

/// `offsets` rise from 0 to the view's length.
pub(crate) fn reduce_segments<V: View>(
    view: &V,
    offsets: &impl View<Item = usize, Backend = V::Backend>,
    init: V::Item,
    op: &impl Fn(Val<V::Item>, Val<V::Item>) -> Val<V::Item>,
) -> Result<VecOf<V>> {
    let (device, len, count) = (view.device(), view.checked_len()?, offsets.checked_len()? - 1);
    if len == 0 {
        return device.constant(init, count).to_device_vec();
    }
    let tiling = tuning::SEGMENTS.tiling(device, size_of::<V::Item>());
    let (tiles, size, offset) = (tiling.tiles(len), tiling.size(), checked_reader(offsets)?);
    // For each tile, the first segment that ends in it or later.
    let first = op!(|tile: usize| match tile {
        0 => 0,
        _ => partition_point(0, count, |segment| (offset)(segment + 1) <= tile * size),
    });
    let firsts = device.generate(tiles + 1, first).to_device_vec()?;
    let (mut out, mut rests, mut openings) =
        (device.scratch(count)?, device.scratch(tiles)?, device.scratch(tiles)?);
    // SAFETY: the kernel reads only elements below `len`.
    let item = unsafe { reader(view) };
    let launch = reduce_in_tiles(
        item,
        len,
        offset,
        &firsts,
        init,
        op,
        &mut out,
        &mut rests,
        &mut openings,
        Const(tiling),
    );
    tiling.launch(launch, device, len)?;

    rests.inclusive_scan_in_place(restarting(Max, op))?;
    let sink = out.slice_mut(..);
    // SAFETY: the index is checked, and the vector is this call's own.
    let store = |segment: Val<usize>, total| unsafe {
        sink.traced_store(segment.checked_index(count), total)
    };
    let finish = op!(|tile: usize, segment: usize| {
        if segment < firsts[tile + 1] && (offset)(segment) < tile * size {
            (store)(segment, (op)(init, (op)(rests[tile - 1].1, openings[tile])));
        }
    });
    transfer(&firsts.slice(..tiles), finish)?;
    Ok(out)
}

/// `openings` gets the tile's part of a segment that began before it and ends in it.
#[kernel]
fn reduce_in_tiles<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    offset: impl Fn(usize) -> usize,
    firsts: &[usize],
    init: T,
    op: impl Fn(T, T) -> T,
    out: &mut [T],
    rests: &mut [Rest<T>],
    openings: &mut [T],
    Const(tiling): Const<Tiling>,
) {
    let tile = tiling.tile(t.block_index(), len);
    let (first, end) = (firsts[tile.number], firsts[tile.number + 1]);
    // A bit for each element at which a segment begins, in a word for each round of each thread.
    let mut begins = t.shared_slice::<u32>(t.block_size() * tiling.rounds);
    let mut staged = t.shared_slice::<T>(begins.len() * (tiling.rows + 1));
    let mut carries = t.shared_slice::<T>(t.block_size());

    begins[t.index() * tiling.rounds..][..tiling.rounds].fill(0);
    tiling.specialized(tile, |rolled, tile| {
        rolled.each_round(t, tile, |round| {
            let values = rolled.load(t, tile, round, &item);
            rolled.each_of_round(t, round, |i, place| staged[padded(tiling, place)] = values[i]);
        });
    });
    // Orders the zeros before the bits.
    t.sync_block();
    for segment in (first + t.index()..=end).step_by(t.block_size()) {
        let place = offset(segment).wrapping_sub(tile.start);
        if tile.has(place) {
            let (word, bit) =
                (place as u32 / tiling.rows as u32, place as u32 % tiling.rows as u32);
            t.as_atomic(&mut begins)[word as usize]
                .scope(Scope::Block)
                .fetch_or(1 << bit, Ordering::Relaxed);
        }
    }
    // Orders the bits before their reads.
    t.sync_block();

    let own = match tile.len == tiling.size() {
        true => scan_own(t, tiling, Tile { len: tiling.size(), ..tile }, &begins, &mut staged, &op),
        false => scan_own(t, tiling, tile, &begins, &mut staged, &op),
    };
    let through = block::inclusive_scan(t, own, |a, b| match b.0 {
        ABSENT => a,
        CONTINUES => (a.0, op(a.1, b.1)),
        _ => b,
    });
    carries[t.index()] = through.1;
    if t.index() == t.block_size() - 1 {
        rests[tile.number] = through;
    }
    // Orders the scans and the carries before their reads.
    t.sync_block();

    for segment in (first + t.index()..end).step_by(t.block_size()) {
        let (start, stop) = (offset(segment), offset(segment + 1));
        if start == stop {
            out[segment] = init;
            continue;
        }
        let last = (stop - 1 - tile.start).min(tiling.size() - 1);
        let (owner, mut total) = (last / tiling.items(), staged[padded(tiling, last)]);
        if owner > 0 && start < tile.start + owner * tiling.items() {
            total = op(carries[owner - 1], total);
        }
        if start < tile.start {
            openings[tile.number] = total;
        } else {
            out[segment] = op(init, total);
        }
    }
}

/// A gap after each round's elements lets threads walk theirs with no bank conflict.
#[device_fn]
fn padded(tiling: Tiling, place: usize) -> usize {
    (place as u32 + place as u32 / tiling.rows as u32) as usize
}

/// Scans this thread's consecutive elements in place.
#[device_fn]
fn scan_own<T: Element>(
    t: Thread,
    tiling: Tiling,
    tile: Tile,
    begins: &[u32],
    staged: &mut [T],
    op: impl Fn(T, T) -> T,
) -> Rest<T> {
    let (mut any_bits, mut total) = (0, t.local::<T>(1)[0]);
    for round in 0..tiling.rounds {
        let word = t.index() * tiling.rounds + round;
        let bits = begins[word];
        any_bits |= bits;
        let (run, mut values) =
            (&mut staged[word * (tiling.rows + 1)..][..tiling.rows], t.local(tiling.rows));
        // All reads come first, so that none waits for the sum before it.
        values.copy_from_slice(run);
        #[unroll]
        for k in 0..tiling.rows {
            let continues = ((round > 0) | (k > 0)) & (bits & (1 << k) == 0);
            if continues & tile.has(word * tiling.rows + k) {
                values[k] = op(total, values[k]);
            }
            if tile.has(word * tiling.rows + k) {
                total = values[k];
            }
        }
        run.copy_from_slice(&values);
    }
    let mark = if any_bits == 0 { CONTINUES } else { RESTARTS };
    (if tile.has(t.index() * tiling.items()) { mark } else { ABSENT }, total)
}

//! Counting sort, for bytes that carry nothing. Their counts say all, so nothing has to move.

use warpsafe::{DeviceSliceMut, Result, ir::Type, prelude::*};

use super::{
    bisect::partition_point,
    histogram::{self, BYTES, count_values},
    input::Input,
    radix::digits::{self, RADIX},
};
use crate::{size_of, tile::Tiling, tuning};

const _: () = assert!(RADIX == BYTES);

/// Whether it suits so many keys with such values.
pub(crate) fn serves<K: Element, V: Element>(len: usize) -> bool {
    let is_byte = matches!(K::LAYOUT.scalar_type(), Some(Type::U8 | Type::I8 | Type::Bool));
    is_byte && size_of::<V>() == 0 && len >= BYTES
}

pub(super) fn sort_bytes<K: Element, B: Backend>(
    keys: DeviceSliceMut<'_, K, B>,
    descending: bool,
) -> Result<()> {
    let from = keys.slice(..);
    // SAFETY: the kernel reads only elements below the length.
    let item = &op!(|i| unsafe { *from.get_unchecked(i) });
    let counts = count(Input::stored(from.device(), from.checked_len()?, item))?;
    write(&counts, keys, descending)
}

/// How often each value is among some bytes.
pub(crate) fn count<K: Element, B: Backend>(
    Input { device, len, item, .. }: Input<'_, K, B>,
) -> Result<DeviceVec<usize, B>> {
    let (mut counts, tiling) = (device.counters(BYTES)?, histogram::tiling(device, len, 1, BYTES));
    tiling.launch(count_keys(item, len, &mut counts, Const(tiling)), device, len).map(|()| counts)
}

/// Fills `keys` with the first of the bytes that were counted, of which there are enough.
pub(crate) fn write<K: Element, B: Backend>(
    counts: &DeviceVec<usize, B>,
    keys: DeviceSliceMut<'_, K, B>,
    descending: bool,
) -> Result<()> {
    let (device, len) = (keys.device(), keys.slice(..).checked_len()?);
    let mut tiling = tuning::NARROW_REDUCE.tiling_for(device.capabilities(), 1, len);
    if tiling.threads > 1 && len < BYTES * BYTES {
        // Many runs would hold several values, which a thread goes through one by one.
        tiling = Tiling { rounds: 1, rows: 1, run: 1, ..tiling };
    }
    let sign = if K::LAYOUT.scalar_type() == Some(Type::I8) { 0x80 } else { 0 };
    let flip = if descending { sign ^ 0xff } else { sign };
    tiling.launch(write_keys(counts, keys, Const((flip, tiling))), device, len)
}

#[kernel(precompiled)]
fn count_keys<K: Element>(
    t: Thread,
    item: impl Fn(usize) -> K,
    len: usize,
    counts: &[Atomic<usize>],
    Const(tiling): Const<Tiling>,
) {
    let add = |byte: usize, count: usize| _ = counts[byte].fetch_add(count, Ordering::Relaxed);
    count_values(t, tiling, len, item, add);
}

/// A key's bits are its digit with those of `flip` inverted.
#[kernel(precompiled)]
fn write_keys<K: Element>(
    t: Thread,
    counts: &[usize],
    keys: &mut [K],
    Const((flip, tiling)): Const<(u32, Tiling)>,
) {
    let (mut own, mut ends) = (t.local(digits::per_thread(t)), t.shared::<usize, RADIX>());
    digits::each(t, |i, digit| own[i] = counts[digit ^ flip as usize]);
    let starts = digits::starts(t, &own);
    digits::each(t, |i, digit| ends[digit] = starts[i] + own[i]);
    // Orders the ends before the searches.
    t.sync_block();

    let end = |digit: u32| ends[digit as usize % RADIX];
    let (key, last) = (|digit: u32| t.read_words::<K>(&[digit ^ flip]), RADIX as u32 - 1);
    let (tile, mut digit) = (tiling.tile(t.block_index(), keys.len()), 0);
    #[unroll(1)]
    for row in 0..tiling.rounds * tiling.rows {
        let start = tile.start + tiling.run_start(t, 0, row, t.lane());
        if start >= keys.len() {
            break;
        }
        if end(digit) <= start {
            digit = partition_point(digit, last, |digit| end(digit) <= start);
        }
        if start + tiling.run <= end(digit).min(keys.len()) {
            let (run, key) = (&mut keys[start..][..tiling.run], key(digit));
            #[unroll]
            for k in 0..tiling.run {
                run[k] = key;
            }
            continue;
        }
        #[unroll(1)]
        for i in start..keys.len().min(start + tiling.run) {
            digit = (digit..last).find(|&digit| end(digit) > i).unwrap_or(last);
            keys[i] = key(digit);
        }
    }
}

//! How long the runs of keys are that differ only in some last bits, from how often a sample repeats itself.

use warpsafe::{DeviceSlice, DeviceSliceMut, Ordering::Relaxed, Random, Result, prelude::*};

use crate::{
    kernels::radix::digits::Coding,
    tuning::{COMPARED_ROWS, COMPARED_TOGETHER, COMPARING_WARPS, PLAIN_THREADS},
    warp,
};

/// There is a count for each number of bits, from none to all.
pub(crate) const COUNTS: usize = u64::BITS as usize + 1;

#[derive(Clone, Copy)]
pub(crate) struct Repeats<'a> {
    /// That of the keys.
    pub(crate) len: usize,
    /// For each number of last bits, the draws that differ from the nearest earlier one in just so many.
    pub(crate) counts: &'a [u64],
}

/// So many draws have half as many pairs as there are keys.
fn draws(len: usize) -> usize {
    len.isqrt()
}

impl Repeats<'_> {
    /// The mean, over the keys, of how many differ from each only in so many last bits.
    pub(crate) fn mean_run(self, bits: u32) -> usize {
        let draws = draws(self.len) as u64;
        let repeats: u64 = self.counts[..=bits as usize].iter().sum();
        // Where there are few, each repeat is a pair. Where there are many, this errs upwards for runs that are alike, and
        // downwards for one that stands out.
        (2 * self.len as u64 * repeats / ((draws - repeats) * draws)) as usize
    }
}

/// Adds the [`Repeats::counts`] to some zeros.
pub(crate) fn count<K: Element, U: Integer, B: Backend>(
    keys: DeviceSlice<'_, K, B>,
    coding: Coding,
    counts: DeviceSliceMut<'_, u64, B>,
) -> Result<()> {
    let (device, draws) = (keys.device(), draws(keys.checked_len()?));
    let mut codes = device.scratch::<U>(draws)?;
    // SAFETY: it has no barrier.
    unsafe { draw::<K, U>(keys, &mut codes, Const(coding)).of_library() }
        .launch(device, Grid::covering(draws, PLAIN_THREADS))?;
    let grid = Grid::new(
        draws.div_ceil(COMPARED_TOGETHER),
        COMPARING_WARPS * device.capabilities().warp_size as usize,
    );
    // SAFETY: its barrier is where its whole block goes.
    unsafe { compare::<U>(&codes, counts).of_library() }.launch(device, grid)
}

/// The key that has this number in a sample. The draws are independent, since keys that are neighbours are often alike.
#[device_fn]
pub(crate) fn drawn<K: Element>(keys: &[K], number: usize) -> K {
    keys[Random::mix(number as u64) as usize % keys.len()]
}

#[kernel(precompiled(U = [u32, u64]))]
fn draw<K: Element, U: Integer>(
    t: Thread,
    keys: &[K],
    codes: &mut [U],
    Const(coding): Const<Coding>,
) {
    let number = t.global_index();
    if number < codes.len() {
        codes[number] = coding.of_key(t, drawn(keys, number));
    }
}

/// A block takes a few draws, and its threads share the earlier ones. Those with the most start first.
#[kernel(precompiled(U = [u32, u64]))]
fn compare<U: Integer>(t: Thread, codes: &[U], counts: &[Atomic<u64>]) {
    let first = (t.grid_size() - 1 - t.block_index()) * COMPARED_TOGETHER;
    let (mut own, mut nearest) = (t.local(COMPARED_TOGETHER), t.local(COMPARED_TOGETHER));
    #[unroll]
    for k in 0..COMPARED_TOGETHER {
        own[k] = codes[(first + k).min(codes.len() - 1)];
    }
    let neighbour = codes[(first + t.index() % COMPARED_TOGETHER).min(codes.len() - 1)];
    #[unroll]
    for k in 0..COMPARED_TOGETHER {
        nearest[k] = if t.index() < k { own[k] ^ neighbour } else { U::MAX };
    }
    #[unroll(1)]
    for start in (t.index() as u32..first as u32).step_by(COMPARED_ROWS * t.block_size()) {
        let mut earlier = t.local(COMPARED_ROWS);
        #[unroll]
        for row in 0..COMPARED_ROWS {
            let number = (start + (row * t.block_size()) as u32).min(first as u32 - 1);
            // SAFETY: it is below `first`.
            earlier[row] = unsafe { *codes.get_unchecked(number as usize) };
        }
        #[unroll]
        for pair in 0..COMPARED_ROWS * COMPARED_TOGETHER {
            let (row, k) = (pair / COMPARED_TOGETHER, pair % COMPARED_TOGETHER);
            nearest[k] = nearest[k].min(own[k] ^ earlier[row]);
        }
    }
    let mut of_warps = t.shared::<u32, { COMPARING_WARPS * COMPARED_TOGETHER }>();
    #[unroll]
    for k in 0..COMPARED_TOGETHER {
        let bits = warp::reduce_first(t, U::BITS - nearest[k].leading_zeros(), |_| true, Min);
        if t.lane() == 0 {
            of_warps[k * COMPARING_WARPS + t.warp_index()] = bits;
        }
    }
    // Orders those before their reads.
    t.sync_block();
    if t.index() < COMPARED_TOGETHER && (1..codes.len()).contains(&(first + t.index())) {
        let bits = of_warps[t.index() * COMPARING_WARPS..][..COMPARING_WARPS]
            .iter()
            .fold(U::BITS, |a, b| a.min(*b));
        counts[bits as usize].fetch_add(1, Relaxed);
    }
}

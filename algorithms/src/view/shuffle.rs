//! A pseudo-random permutation that needs no memory: a Feistel network over a rectangle that just holds
//! the indices, applied again until the result is one of them (Black and Rogaway, 2002).

use warpsafe::{Random, prelude::*};

use crate::prelude::*;

/// Each changes both coordinates.
const ROUNDS: usize = 4;
/// A narrower rectangle would mix too slowly.
const LEAST_SIDE: usize = 16;

pub(super) fn permutation<B: Backend>(
    device: &Device<B>,
    seed: u64,
    len: usize,
) -> impl View<Item = usize, Backend = B> + use<B> {
    let bits = len.isqrt().max(LEAST_SIDE).next_power_of_two().ilog2();
    let (rows, key) =
        (len.div_ceil(1 << bits).max(LEAST_SIDE), Random::mix(Random::mix(seed).wrapping_add(1)));
    // A core has vectors for products of 32 bits.
    device.generate(len, move |index| match u16::try_from(rows) {
        Ok(rows) => op!(|index| permuted(index, len, (rows as u32, bits), key))(index),
        Err(_) => op!(|index| permuted(index, len, (rows as u64, bits), key))(index),
    })
}

/// The rectangle has so many `rows`, which take half the bits of an `I`, of `2^bits` columns.
#[device_fn]
fn permuted<I: Integer>(index: usize, len: usize, (rows, bits): (I, u32), first_key: u64) -> usize {
    let (mut row, mut column) =
        ((index >> bits).cast::<I>(), index as u32 & (u32::MAX >> (32 - bits)));
    let half = I::BITS / 2;
    // It comes back to the index at the latest.
    loop {
        let mut key = first_key;
        #[unroll(1)]
        for _ in 0..ROUNDS {
            column ^= hash(row.cast::<u32>() ^ key as u32) >> (32 - bits);
            row += ((hash(column ^ (key >> 32) as u32) >> (32 - half)).cast::<I>() * rows) >> half;
            row = row.min(row.wrapping_sub(rows));
            key = key.rotate_left(21).wrapping_add(first_key);
        }
        let next = row.cast::<usize>() << bits | column as usize;
        if next < len {
            return next;
        }
    }
}

/// Each bit of the argument reaches the high bits of the result.
#[device_fn]
fn hash(x: u32) -> u32 {
    let x = x.wrapping_mul(0x9E37_79B9);
    (x ^ (x >> 15)).wrapping_mul(0x85EB_CA6B)
}

//! Sorts what fits a core's cache with one launch. A thread that is alone counts all digits, and then takes
//! all passes, between the keys and one copy.

use warpsafe::prelude::*;

use super::digits::{self, Coding, RADIX};
use crate::tile::copy_alone;

/// Sorts by the digits from the `first` to the `end`. All four slices are equally long, and not empty.
#[kernel(precompiled(U = [u32, u64]))]
pub(super) fn sort_alone<K: Element, V: Element, U: Integer>(
    t: Thread,
    keys: &mut [K],
    values: &mut [V],
    other_keys: &mut [K],
    other_values: &mut [V],
    Const((coding, (first, end))): Const<(Coding, (u32, u32))>,
) {
    let (len, code) = (keys.len(), |key: K| coding.of_key::<K, U>(t, key));
    let (values, other_keys, other_values) =
        (&mut values[..len], &mut other_keys[..len], &mut other_values[..len]);
    let mut counts = t.local::<u32>((end - first) as usize * RADIX);
    counts.fill(0);
    for key in keys.iter() {
        let code = code(*key);
        #[unroll]
        for pass in first..end {
            counts[(pass - first) as usize * RADIX + digits::digit(code, pass)] += 1;
        }
    }
    let mut is_in_copy = false;
    #[unroll(1)]
    for pass in first..end {
        let counts = &mut counts[(pass - first) as usize * RADIX..][..RADIX];
        let digit = |key: K| digits::digit(code(key), pass);
        // A digit that all keys share moves nothing.
        if counts[digit(keys[0])] as usize == len {
            continue;
        }
        match is_in_copy {
            false => distribute(t, counts, digit, (keys, values), (other_keys, other_values)),
            true => distribute(t, counts, digit, (other_keys, other_values), (keys, values)),
        }
        is_in_copy = !is_in_copy;
    }
    if is_in_copy {
        copy_alone(t, len, |i| other_keys[i], |i, key| keys[i] = key);
        copy_alone(t, len, |i| other_values[i], |i, value| values[i] = value);
    }
}

/// One stable pass. A key waits for the last that had its digit value, so they are taken from both ends at once.
#[device_fn]
fn distribute<K: Element, V: Element>(
    t: Thread,
    counts: &[u32],
    digit: impl Fn(K) -> usize,
    (keys, values): (&[K], &[V]),
    (keys_out, values_out): (&mut [K], &mut [V]),
) {
    let (len, mut places, mut total) = (keys.len(), t.local::<u32>(2 * RADIX), 0);
    for (digit, count) in counts.iter().enumerate() {
        places[digit] = total;
        total += *count;
        places[RADIX + digit] = total.wrapping_sub(1);
    }
    let mut take = |from: usize, side: usize, step: u32| {
        let key = keys[from];
        let place = &mut places[side + digit(key)];
        let to = std::mem::replace(place, place.wrapping_add(step)) as usize;
        (keys_out[to], values_out[to]) = (key, values[from]);
    };
    for i in 0..len / 2 {
        take(i, 0, 1);
        take(len - 1 - i, RADIX, u32::MAX);
    }
    if len % 2 == 1 {
        take(len / 2, 0, 1);
    }
}

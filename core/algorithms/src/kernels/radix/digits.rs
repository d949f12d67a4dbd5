//! Keys as unsigned integers in the wanted order, and their digits.

use warpsafe::prelude::*;

use crate::block;

/// The bits of a digit.
pub(super) const BITS: u32 = 8;
/// The values of a digit.
pub(crate) const RADIX: usize = 1 << BITS;

/// The digits of a key.
#[device_fn]
pub(super) fn passes<K: Number>() -> usize {
    (K::BITS / BITS) as usize
}

/// The bits to flip in a key, so that unsigned order is the key's. A negative float's magnitude
/// counts downwards.
#[device_fn]
fn flips<K: Number>(negative: bool) -> K::Bits {
    let sign = <K::Bits>::MAX ^ (<K::Bits>::MAX >> 1);
    if K::IS_FLOAT && negative {
        <K::Bits>::MAX
    } else if K::IS_SIGNED {
        sign
    } else {
        <K::Bits>::MIN
    }
}

#[device_fn]
fn top_bit<U: Integer>(bits: U) -> bool {
    bits > U::MAX >> 1
}

#[device_fn]
pub(crate) fn encode<K: Number>(key: K, descending: bool) -> K::Bits {
    let ascending = key.to_bits() ^ flips::<K>(top_bit(key.to_bits()));
    if descending { !ascending } else { ascending }
}

#[device_fn]
pub(crate) fn decode<K: Number>(code: K::Bits, descending: bool) -> K {
    let ascending = if descending { !code } else { code };
    K::from_bits(ascending ^ flips::<K>(!top_bit(ascending)))
}

#[device_fn]
pub(super) fn digit<U: Integer>(code: U, pass: u32) -> usize {
    ((code >> (pass * BITS)).cast::<u32>() % RADIX as u32) as usize
}

/// The bits of a digit and of all below it.
#[device_fn]
pub(super) fn through<U: Integer>(pass: u32) -> U {
    U::MAX >> (U::BITS - (pass + 1) * BITS)
}

/// The digit values that one thread looks after.
#[device_fn]
pub(crate) fn per_thread(t: Thread) -> usize {
    RADIX.div_ceil(t.block_size())
}

/// Calls `visit` with this thread's digit values: each one's number in the thread, and the value.
#[device_fn]
pub(crate) fn each(t: Thread, mut visit: impl FnMut(usize, usize)) {
    for i in 0..per_thread(t) {
        let digit = t.index() * per_thread(t) + i;
        if digit < RADIX {
            visit(i, digit % RADIX);
        }
    }
}

/// The sums of the counts of all smaller digit values, for each of this thread's. The whole block
/// must call it.
#[device_fn]
pub(crate) fn starts<U: Integer>(t: Thread, counts: &[U]) -> Local<U> {
    let (mut starts, mut total) = (t.local(counts.len()), U::ZERO);
    each(t, |i, _| {
        starts[i] = total;
        total += counts[i];
    });
    let before = block::exclusive_scan(t, total, U::ZERO, Sum);
    each(t, |i, _| starts[i] += before);
    starts
}

//! Keys as unsigned integers in the wanted order, and their digits.

use warpsafe::prelude::*;

use crate::block;

/// The bits of a digit.
pub(super) const BITS: u32 = 8;
/// The values of a digit.
pub(crate) const RADIX: usize = 1 << BITS;

/// The digits of a key.
#[device_fn]
pub(super) fn passes<K: Element>() -> usize {
    size_of::<K>() * (u8::BITS / BITS) as usize
}

/// A key's *code*: an unsigned integer in the wanted order, and at least as wide. Both zeros have one
/// code, and so have all NaNs.
#[device_fn]
pub(super) fn encode<K: Number, U: Integer>(key: K, descending: bool) -> U {
    let (bits, all) = (key.to_bits().cast::<U>(), <K::Bits>::MAX.cast::<U>());
    let sign = all ^ (all >> 1);
    let ascending = if K::IS_FLOAT {
        let number = if bits & sign == U::ZERO { bits | sign } else { U::ZERO - bits };
        if key.abs() >= K::ZERO { number } else { all }
    } else if K::IS_SIGNED {
        bits ^ sign
    } else {
        bits
    };
    if descending { ascending ^ all } else { ascending }
}

/// Whether a key is −0 or a NaN, and so may be equal to one with other bits.
#[device_fn]
pub(super) fn is_alias<K: Number>(key: K) -> bool {
    let is_number = key.abs() >= K::ZERO;
    K::IS_FLOAT && !is_number | (key.to_bits() == (-0.0f32).cast::<K>().to_bits())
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
    let before = block::scan_before(t, total, U::ZERO, Sum, || t.sync_block());
    each(t, |i, _| starts[i] += before);
    starts
}

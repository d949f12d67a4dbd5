//! Keys as unsigned integers in the wanted order, and their digits.

use warpsafe::{ir::Type, prelude::*};

use crate::block;

/// The bits of a digit.
pub(super) const BITS: u32 = 8;
/// The values of a digit.
pub(crate) const RADIX: usize = 1 << BITS;

/// The digits of a *word*. A longer key has two. Deep tiles take one after the other, and wide ones leave the
/// second to a [local sort](super::local).
pub(super) const WORD: usize = (u64::BITS / BITS) as usize;

/// The digits of a key's first word.
#[device_fn]
pub(super) fn passes<K: Element>() -> usize {
    (size_of::<K>() * (u8::BITS / BITS) as usize).min(WORD)
}

/// Those of a word that are no padding.
pub(super) fn of_word<K: Element>(word: usize) -> u32 {
    K::LAYOUT.used_bytes().saturating_sub(word * WORD).min(WORD) as u32
}

/// How the bits of a key's word become its *code*: an unsigned integer in the wanted order, and at least as wide.
/// It is a constant of the kernels, since a closure would be traced at every launch.
#[derive(Clone, Copy, Element)]
pub(super) struct Coding {
    word: usize,
    /// Its highest bit.
    sign: u64,
    /// The bits of a float's infinity, or 0 for an integer.
    infinity: u64,
    is_signed: bool,
    descending: bool,
    /// Whether the keys may have NaNs, and zeros of a float.
    has_nans: bool,
    has_zeros: bool,
    /// Whether they are tuples with floats, whose bits are already a code.
    hides_floats: bool,
}

impl Coding {
    pub(super) fn of<K: Element>(descending: bool, word: usize) -> Self {
        let ty = K::LAYOUT.scalar_type().filter(|_| word == 0);
        let infinity = ty.and(K::LAYOUT.infinity()).unwrap_or(0);
        Self {
            word,
            sign: 1 << (of_word::<K>(word) * BITS).saturating_sub(1),
            infinity,
            is_signed: ty.is_some_and(Type::is_signed),
            descending,
            has_nans: infinity != 0,
            has_zeros: infinity != 0,
            hides_floats: ty.is_none() && K::LAYOUT.has_floats,
        }
    }

    /// That of the same keys' later word.
    pub(super) fn later<K: Element>(self) -> Self {
        Self::of::<K>(self.descending, 1)
    }

    /// Drops the tests that the `counts` of the keys' highest digit show to be needless.
    pub(super) fn narrow(&mut self, counts: &[u64]) {
        let flip = if self.descending { RADIX - 1 } else { 0 };
        self.has_nans &= counts[(RADIX - 1) ^ flip] > 0;
        self.has_zeros &= counts[(RADIX / 2) ^ flip] > 0;
    }
}

#[device_fn]
impl Coding {
    pub(super) fn of_key<K: Element, U: Integer>(self, t: Thread, key: K) -> U {
        self.code(if self.word == 0 { t.bits(key) } else { t.later_bits(key) }.cast())
    }

    /// Both zeros have one code, and so have all NaNs.
    pub(super) fn code<U: Integer>(self, bits: U) -> U {
        let (sign, all) = (self.sign.cast::<U>(), (self.sign | (self.sign - 1)).cast::<U>());
        let ascending = if self.infinity != 0 {
            let number = if bits & sign == U::ZERO { bits | sign } else { U::ZERO - bits };
            if self.is_nan(bits) { all } else { number }
        } else if self.is_signed {
            bits ^ sign
        } else {
            bits
        };
        if self.descending { ascending ^ all } else { ascending }
    }

    pub(super) fn has_aliases(self) -> bool {
        self.has_nans || self.has_zeros || self.hides_floats
    }

    fn is_nan<U: Integer>(self, bits: U) -> bool {
        self.has_nans && bits & (self.sign - 1).cast::<U>() > self.infinity.cast::<U>()
    }
}

#[device_fn]
pub(super) fn digit<U: Integer>(code: U, pass: u32) -> usize {
    ((code >> (pass * BITS)).cast::<u32>() % RADIX as u32) as usize
}

/// The bits of the digits from the `first` through the `last`.
#[device_fn]
pub(super) fn mask<U: Integer>([first, last]: [u32; 2]) -> U {
    (U::MAX << (first * BITS)) & (U::MAX >> (U::BITS - (last + 1) * BITS))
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

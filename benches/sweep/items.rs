//! The elements of the sweep, and the few operations that its rows do on any of them.

use warpsafe::{Comparable, prelude::*};

/// Each method exists for the device and for the host. `cuda/case.cuh` has them for the peer.
pub(crate) trait Item: Comparable + Default {
    const NAME: &str;

    /// It rises with the bits, as long as they fit.
    fn of_bits(bits: Val<u64>) -> Val<Self>;
    /// What checksums and tests see of it.
    fn word(item: Val<Self>) -> Val<u64>;
    fn host_word(self) -> u64;
    fn add(a: Val<Self>, b: Val<Self>) -> Val<Self>;
    fn host_add(self, other: Self) -> Self;
}

#[device_fn]
fn word_of<T: Number>(number: T) -> u64 {
    number.to_bits().cast()
}

macro_rules! numbers {
    ($($number:ident from $through:ident),*) => {$(
        impl Item for $number {
            const NAME: &str = stringify!($number);

            fn of_bits(bits: Val<u64>) -> Val<Self> {
                bits.cast::<$through>().cast()
            }

            fn word(item: Val<Self>) -> Val<u64> {
                op!(|item: $number| word_of(item))(item)
            }

            fn host_word(self) -> u64 {
                word_of(self)
            }

            fn add(a: Val<Self>, b: Val<Self>) -> Val<Self> {
                a + b
            }

            fn host_add(self, other: Self) -> Self {
                Sum(self, other)
            }
        }
    )*};
}

numbers!(u8 from u8, u32 from u32, u64 from u64, usize from usize, f32 from i32);

/// The high and the low half of the peer's 128-bit integer.
type Wide = (u64, u64);

#[device_fn]
fn add_wide(a: Wide, b: Wide) -> Wide {
    let (low, carry) = a.1.overflowing_add(b.1);
    (a.0.wrapping_add(b.0).wrapping_add(carry as u64), low)
}

#[device_fn]
fn word_of_wide((high, low): Wide) -> u64 {
    high.wrapping_mul(2).wrapping_add(low)
}

impl Item for Wide {
    const NAME: &str = "wide";

    fn of_bits(bits: Val<u64>) -> Val<Self> {
        op!(|bits: u64| (bits >> 2, bits))(bits)
    }

    fn word(item: Val<Self>) -> Val<u64> {
        op!(word_of_wide)(item)
    }

    fn host_word(self) -> u64 {
        word_of_wide(self)
    }

    fn add(a: Val<Self>, b: Val<Self>) -> Val<Self> {
        op!(add_wide)(a, b)
    }

    fn host_add(self, other: Self) -> Self {
        add_wide(self, other)
    }
}

//! A small generator of random numbers, for kernels and for the host.

use crate::{Element, device_fn};

/// A seeded generator that gives the same numbers on the host and on every backend.
///
/// It is O'Neill's PCG with 64 bits of state (XSH RR), and no use for secrets. Give each thread a
/// `stream` of its own. As an element, it can be kept in a vector from one launch to the next.
///
/// ```
/// # use warpsafe_core::Random;
/// let mut random = Random::new(42, 0);
/// assert!(random.f32() < 1.0 && random.below(6) < 6);
/// assert_ne!(Random::new(42, 0).u64(), Random::new(42, 1).u64());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Element)]
pub struct Random {
    state: u64,
}

#[device_fn]
impl Random {
    /// The finaliser of SplitMix64, which makes neighbours unrelated.
    #[doc(hidden)]
    #[inline]
    pub fn mix(bits: u64) -> u64 {
        let bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        bits ^ (bits >> 31)
    }

    /// A generator that starts at a place in the cycle of 2^64 that both numbers choose.
    #[inline]
    pub fn new(seed: u64, stream: u64) -> Self {
        Self {
            state: Self::mix(
                Self::mix(seed)
                    .wrapping_add(stream.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15)),
            ),
        }
    }

    /// 32 random bits.
    #[inline]
    pub fn u32(&mut self) -> u32 {
        let old = self.state;
        self.state =
            old.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((((old >> 18) ^ old) >> 27) as u32).rotate_right((old >> 59) as u32)
    }

    /// 64 random bits.
    #[inline]
    pub fn u64(&mut self) -> u64 {
        (u64::from(self.u32()) << 32) | u64::from(self.u32())
    }

    /// A multiple of 2^-24 in `0.0..1.0`, each as likely as any other.
    #[inline]
    pub fn f32(&mut self) -> f32 {
        (self.u32() >> 8) as f32 * (f32::EPSILON / 2.0)
    }

    /// A multiple of 2^-53 in `0.0..1.0`, each as likely as any other.
    #[inline]
    pub fn f64(&mut self) -> f64 {
        (self.u64() >> 11) as f64 * (f64::EPSILON / 2.0)
    }

    /// A number in `0..end`, or zero if there is none. No two differ in their chances by more than 2^-64.
    #[inline]
    pub fn below(&mut self, end: u32) -> u32 {
        let [high, low] = [self.u32(), self.u32()].map(|bits| u64::from(bits) * u64::from(end));
        ((high + (low >> 32)) >> 32) as u32
    }
}

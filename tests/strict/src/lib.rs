//! A user's crate of edition 2021 with strict lints. The test is that rustc and clippy accept it.

#![forbid(unsafe_code)]
#![deny(
    warnings,
    future_incompatible,
    let_underscore,
    missing_debug_implementations,
    rust_2018_idioms,
    trivial_casts,
    trivial_numeric_casts,
    unnameable_types,
    unused_lifetimes,
    unused_qualifications,
    unused_results,
    clippy::pedantic,
    clippy::nursery
)]

use warpsafe::{prelude::*, Launch};

#[allow(unused_extern_crates, reason = "the macros need this name")]
extern crate warpsafe_core as warpsafe;

/// A struct with methods.
#[derive(Clone, Copy, Debug, Element)]
pub struct Span<T> {
    /// The lower end.
    pub low: T,
    /// The upper end.
    pub high: T,
}

#[device_fn]
impl<T: Number> Span<T> {
    /// Just one value.
    pub const fn of(value: T) -> Self {
        Self { low: value, high: value }
    }

    /// Takes in a value.
    pub fn include(&mut self, value: T) {
        (self.low, self.high) = (self.low.min(value), self.high.max(value));
    }
}

/// A function with loops, patterns and a closure.
#[device_fn]
pub fn span_of<T: Number>(values: &[T], f: impl Fn(T) -> T) -> Span<T> {
    let [first, ..] = values else { return Span::of(T::ZERO) };
    let mut span = Span::of(f(*first));
    #[unroll(4)]
    for &value in &values[1..] {
        span.include(f(value));
    }
    span
}

/// A kernel with each kind of parameter.
#[kernel]
pub fn spans<T: Number, const N: usize>(
    t: Thread,
    values: &[T],
    out: &mut [Span<T>],
    count: &[Atomic<usize>],
    offset: T,
    Const(width): Const<usize>,
    f: impl Fn(T) -> T,
) {
    let mut tile = t.shared::<Span<T>, N>();
    tile[t.index()] = span_of(&values[t.global_index() * width..][..width], |x| f(x) + offset);
    t.sync_block();
    match t.lane() {
        0 => out[count[0].fetch_add(1, Ordering::Relaxed)] = tile[N - 1],
        1 | 2 => assert!(tile.iter().all(|span| span.low <= span.high)),
        _ => {}
    }
}

/// A launch with an `op!`.
pub fn clipped<'a>(
    values: &'a DeviceVec<u32>,
    out: &'a mut DeviceVec<Span<u32>>,
    count: &'a mut DeviceVec<usize>,
    limit: u32,
) -> Launch<'a> {
    let clip = op!(move |x: u32| {
        let small = x < 1000;
        assert!(small);
        if x > limit {
            values[0]
        } else {
            x
        }
    });
    spans::<_, 32>(values, out, count, 1, Const(4), clip)
}

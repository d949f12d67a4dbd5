//! Collectives of a warp, for your own kernels.
//!
//! Every lane of the warp must make the call. A block's last warp may have fewer than 32. The
//! operator must be associative; it need not be commutative.
//!
//! ```
//! use warpsafe::prelude::*;
//!
//! #[kernel]
//! fn running_max(t: Thread, values: &mut [u32]) {
//!     values[t.index()] = warp::inclusive_scan(t, values[t.index()], Max);
//! }
//!
//! let device = warpsafe::default_device()?;
//! let mut values = device.upload(&[3, 1, 4, 1, 5])?;
//! running_max(&mut values).launch(&device, Grid::new(1, 5))?;
//! assert_eq!(values.to_vec()?, [3, 3, 4, 4, 5]);
//! # Ok::<(), warpsafe::Error>(())
//! ```

use warpsafe::prelude::*;

/// The lanes of a whole warp.
pub(crate) const SIZE: usize = warpsafe::ir::WARP_SIZE as usize;

/// The values of all lanes, combined in order. Every lane gets the result.
#[doc = collective!("warp::reduce(t, own, Max)", "[4, 4, 4]")]
#[device_fn]
pub fn reduce<T: Element>(t: Thread, value: T, op: impl Fn(T, T) -> T) -> T {
    let first = t.warp_index() * SIZE;
    t.shuffle(reduce_first(t, value, |lane| first + lane < t.block_size(), op), 0)
}

/// The sum over all lanes. Every lane gets it.
#[doc = collective!("warp::sum(t, own)", "[8, 8, 8]")]
#[device_fn]
pub fn sum<T: Number>(t: Thread, value: T) -> T {
    reduce(t, value, Sum)
}

/// The values of the lanes up to and including this one, combined in order.
#[doc = collective!("warp::inclusive_scan(t, own, Sum)", "[3, 4, 8]")]
#[device_fn]
pub fn inclusive_scan<T: Element>(t: Thread, value: T, op: impl Fn(T, T) -> T) -> T {
    scan_first(t, value, true, op)
}

/// `init` and the values of the lanes before this one, combined in order.
#[doc = collective!("warp::exclusive_scan(t, own, 10, Sum)", "[10, 13, 14]")]
#[device_fn]
pub fn exclusive_scan<T: Element>(t: Thread, value: T, init: T, op: impl Fn(T, T) -> T) -> T {
    let before = t.shuffle_up(inclusive_scan(t, value, &op), 1);
    if t.lane() == 0 { init } else { op(init, before) }
}

/// The lanes of the block's first warp.
#[device_fn]
pub(crate) fn lanes(t: Thread) -> usize {
    t.block_size().min(SIZE)
}

/// The block's warps.
#[device_fn]
pub(crate) fn count(t: Thread) -> usize {
    t.block_size().div_ceil(SIZE)
}

/// How often a span of lanes doubles before it covers the warp.
#[device_fn]
fn doublings(t: Thread) -> u32 {
    lanes(t).next_power_of_two().ilog2()
}

/// Combines the values of the first lanes, those that are `present`, into lane 0.
#[device_fn]
pub(crate) fn reduce_first<T: Element>(
    t: Thread,
    mut value: T,
    present: impl Fn(usize) -> bool,
    op: impl Fn(T, T) -> T,
) -> T {
    #[unroll]
    for doubling in 0..doublings(t) {
        let span = 1 << doubling;
        let after = t.shuffle_down(value, span);
        // The masked lane has a bound that the tracer knows, so `present` can fold to a constant.
        if (t.lane() < SIZE - span) & present((t.lane() + span) % SIZE) {
            value = op(value, after);
        }
    }
    value
}

/// An inclusive scan of the first lanes, those that are `present`.
#[device_fn]
pub(crate) fn scan_first<T: Element>(
    t: Thread,
    mut value: T,
    present: bool,
    op: impl Fn(T, T) -> T,
) -> T {
    #[unroll]
    for doubling in 0..doublings(t) {
        let span = 1 << doubling;
        let before = t.shuffle_up(value, span);
        if (t.lane() >= span) & present {
            value = op(before, value);
        }
    }
    value
}

/// How many of the lanes in a mask come before this one.
#[device_fn]
pub(crate) fn count_below(t: Thread, lanes: u32) -> u32 {
    (lanes & ((1 << t.lane()) - 1)).count_ones()
}

//! The addresses that imported code sees.
//!
//! Each buffer, array and function starts in the middle of a window of its own, far wider than it
//! is. So an address that is out of bounds still says what it was meant for. An address is the same
//! number in its own state space and in the generic one.

use std::ops::Range;

/// The most buffers, local arrays or functions.
pub(super) const MAX_OF_KIND: usize = 1 << 20;
/// The most shared arrays, whose addresses have 32 bits.
pub(super) const MAX_SHARED: usize = 1000;

const WIDE: u64 = 1 << 40;
const NARROW: u64 = 1 << 22;
/// The windows of one kind. Global ones have room for a module's variables and then its buffers.
const KIND: u64 = 2 * MAX_OF_KIND as u64 * WIDE;

pub(super) const SHARED: Range<u64> = NARROW / 2..1 << 32;
pub(super) const GLOBAL: Range<u64> = WIDE / 2..KIND;
pub(super) const LOCAL: Range<u64> = KIND..2 * KIND;

pub(super) fn shared(index: usize) -> u64 {
    (index as u64 + 1) * NARROW
}

pub(super) fn global(index: usize) -> u64 {
    (index as u64 + 1) * WIDE
}

pub(super) fn local(index: usize) -> u64 {
    KIND + global(index)
}

pub(super) fn function(index: usize) -> u64 {
    2 * KIND + global(index)
}

/// The addresses that are taken to mean what starts here.
pub(super) fn window(start: u64) -> Range<u64> {
    let half = if SHARED.contains(&start) { NARROW / 2 } else { WIDE / 2 };
    start.wrapping_sub(half)..start.wrapping_add(half)
}

/// The index of the global window that holds an address, and how far into its buffer that is.
pub(super) fn split_global(address: u64) -> Option<(usize, usize)> {
    Some(((address / WIDE).checked_sub(1)? as usize, (address % WIDE) as usize))
}

//! The addresses that imported code sees.
//!
//! Each buffer, array and function starts in the middle of a window of its own, far wider than it
//! is. So an address that is out of bounds still says what it was meant for. An address is the same
//! number in its own state space and in the generic one.

use std::ops::Range;

use warpsafe_core::ir::RANK_SHIFT;

/// The most buffers, variables or functions.
pub(crate) const MAX_OF_KIND: usize = 1 << 20;
/// The most shared and local arrays, whose addresses have 32 bits.
pub(crate) const MAX_SHARED: usize = 1086;
pub(crate) const MAX_LOCAL: usize = 3000;
/// In a cluster, the windows of the other shared arrays stand for those of other blocks.
pub(crate) const MAX_SHARED_IN_CLUSTER: usize = 61;
pub(crate) const RANK_BITS: u64 = 31 << RANK_SHIFT;

/// A matrix descriptor keeps only the low bits of a shared address, so those tell the arrays apart
/// too. The dynamic array starts near the bottom of this range, and the others fill it from the top.
pub(crate) const DESCRIBED: u64 = 1 << 18;
pub(crate) const DYNAMIC_START: u64 = 1024;

const WIDE: u64 = 1 << 40;
const NARROW: u64 = 1 << 20;

pub(crate) const SHARED: Range<u64> = shared(0) - NARROW / 2..LOCAL.start;
pub(crate) const LOCAL: Range<u64> = local(0) - NARROW / 2..1 << 32;
pub(crate) const GLOBAL: Range<u64> = LOCAL.end..DEVICE.end;

/// The windows of variables and buffers. They lie above all addresses of the host.
pub const DEVICE: Range<u64> = global(0) - WIDE / 2..function(0) - WIDE / 2;
/// What the size of a buffer is below.
pub const LARGEST: u64 = WIDE / 2;
/// How many different addresses [`allocation`] gives.
pub const ALLOCATIONS: usize = MAX_OF_KIND;
const FIRST_WINDOW: u64 = 256;

/// The windows before the first are left to null pointers.
pub(crate) const fn shared(index: usize) -> u64 {
    (index as u64 + 2) * NARROW
}

pub(crate) const fn local(index: usize) -> u64 {
    shared(MAX_SHARED + index)
}

/// A module's variables, and then its buffers.
pub(crate) const fn global(index: usize) -> u64 {
    (index as u64 + FIRST_WINDOW) * WIDE
}

/// An address for a buffer that no variable of any module has.
pub const fn allocation(number: usize) -> u64 {
    global(MAX_OF_KIND + number % ALLOCATIONS)
}

pub(crate) const fn function(index: usize) -> u64 {
    global(2 * MAX_OF_KIND + index)
}

/// The addresses that are taken to mean what starts here.
pub fn window(start: u64) -> Range<u64> {
    let (start, half) =
        if start < LOCAL.end { (start / NARROW * NARROW, NARROW / 2) } else { (start, WIDE / 2) };
    start.wrapping_sub(half)..start.wrapping_add(half)
}

/// The index of the global window that holds an address, and how far into its buffer that is.
pub(crate) fn split_global(address: u64) -> Option<(usize, usize)> {
    Some(((address / WIDE).checked_sub(FIRST_WINDOW)? as usize, (address % WIDE) as usize))
}

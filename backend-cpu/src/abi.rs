//! What generated code and the Rust around it share.

use std::{marker::PhantomData, sync::atomic::AtomicBool};

use warpsafe_core::{backend::Dispatch, ir::CheckKind};

/// The most threads in a block.
pub(crate) const MAX_THREADS: usize = 1024;

/// The state of a thread that has ended. Any other state is the index of the cut where it waits.
pub(crate) const EXITED: u32 = u32::MAX;

/// [`Frame::failed`] while no check has failed.
pub(crate) const NO_FAILURE: u32 = u32::MAX;

/// A compiled piece. It gives 0 if a check failed or the launch was stopped, and 1 otherwise.
///
/// It runs the threads `first..end` of one block to their next cut, or else
/// [the blocks](crate::codegen::Code::is_over_blocks) `first..end` along x. The range is never empty.
pub(crate) type Entry =
    unsafe extern "C" fn(launch: &Launch<'_>, frame: *mut Frame, first: u64, end: u64) -> u64;

/// What all blocks of a launch see.
#[repr(C)]
pub(crate) struct Launch<'a> {
    pub(crate) scalars: *const u64,
    /// The address of each buffer argument.
    pub(crate) buffers: *const u64,
    pub(crate) grid: [u32; 3],
    pub(crate) dynamic_shared_bytes: u32,
    /// Set by the first fault.
    pub(crate) stopped: AtomicBool,
    arguments: PhantomData<&'a [u64]>,
}

// SAFETY: the pointers stand for shared slices of integers.
unsafe impl Sync for Launch<'_> {}

impl<'a> Launch<'a> {
    pub(crate) fn new(dispatch: &Dispatch<'a>, addresses: &'a [u64]) -> Self {
        Self {
            scalars: dispatch.scalars.as_ptr(),
            buffers: addresses.as_ptr(),
            grid: dispatch.grid,
            dynamic_shared_bytes: dispatch.dynamic_shared_bytes,
            stopped: AtomicBool::new(false),
            arguments: PhantomData,
        }
    }
}

/// The start of a running block's scratch memory. Every bit pattern is valid.
#[repr(C, align(64))]
pub(crate) struct Frame {
    pub(crate) block: [u32; 3],
    /// The index of the [`Failure`](crate::codegen::Failure) that ended the block.
    pub(crate) failed: u32,
    /// The values of that check.
    pub(crate) failed_values: [u64; CheckKind::MOST_VALUES],
    /// Room for a vector that is stored only to have it computed.
    pub(crate) unread: [u8; 16],
    /// Where each thread waits.
    pub(crate) states: [u32; MAX_THREADS],
    /// The operands of the warp operation at which each thread waits.
    pub(crate) masks: [u32; MAX_THREADS],
    pub(crate) values: [u64; MAX_THREADS],
    pub(crate) lanes: [u32; MAX_THREADS],
    /// What that operation gave it.
    pub(crate) results: [u32; MAX_THREADS],
}

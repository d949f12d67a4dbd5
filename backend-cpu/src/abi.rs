//! What generated code and the Rust around it share.

use std::{marker::PhantomData, mem::offset_of, sync::atomic::AtomicBool};

use warpsafe_core::{backend::Dispatch, ir::CheckKind};

/// The most threads in a block.
pub(crate) const MAX_THREADS: usize = 1024;

/// Cranelift drops a store that a later one covers, so those of [`Frame::unread`] take turns.
pub(crate) const UNREAD: usize = 16;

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
    /// Room for vectors that are stored only to have them computed, and for an idle lane's access.
    pub(crate) unread: [[u8; 16]; UNREAD],
    /// Where each thread waits.
    pub(crate) states: [u32; MAX_THREADS],
    /// The operands of the warp operation at which each thread waits.
    pub(crate) masks: [u32; MAX_THREADS],
    pub(crate) values: [u32; MAX_THREADS],
    pub(crate) lanes: [u32; MAX_THREADS],
    /// The value of a match, which may be wider.
    pub(crate) keys: [u64; MAX_THREADS],
    /// What that operation gave it. A `Bool`, here and among the operands, is 32 equal bits.
    pub(crate) results: [u32; MAX_THREADS],
}

/// Where the operands of a warp operation go, in their order, but for a match's value.
pub(crate) const OPERANDS: [usize; 3] =
    [offset_of!(Frame, masks), offset_of!(Frame, values), offset_of!(Frame, lanes)];

//! Buffers in host memory.

use std::{fmt, mem::MaybeUninit, ptr, slice, sync::Arc};

use parking_lot::Mutex;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use warpsafe_core::{
    Backend, Result,
    backend::{AddressSpace, Buffer, Capabilities, LateFault, Program, Region, TileShape},
    ir::Kernel,
};

use crate::{codegen, memory::Allocation, run::CpuProgram};

/// A transfer longer than this is cut into parts of this size for rayon.
const PART_BYTES: usize = 2 << 20;

/// Runs kernels as native code, on the calling thread and its current rayon pool.
///
/// So inside `pool.install(..)` it uses that pool's threads and no others.
///
/// ```
/// use warpsafe_core::Backend;
///
/// let cpu = warpsafe_cpu::Cpu::new()?;
/// assert_eq!(cpu.capabilities().name, "cpu");
/// # Ok::<(), warpsafe_core::Error>(())
/// ```
pub struct Cpu {
    capabilities: Capabilities,
    /// Owns the memory behind each buffer, whose name is its address.
    buffers: Mutex<FxHashMap<Buffer, Allocation>>,
}

impl Cpu {
    /// The backend for this machine.
    ///
    /// # Errors
    ///
    /// [`BackendUnavailable`](warpsafe_core::Error::BackendUnavailable) if Cranelift has no code
    /// generator for this processor.
    pub fn new() -> Result<Self> {
        let mut capabilities = Capabilities::new(crate::NAME, TileShape::Deep);
        // To ask rayon would start its pool, which the program may yet want to set up.
        capabilities.processors =
            std::thread::available_parallelism().map_or(1, |it| it.get() as u32);
        capabilities.prefetches = codegen::PREFETCH.is_some();
        (capabilities.heeds_rarity, capabilities.takes_turns) = (true, true);
        codegen::native_isa().map(|_| Self { capabilities, buffers: Mutex::default() })
    }
}

impl fmt::Debug for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cpu").finish_non_exhaustive()
    }
}

// SAFETY: generated code touches only its arguments and its scratch memory. A started block keeps
// its OS thread until it ends, and gives each of its own threads a turn.
unsafe impl Backend for Cpu {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        let allocation = Allocation::zeroed(bytes)?;
        let buffer = Buffer(allocation.address());
        self.buffers.lock().insert(buffer, allocation);
        Ok(buffer)
    }

    unsafe fn free(&self, buffer: Buffer, _bytes: usize) {
        // Unmapping is slow, so it comes after the lock is released.
        let allocation = self.buffers.lock().remove(&buffer);
        drop(allocation);
    }

    fn address_space(&self) -> Option<AddressSpace> {
        Some(AddressSpace::Host)
    }

    unsafe fn upload(&self, to: Region, from: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the region, and for its being unshared.
        copy(from, unsafe { &mut *bytes_of(to) });
        Ok(())
    }

    unsafe fn download(&self, from: Region, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        // SAFETY: the caller vouches for the region, and nothing writes it.
        copy(unsafe { initialised(from) }, to);
        Ok(())
    }

    unsafe fn copy(&self, from: Region, to: Region) -> Result<()> {
        // SAFETY: the caller vouches for both regions, which do not overlap.
        unsafe { self.upload(to, initialised(from)) }
    }

    unsafe fn fill(&self, to: Region, byte: u8) -> Result<()> {
        // SAFETY: the caller vouches for the region, and for its being unshared.
        let to = unsafe { &mut *bytes_of(to) };
        let fill = |part: &mut [MaybeUninit<u8>]| {
            // SAFETY: this writes exactly the slice.
            unsafe { part.as_mut_ptr().write_bytes(byte, part.len()) }
        };
        if to.len() <= PART_BYTES {
            fill(to);
        } else {
            to.par_chunks_mut(PART_BYTES).for_each(fill);
        }
        Ok(())
    }

    fn compile(&self, kernel: Arc<Kernel>) -> Result<Box<dyn Program>> {
        Ok(Box::new(CpuProgram::compile(kernel, codegen::native_isa()?)?))
    }

    fn take_faults(&self) -> Result<Vec<LateFault>> {
        Ok(Vec::new())
    }
}

/// An empty region may name no buffer, so it gets an address that a reference may have.
fn bytes_of(region: Region) -> *mut [MaybeUninit<u8>] {
    let start = match region.bytes {
        0 => ptr::dangling_mut(),
        _ => ptr::with_exposed_provenance_mut(region.buffer.0 as usize + region.offset),
    };
    ptr::slice_from_raw_parts_mut(start, region.bytes)
}

/// # Safety
///
/// For all of `'a`, the region is inside a live buffer and nothing writes it.
unsafe fn initialised<'a>(region: Region) -> &'a [u8] {
    // SAFETY: a buffer starts initialised, adopted or not, and only such bytes are written to it.
    unsafe { slice::from_raw_parts(bytes_of(region).cast(), region.bytes) }
}

fn copy(from: &[u8], to: &mut [MaybeUninit<u8>]) {
    if from.len() <= PART_BYTES {
        to.write_copy_of_slice(from);
    } else {
        let parts = from.par_chunks(PART_BYTES).zip(to.par_chunks_mut(PART_BYTES));
        parts.for_each(|(from, to)| copy(from, to));
    }
}

//! Buffers in host memory.

use std::{fmt, mem::MaybeUninit, ops::Range, ptr, sync::Arc};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warpsafe_core::{
    Backend, Result,
    backend::{AddressSpace, Buffer, Capabilities, LateFault, Program, Region, TileShape},
    ir::Kernel,
};

use crate::{
    codegen,
    memory::Allocation,
    run::{CpuProgram, Pace},
};

/// A longer fill or copy is spread over cores as a grid is, in about so many blocks, whose bytes are within
/// these bounds. The greater is what one page table maps, so that cores do not take turns at its faults.
const PARTS: usize = 32;
const LEAST_PART: usize = 512 << 10;
const GREATEST_PART: usize = 2 << 20;
/// From so many bytes at once, the C library writes past the caches, which spares reading what it overwrites.
const STREAMED: usize = 32 << 20;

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
    fills: Pace,
    copies: Pace,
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
        let (buffers, fills, copies) = Default::default();
        codegen::native_isa().map(|_| Self { capabilities, buffers, fills, copies })
    }

    /// # Safety
    ///
    /// So many bytes can be read at one address and written at the other, and they do not overlap.
    unsafe fn copy_bytes(&self, from: usize, to: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise, and the parts lie apart.
        in_parts(&self.copies, bytes, |part| unsafe {
            at(to + part.start).copy_from_nonoverlapping(at(from + part.start), part.len())
        })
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
        unsafe { self.copy_bytes(from.as_ptr().expose_provenance(), address(to), to.bytes) }
    }

    unsafe fn download(&self, from: Region, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        // SAFETY: the caller vouches for the region, and nothing writes it.
        unsafe { self.copy_bytes(address(from), to.as_mut_ptr().expose_provenance(), to.len()) }
    }

    unsafe fn copy(&self, from: Region, to: Region) -> Result<()> {
        // SAFETY: the caller vouches for both regions, which do not overlap.
        unsafe { self.copy_bytes(address(from), address(to), to.bytes) }
    }

    unsafe fn fill(&self, to: Region, byte: u8) -> Result<()> {
        // SAFETY: the caller vouches for the region, and for its being unshared.
        in_parts(&self.fills, to.bytes, |part| unsafe {
            at(address(to) + part.start).write_bytes(byte, part.len())
        })
    }

    fn compile(&self, kernel: Arc<Kernel>) -> Result<Box<dyn Program>> {
        Ok(Box::new(CpuProgram::compile(kernel, codegen::native_isa()?)?))
    }

    fn take_faults(&self) -> Result<Vec<LateFault>> {
        Ok(Vec::new())
    }
}

fn address(region: Region) -> usize {
    region.buffer.0 as usize + region.offset
}

fn at(address: usize) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address)
}

/// Calls `work` with ranges that together are `0..bytes`, of which none is empty.
fn in_parts(pace: &Pace, bytes: usize, work: impl Fn(Range<usize>) + Sync) -> Result<()> {
    // The first test keeps a short call from asking rayon, which would start its pool.
    let each = match bytes >= STREAMED && bytes / rayon::current_num_threads() >= STREAMED {
        true => bytes.div_ceil(rayon::current_num_threads()).next_multiple_of(GREATEST_PART),
        false => (bytes / PARTS).next_power_of_two().clamp(LEAST_PART, GREATEST_PART),
    };
    let place = |part: u64| bytes.min(part as usize * each);
    let run = |(): &mut (), parts: Range<u64>| {
        work(place(parts.start)..place(parts.end));
        true
    };
    if bytes == 0 { Ok(()) } else { pace.spread(bytes.div_ceil(each) as u64, || Ok(()), run) }
}

//! The CPU with a limit on its memory.

use std::{
    mem::MaybeUninit,
    sync::{
        Arc,
        atomic::{AtomicIsize, Ordering::Relaxed},
    },
};

use warpsafe::{
    AnyBackend, Backend, Cpu, Device, Error, Result,
    backend::{AddressSpace, Buffer, Capabilities, LateFault, Program, Region},
    distributed::Ranks,
    ir::Kernel,
};

struct Capped {
    cpu: Cpu,
    room: Arc<AtomicIsize>,
}

/// All ranks, and the bytes that this one may still allocate.
pub(crate) fn ranks() -> (Ranks, Arc<AtomicIsize>) {
    let room = Arc::new(AtomicIsize::new(1 << 40));
    let open =
        |_| Ok(Device::new(AnyBackend::new(Capped { cpu: Cpu::new()?, room: room.clone() })));
    (Ranks::world(open).unwrap(), room)
}

macro_rules! forward {
    ($($(@$unsafe:tt)? fn $name:ident($($argument:ident: $ty:ty),*) -> $result:ty;)*) => {$(
        $($unsafe)? fn $name(&self, $($argument: $ty),*) -> $result {
            // SAFETY: the caller owes what the inner method asks.
            $($unsafe)? { self.cpu.$name($($argument),*) }
        }
    )*};
}

// SAFETY: every call goes to the CPU, unless it is refused.
unsafe impl Backend for Capped {
    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        if self.room.load(Relaxed) < bytes as isize {
            return Err(Error::OutOfMemory { bytes: bytes as u128, device: "capped".into() });
        }
        self.room.fetch_sub(bytes as isize, Relaxed);
        self.cpu.allocate(bytes)
    }

    unsafe fn free(&self, buffer: Buffer, bytes: usize) {
        self.room.fetch_add(bytes as isize, Relaxed);
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.cpu.free(buffer, bytes) }
    }

    forward! {
        fn capabilities() -> &Capabilities;
        fn address_space() -> Option<AddressSpace>;
        @unsafe fn upload(to: Region, from: &[u8]) -> Result<()>;
        @unsafe fn download(from: Region, to: &mut [MaybeUninit<u8>]) -> Result<()>;
        @unsafe fn copy(from: Region, to: Region) -> Result<()>;
        @unsafe fn fill(to: Region, byte: u8) -> Result<()>;
        fn compile(kernel: Arc<Kernel>) -> Result<Box<dyn Program>>;
        fn take_faults() -> Result<Vec<LateFault>>;
    }
}

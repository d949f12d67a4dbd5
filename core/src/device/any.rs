//! A backend that is chosen at run time.

use std::{any::Any, fmt, mem::MaybeUninit, sync::Arc};

use crate::{
    Backend, Result,
    backend::{AddressSpace, Buffer, Capabilities, LateFault, Program, Region, Streams},
    ir::Kernel,
};

/// Any backend, chosen at run time. It is the default for [`Device`](crate::Device) and
/// [`DeviceVec`](crate::DeviceVec).
pub struct AnyBackend(Box<dyn Backend>);

impl AnyBackend {
    /// Forgets a backend's type.
    pub fn new(backend: impl Backend) -> Self {
        Self(Box::new(backend))
    }

    /// The backend, if it is a `B`.
    pub fn downcast_ref<B: Backend>(&self) -> Option<&B> {
        (&*self.0 as &dyn Any).downcast_ref()
    }
}

impl fmt::Debug for AnyBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnyBackend").field(&self.capabilities().name).finish()
    }
}

/// Methods that call the inner backend's.
macro_rules! forward {
    ($($(@$unsafe:tt)? fn $name:ident($($argument:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {$(
        $($unsafe)? fn $name(&self, $($argument: $ty),*) $(-> $result)? {
            // SAFETY: the caller owes what the inner method asks.
            $($unsafe)? { self.0.$name($($argument),*) }
        }
    )*};
}

// SAFETY: every call goes to a backend that keeps the trait's promises.
unsafe impl Backend for AnyBackend {
    forward! {
        fn capabilities() -> &Capabilities;
        fn allocate(bytes: usize) -> Result<Buffer>;
        fn allocate_mailbox() -> Result<Buffer>;
        @unsafe fn free(buffer: Buffer, bytes: usize);
        @unsafe fn recycle(buffer: Buffer);
        fn address_space() -> Option<AddressSpace>;
        fn admit(region: Region) -> Result<()>;
        @unsafe fn upload(to: Region, from: &[u8]) -> Result<()>;
        @unsafe fn download(from: Region, to: &mut [MaybeUninit<u8>]) -> Result<()>;
        fn check_written(region: Region, element_size: usize) -> Result<()>;
        @unsafe fn copy(from: Region, to: Region) -> Result<()>;
        @unsafe fn fill(to: Region, byte: u8) -> Result<()>;
        fn compile(kernel: Arc<Kernel>) -> Result<Box<dyn Program>>;
        fn take_faults() -> Result<Vec<LateFault>>;
        fn streams() -> Option<&(dyn Streams + 'static)>;
    }
}

//! A backend with its vectors and its compiled kernels.

mod any;
mod loans;
mod pinned;
mod programs;
mod recording;
mod slice;
mod stream;
mod untyped;
mod vec;

use std::{fmt, sync::Arc, time::Duration};

pub use any::AnyBackend;
pub use loans::Loans;
pub use pinned::PinnedVec;
pub(crate) use programs::Key;
use programs::Programs;
pub use recording::{Operands, Recording};
pub use slice::{DeviceSlice, DeviceSliceMut};
pub use stream::{Event, Stream};
pub use untyped::{AnySlice, resolve_range};
pub use vec::DeviceVec;

use crate::{
    Backend, Element, Result,
    backend::Capabilities,
    runtime::{Allocation, Purpose, Runtime},
};

/// Somewhere to keep vectors and run kernels. Clones are the same device.
///
/// Any number of threads may share one. Work takes effect in the order of the calls.
pub struct Device<B = AnyBackend> {
    state: Arc<State>,
    backend: Arc<B>,
}

/// The part of a device that does not depend on the backend's type.
pub(crate) struct State {
    /// First, so that the backend outlives them.
    pub(crate) programs: Programs,
    pub(crate) runtime: Arc<Runtime>,
}

/// What a device has done so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The bytes that vectors hold. Memory that is borrowed in place does not count.
    pub live_bytes: usize,
    /// The bytes that the pool keeps for reuse.
    pub pooled_bytes: usize,
    /// How often the backend was asked for memory.
    pub allocations: u64,
    /// How many kernels it compiled.
    pub compilations: u64,
    /// How many of those it keeps. It drops the ones used longest ago, to keep at most 1,024.
    pub programs: usize,
}

impl<B: Backend> Device<B> {
    /// A device on a backend.
    pub fn new(backend: B) -> Self {
        let backend = Arc::new(backend);
        let state = State { programs: Programs::default(), runtime: Runtime::new(backend.clone()) };
        Self { state: Arc::new(state), backend }
    }

    /// The backend.
    pub fn backend(&self) -> &B {
        &self.backend
    }

    /// The backend's name, limits and preferences.
    pub fn capabilities(&self) -> &Capabilities {
        self.backend.capabilities()
    }

    /// A vector with a copy of `values`.
    pub fn upload<T: Element>(&self, values: &[T]) -> Result<DeviceVec<T, B>> {
        let mut vector = self.scratch(values.len())?;
        vector.copy_from_host(values)?;
        Ok(vector)
    }

    /// A vector of `len` elements whose bytes are all zero.
    pub fn zeros<T: Element>(&self, len: usize) -> Result<DeviceVec<T, B>> {
        let mut vector = self.scratch(len)?;
        vector.slice_mut(..).fill_bytes(0)?;
        Ok(vector)
    }

    /// Like [`zeros`](Self::zeros), for a few elements that are dropped soon, such as a launch's
    /// tickets. On a GPU they are cut from memory that was cleared ahead, which spares a fill. One
    /// that is kept for long ends that saving for later ones.
    pub fn counters<T: Element>(&self, len: usize) -> Result<DeviceVec<T, B>> {
        let bytes = len.checked_mul(T::DEVICE_SIZE).filter(|_| self.capabilities().queues);
        match bytes.and_then(|bytes| Allocation::cleared(self.runtime(), bytes)) {
            Some(cleared) => Ok(DeviceVec::over(self, cleared, len)),
            None => self.zeros(len),
        }
    }

    /// A vector of `len` elements with unspecified values, for a kernel to write.
    ///
    /// This is safe, since any bytes make valid elements, and spares the time to clear them.
    pub fn scratch<T: Element>(&self, len: usize) -> Result<DeviceVec<T, B>> {
        DeviceVec::allocate(self, len, Purpose::Data)
    }

    /// Like [`scratch`](Self::scratch), for a few elements that a kernel writes once and the host
    /// reads next, such as a total. On a GPU up to 256 bytes lie in the host's memory, which spares
    /// a copy, but makes each access by a kernel slow. CUDA promises that updates there are atomic
    /// at the scope of a block or the device, and not at [`Scope::System`](crate::ir::Scope::System).
    pub fn mailbox<T: Element>(&self, len: usize) -> Result<DeviceVec<T, B>> {
        DeviceVec::allocate(self, len, Purpose::Mailbox)
    }

    /// Waits for all work so far, on every stream.
    ///
    /// # Errors
    ///
    /// The oldest fault that no call has returned: of this thread's launches, or else of a thread that
    /// has ended or is one of rayon's. Each further call gives the next. A fault that is never returned
    /// is printed, and makes the process exit with code 101.
    pub fn synchronize(&self) -> Result<()> {
        self.runtime().synchronize()
    }

    /// Runs `work` between two calls of [`synchronize`](Self::synchronize), and gives its result and
    /// the time by the host's clock. That includes compiling, so time a second call.
    pub fn time<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<(R, Duration)> {
        self.runtime().time(work)
    }

    /// Checks that a slice lives on this device, for a call that must refuse it before any launch.
    ///
    /// # Errors
    ///
    /// [`Error::DeviceMismatch`](crate::Error::DeviceMismatch), which names the `argument`.
    pub fn check_owns<T: Element>(
        &self,
        argument: &'static str,
        slice: DeviceSlice<'_, T, B>,
    ) -> Result<()> {
        self.runtime().check_home(argument, &slice.to_span()?)
    }

    /// Gives the memory that the pool holds back to the backend.
    pub fn trim(&self) {
        self.runtime().pool.trim(&*self.backend);
    }

    /// Memory in use, and counts of allocations and compilations.
    pub fn usage(&self) -> Usage {
        let (live_bytes, pooled_bytes, allocations) = self.runtime().pool.usage();
        let (programs, compilations) = self.state.programs.usage();
        Usage { live_bytes, pooled_bytes, allocations, compilations, programs }
    }

    pub(crate) fn runtime(&self) -> &Arc<Runtime> {
        &self.state.runtime
    }

    pub(crate) fn state(&self) -> &State {
        &self.state
    }
}

impl<B> Clone for Device<B> {
    fn clone(&self) -> Self {
        Self { state: self.state.clone(), backend: self.backend.clone() }
    }
}

impl<B> fmt::Debug for Device<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.state.runtime.name())
    }
}

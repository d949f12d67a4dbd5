//! A queue of work for the GPU, and marks in it.

use std::{ptr, sync::Arc};

use cust::sys::{CUevent, CUevent_flags, CUstream, CUstream_flags};

use super::{Context, DriverResult, Function, call::call, progress::Progress};

/// Work that runs in order. Dropping it waits for that work.
pub(crate) struct Stream {
    /// Before the context, which it needs to be destroyed.
    owner: StreamOwner,
    context: Arc<Context>,
    raw: CUstream,
    progress: Progress,
}

/// Who destroys a stream.
pub(crate) enum StreamOwner {
    Backend,
    Cust { _kept_alive: Arc<cust::stream::Stream> },
    Caller,
}

// SAFETY: see the parent module.
unsafe impl Send for Stream {}
// SAFETY: see the parent module.
unsafe impl Sync for Stream {}

impl Stream {
    /// A stream that is not ordered with any other, the default one included.
    pub(crate) fn new(context: &Arc<Context>) -> DriverResult<Self> {
        let _entered = context.enter()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuStreamCreate(&mut raw, CUstream_flags::CU_STREAM_NON_BLOCKING as _))? };
        let (owner, context) = (StreamOwner::Backend, Arc::clone(context));
        Ok(Self { owner, context, raw, progress: Progress::default() })
    }

    /// A stream that other code uses too, unless it is of another context.
    ///
    /// # Safety
    ///
    /// The owner keeps it alive, and it is the same queue on every thread.
    pub(crate) unsafe fn shared(
        context: &Arc<Context>,
        raw: CUstream,
        owner: StreamOwner,
    ) -> DriverResult<Option<Self>> {
        let (_entered, mut home) = (context.enter()?, ptr::null_mut());
        // SAFETY: the stream is live, and the pointer is to a local.
        unsafe { call!(cuStreamGetCtx(raw, &mut home))? };
        Ok((home == context.raw()).then(|| {
            let progress = Progress::default();
            progress.share();
            Self { owner, context: Arc::clone(context), raw, progress }
        }))
    }

    /// The handle, for other code to queue work with.
    pub(crate) fn share(&self) -> CUstream {
        self.progress.share();
        self.raw
    }

    /// Waits for the work whose calls have returned.
    pub(crate) fn synchronize(&self) -> DriverResult {
        self.progress.wait(|| {
            let _entered = self.context.enter()?;
            // SAFETY: the stream is live.
            unsafe { call!(cuStreamSynchronize(self.raw)) }
        })
    }

    fn queue(&self, call: impl FnOnce() -> DriverResult) -> DriverResult {
        let _entered = self.context.enter()?;
        self.progress.queue(call)
    }

    /// Puts later work after all that the default stream is now waiting for. Even the driver's
    /// synchronous copies and fills may still be running there when they return.
    pub(crate) fn follow_default_stream(&self) -> DriverResult {
        let event = Event::new(&self.context)?;
        // SAFETY: all three are live. The wait does not need the event to outlast this call.
        self.queue(|| unsafe {
            call!(cuEventRecord(event.raw, ptr::null_mut()))?;
            call!(cuStreamWaitEvent(self.raw, event.raw, 0))
        })
    }

    /// Moves the event to the end of the work that is queued now.
    pub(crate) fn record(&self, event: &Event) -> DriverResult {
        let _entered = self.context.enter()?;
        // SAFETY: both are live.
        unsafe { call!(cuEventRecord(event.raw, self.raw)) }
    }

    /// Copies within the device's memory, or to or from pinned memory.
    ///
    /// # Safety
    ///
    /// The ranges do not overlap. Until the copy has run they stay live, and the host neither
    /// writes `from` nor uses `to`.
    pub(crate) unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> DriverResult {
        // SAFETY: the caller's promise.
        self.queue(|| unsafe { call!(cuMemcpyAsync(to, from, bytes, self.raw)) })
    }

    /// # Safety
    ///
    /// The range stays live until it is filled.
    pub(crate) unsafe fn fill(&self, to: u64, byte: u8, bytes: usize) -> DriverResult {
        // SAFETY: the caller's promise.
        self.queue(|| unsafe { call!(cuMemsetD8Async(to, byte, bytes, self.raw)) })
    }

    /// Queues a kernel.
    ///
    /// # Safety
    ///
    /// `parameters` point to each of the kernel's, and it is sound to run with them. Its
    /// module and the memory that it uses stay live until it has run.
    pub(crate) unsafe fn launch(
        &self,
        function: &Function,
        [x, y, z]: [u32; 3],
        [bx, by, bz]: [u32; 3],
        shared_bytes: u32,
        parameters: &[*const u8],
    ) -> DriverResult {
        let (f, list, extra) = (function.raw(), parameters.as_ptr() as _, ptr::null_mut());
        // SAFETY: the caller's promise. The driver only reads the parameters, before it returns.
        self.queue(|| unsafe {
            call!(cuLaunchKernel(f, x, y, z, bx, by, bz, shared_bytes, self.raw, list, extra))
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.synchronize();
        if matches!(self.owner, StreamOwner::Backend) {
            let _entered = self.context.enter();
            // SAFETY: the stream is not used again.
            let _ = unsafe { call!(cuStreamDestroy_v2(self.raw)) };
        }
    }
}

/// A place in a stream that the host can wait for.
pub(crate) struct Event {
    context: Arc<Context>,
    raw: CUevent,
}

// SAFETY: see the parent module.
unsafe impl Send for Event {}

impl Event {
    pub(crate) fn new(context: &Arc<Context>) -> DriverResult<Self> {
        let _entered = context.enter()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuEventCreate(&mut raw, CUevent_flags::CU_EVENT_DISABLE_TIMING as _))? };
        Ok(Self { context: Arc::clone(context), raw })
    }

    /// Waits for the work before the event. There is none if it was never recorded.
    pub(crate) fn synchronize(&self) -> DriverResult {
        let _entered = self.context.enter()?;
        // SAFETY: the event is live.
        unsafe { call!(cuEventSynchronize(self.raw)) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let _entered = self.context.enter();
        // SAFETY: the event is not used again.
        let _ = unsafe { call!(cuEventDestroy_v2(self.raw)) };
    }
}

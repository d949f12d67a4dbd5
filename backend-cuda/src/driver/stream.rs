//! A queue of work for the GPU, and marks in it.

use std::{
    ptr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use cust::sys::{CUevent, CUevent_flags, CUstream, CUstream_flags};

use super::{Context, DriverResult, Function, call::call};

/// Work that runs in order. Dropping it waits for that work.
pub(crate) struct Stream {
    context: Arc<Context>,
    raw: CUstream,
    /// How many pieces of work were queued, and how many of them are known to have run.
    queued: AtomicU64,
    done: AtomicU64,
}

// SAFETY: see the parent module.
unsafe impl Send for Stream {}
// SAFETY: see the parent module.
unsafe impl Sync for Stream {}

impl Stream {
    /// A stream that is not ordered with any other, the default one included.
    pub(crate) fn new(context: &Arc<Context>) -> DriverResult<Self> {
        context.enter()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuStreamCreate(&mut raw, CUstream_flags::CU_STREAM_NON_BLOCKING as _))? };
        Ok(Self {
            context: Arc::clone(context),
            raw,
            queued: AtomicU64::new(0),
            done: AtomicU64::new(0),
        })
    }

    /// Waits for the work whose calls have returned. If there is none, it spares the driver's call,
    /// which takes microseconds even then.
    pub(crate) fn synchronize(&self) -> DriverResult {
        let queued = self.queued.load(SeqCst);
        if self.done.load(SeqCst) < queued {
            self.context.enter()?;
            // SAFETY: the stream is live.
            unsafe { call!(cuStreamSynchronize(self.raw))? };
            self.done.fetch_max(queued, SeqCst);
        }
        Ok(())
    }

    /// Makes a call that adds work. It is counted afterwards, so no wait can miss counted work.
    fn queue(&self, call: impl FnOnce() -> DriverResult) -> DriverResult {
        self.context.enter()?;
        let result = call();
        self.queued.fetch_add(1, SeqCst);
        result
    }

    /// Moves the event to the end of the work that is queued now.
    pub(crate) fn record(&self, event: &Event) -> DriverResult {
        self.context.enter()?;
        // SAFETY: both are live.
        unsafe { call!(cuEventRecord(event.raw, self.raw)) }
    }

    /// # Safety
    ///
    /// Both ranges stay live until the copy has run, and the host does not write `from` till then.
    pub(crate) unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize) -> DriverResult {
        // SAFETY: the caller's promise.
        self.queue(|| unsafe { call!(cuMemcpyHtoDAsync_v2(to, from.cast(), bytes, self.raw)) })
    }

    /// # Safety
    ///
    /// Both ranges stay live until the copy has run, and the host does not use `to` till then.
    pub(crate) unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize) -> DriverResult {
        // SAFETY: the caller's promise.
        self.queue(|| unsafe { call!(cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, self.raw)) })
    }

    /// # Safety
    ///
    /// The ranges do not overlap, and stay live until the copy has run.
    pub(crate) unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> DriverResult {
        // SAFETY: the caller's promise.
        self.queue(|| unsafe { call!(cuMemcpyDtoDAsync_v2(to, from, bytes, self.raw)) })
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
        grid: [u32; 3],
        block: [u32; 3],
        shared_bytes: u32,
        parameters: &[*const u8],
    ) -> DriverResult {
        // SAFETY: the caller's promise. The driver only reads the parameters, before it returns.
        self.queue(|| unsafe {
            call!(cuLaunchKernel(
                function.raw(),
                grid[0],
                grid[1],
                grid[2],
                block[0],
                block[1],
                block[2],
                shared_bytes,
                self.raw,
                parameters.as_ptr().cast_mut().cast(),
                ptr::null_mut(),
            ))
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.synchronize();
        // SAFETY: the stream is not used again.
        let _ = unsafe { call!(cuStreamDestroy_v2(self.raw)) };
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
        context.enter()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuEventCreate(&mut raw, CUevent_flags::CU_EVENT_DISABLE_TIMING as _))? };
        Ok(Self { context: Arc::clone(context), raw })
    }

    /// Waits for the work before the event. There is none if it was never recorded.
    pub(crate) fn synchronize(&self) -> DriverResult {
        self.context.enter()?;
        // SAFETY: the event is live.
        unsafe { call!(cuEventSynchronize(self.raw)) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let _ = self.context.enter();
        // SAFETY: the event is not used again.
        let _ = unsafe { call!(cuEventDestroy_v2(self.raw)) };
    }
}

//! A queue of work for the GPU, and marks in it.

use std::{any::Any, sync::Arc};

use super::{Context, DriverResult, Failure, Function, Runnable, api::*, progress::Progress};

/// `CU_STREAM_NON_BLOCKING`.
const NON_BLOCKING: u32 = 1;
/// `CU_EVENT_DISABLE_TIMING`.
const UNTIMED: u32 = 2;
/// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`, set to 1.
const OVERLAPPING: [u64; 9] = [6, 1, 0, 0, 0, 0, 0, 0, 0];

/// What keeps alive a stream that is not ours.
pub(crate) type Owner = Box<dyn Any + Send + Sync>;

/// Work that runs in order. Dropping it waits for that work.
pub(crate) struct Stream {
    /// Before the context, which it needs to destroy the stream.
    owner: Option<Owner>,
    context: Arc<Context>,
    raw: Handle,
    progress: Progress,
}

/// A kernel with all that its launch needs.
#[derive(Clone, Copy)]
pub(crate) struct Launch<'a> {
    pub(crate) function: &'a Function,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: u32,
    pub(crate) parameters: &'a [*const u8],
    pub(crate) start: Start,
}

/// When a launch's blocks start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Start {
    /// Once the work before has ended.
    Plain,
    /// Then, and all together.
    Cooperative,
    /// Perhaps before, since the kernel waits by itself. Only if the driver [can](can_overlap).
    Overlapping,
}

/// `CUlaunchConfig`, with one `CUlaunchAttribute`.
#[repr(C)]
pub(super) struct Configuration<'a> {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: Handle,
    attributes: &'a [u64; 9],
    count: u32,
}

impl Stream {
    /// A stream that is not ordered with any other, the default one included.
    pub(crate) fn new(context: &Arc<Context>) -> DriverResult<Self> {
        // SAFETY: it has no precondition.
        let raw = context.make(|raw| unsafe { cuStreamCreate(raw, NON_BLOCKING) })?;
        Ok(Self { owner: None, context: Arc::clone(context), raw, progress: Progress::default() })
    }

    /// A stream that other code uses too, unless it is of another context.
    ///
    /// # Safety
    ///
    /// It lives as long as the result, and is the same queue on every thread.
    pub(crate) unsafe fn shared(
        context: &Arc<Context>,
        raw: Handle,
        owner: Owner,
    ) -> DriverResult<Option<Self>> {
        // SAFETY: the stream is live.
        let home = context.make(|home| unsafe { cuStreamGetCtx(raw, home) })?;
        Ok((home == context.raw).then(|| {
            let progress = Progress::default();
            progress.share();
            Self { owner: Some(owner), context: Arc::clone(context), raw, progress }
        }))
    }

    /// The handle, for other code to queue work with.
    pub(crate) fn share(&self) -> Handle {
        self.progress.share();
        self.raw
    }

    /// Waits for the work whose calls have returned.
    pub(crate) fn synchronize(&self) -> DriverResult {
        // SAFETY: the stream is live.
        self.progress.wait(|| self.context.within(|| unsafe { cuStreamSynchronize(self.raw) }))
    }

    fn queue(&self, call: impl FnOnce() -> DriverResult) -> DriverResult {
        self.context.within(|| self.progress.queue(call))
    }

    /// Puts later work after all that the default stream is now waiting for. Even the driver's
    /// synchronous copies and fills may still be running there when they return.
    pub(crate) fn follow_default_stream(&self) -> DriverResult {
        let event = Event::new(&self.context)?;
        // SAFETY: the event is live.
        self.context.within(|| unsafe { cuEventRecord(event.raw, Handle(0)) })?;
        self.follow(&event)
    }

    /// Puts later work after the place where an event of any context is now.
    pub(crate) fn follow(&self, event: &Event) -> DriverResult {
        // SAFETY: both are live. The wait does not need the event to outlast this call.
        self.queue(|| unsafe { cuStreamWaitEvent(self.raw, event.raw, 0) })
    }

    /// Moves the event to the end of the work that is queued now.
    pub(crate) fn record(&self, event: &Event) -> DriverResult {
        // SAFETY: both are live.
        self.context.within(|| unsafe { cuEventRecord(event.raw, self.raw) })
    }

    /// Copies between the memory of any GPUs, or to or from pinned memory.
    ///
    /// # Safety
    ///
    /// The ranges do not overlap. Until the copy has run they stay live, and the host neither
    /// writes `from` nor uses `to`.
    pub(crate) unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> DriverResult {
        // SAFETY: the caller's promise.
        self.queue(|| unsafe { cuMemcpyAsync(to, from, bytes, self.raw) })
    }

    /// Writes a few words, which the driver puts in the queue itself.
    ///
    /// # Safety
    ///
    /// As many at `to` stay live until they are written.
    pub(crate) unsafe fn write(&self, to: u64, words: &[u64]) -> DriverResult {
        // SAFETY: the caller's promise. The driver is done with pageable memory when it returns.
        self.queue(|| unsafe {
            cuMemcpyHtoDAsync_v2(to, words.as_ptr().cast(), size_of_val(words), self.raw)
        })
    }

    /// # Safety
    ///
    /// The range stays live until it is filled.
    pub(crate) unsafe fn fill(&self, to: u64, byte: u8, bytes: usize) -> DriverResult {
        // SAFETY: the caller's promise.
        self.queue(|| unsafe { cuMemsetD8Async(to, byte, bytes, self.raw) })
    }

    /// Queues a kernel.
    ///
    /// # Safety
    ///
    /// The launch has each of the kernel's parameters, and it is sound to run with them. Its
    /// module and the memory that it uses stay live until it has run.
    pub(crate) unsafe fn launch(&self, launch: &Launch<'_>) -> DriverResult {
        let Launch { grid, block, shared_bytes: shared, start, .. } = *launch;
        let ([x, y, z], [bx, by, bz], stream) = (grid, block, self.raw);
        let (f, list, attributes) = (launch.function.raw, launch.parameters.as_ptr(), &OVERLAPPING);
        let it = Configuration { grid, block, shared_bytes: shared, stream, attributes, count: 1 };
        // SAFETY: the caller's promise. The driver only reads the parameters, before it returns.
        self.queue(|| unsafe {
            match start {
                Start::Plain => cuLaunchKernel(f, x, y, z, bx, by, bz, shared, stream, list, 0),
                Start::Cooperative => {
                    cuLaunchCooperativeKernel(f, x, y, z, bx, by, bz, shared, stream, list)
                }
                Start::Overlapping => cuLaunchKernelEx(&it, f, list, 0),
            }
        })
    }

    /// # Safety
    ///
    /// Each piece of the graph could be queued now.
    pub(crate) unsafe fn launch_graph(&self, graph: &Runnable) -> DriverResult {
        // SAFETY: the caller's promise.
        self.queue(|| unsafe { cuGraphLaunch(graph.raw, self.raw) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        _ = self.synchronize();
        if self.owner.is_none() {
            // SAFETY: the stream is not used again.
            _ = self.context.within(|| unsafe { cuStreamDestroy_v2(self.raw) });
        }
    }
}

/// A place in a stream.
pub(crate) struct Event {
    context: Arc<Context>,
    raw: Handle,
}

impl Event {
    pub(crate) fn new(context: &Arc<Context>) -> DriverResult<Self> {
        // SAFETY: it has no precondition.
        let raw = context.make(|raw| unsafe { cuEventCreate(raw, UNTIMED) })?;
        Ok(Self { context: Arc::clone(context), raw })
    }

    /// Waits for the work before the event. There is none if it was never recorded.
    pub(crate) fn synchronize(&self) -> DriverResult {
        // SAFETY: the event is live.
        self.context.within(|| unsafe { cuEventSynchronize(self.raw) })
    }

    pub(crate) fn is_done(&self) -> DriverResult<bool> {
        // SAFETY: the event is live.
        match self.context.within(|| unsafe { cuEventQuery(self.raw) }) {
            Err(Failure { status: Failure::NOT_READY, .. }) => Ok(false),
            result => result.map(|()| true),
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is not used again.
        _ = self.context.within(|| unsafe { cuEventDestroy_v2(self.raw) });
    }
}

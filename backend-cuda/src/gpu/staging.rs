//! Transfers between the device and ordinary host memory.
//!
//! The GPU copies only to and from pinned memory, and faster than one core can fill or drain it.
//! So a transfer is cut into chunks, and a few threads each move a chunk at a time through a free
//! pinned buffer, while the GPU works on the others.

use std::{mem::MaybeUninit, num::NonZero, panic, ptr, sync::Arc, thread};

use crossbeam::channel::{self, Receiver, Sender};

use super::driver::{Context, DriverResult, Event, Kind, Memory, Stream};

const CHUNK_BYTES: usize = 2 << 20;
const MAX_THREADS: usize = 6;
/// A thread fills one stage while the GPU reads its last.
const STAGES_PER_THREAD: usize = 2;
/// With fewer chunks than this, a thread costs more to start than it saves.
const CHUNKS_PER_THREAD: usize = 2;

/// A pinned buffer for one chunk.
struct Stage {
    memory: Memory,
    /// Follows the last copy that may still be using the memory.
    idle: Event,
}

/// The pinned buffers of one stream. It must outlive that stream's work.
pub(crate) struct Staging {
    /// Free stages, longest unused first.
    free: (Sender<Stage>, Receiver<Stage>),
    threads: usize,
}

impl Staging {
    pub(crate) fn new(context: &Arc<Context>) -> DriverResult<Self> {
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
        let staging = Self { free: channel::unbounded(), threads };
        for _ in 0..threads * STAGES_PER_THREAD {
            let memory = Memory::new(context, Kind::Pinned, CHUNK_BYTES)?;
            staging.release(Stage { memory, idle: Event::new(context)? });
        }
        Ok(staging)
    }

    /// Queues a copy of `from`, and is done with it on return.
    ///
    /// # Safety
    ///
    /// As many bytes at `to` stay live until the stream has run the copy.
    pub(crate) unsafe fn upload(&self, stream: &Stream, to: u64, from: &[u8]) -> DriverResult {
        self.pipeline(to, from.chunks(CHUNK_BYTES), |stage, to, chunk| {
            stage.idle.synchronize()?;
            // SAFETY: the stage is ours, idle and long enough, and its event guards it again until
            // the copy has run. The caller vouches for `to`.
            unsafe {
                ptr::copy_nonoverlapping(chunk.as_ptr(), stage.memory.start(), chunk.len());
                stream.copy(to, stage.memory.address, chunk.len())?;
            }
            stream.record(&stage.idle)
        })
    }

    /// Fills `to`, after the work that is queued.
    ///
    /// # Safety
    ///
    /// As many bytes at `from` are live.
    pub(crate) unsafe fn download(
        &self,
        stream: &Stream,
        from: u64,
        to: &mut [MaybeUninit<u8>],
    ) -> DriverResult {
        let alone = to.len() <= CHUNK_BYTES;
        self.pipeline(from, to.chunks_mut(CHUNK_BYTES), |stage, from, chunk| {
            let staged = stage.memory.start();
            // SAFETY: the stage is ours and long enough, and the stream puts this copy after any
            // upload from it. The caller vouches for `from`.
            unsafe { stream.copy(stage.memory.address, from, chunk.len())? };
            // An event spares a chunk the wait for later ones, but costs a call.
            if alone {
                stream.synchronize()?;
            } else {
                stream.record(&stage.idle)?;
                stage.idle.synchronize()?;
            }
            // SAFETY: the copy has run.
            unsafe { ptr::copy_nonoverlapping(staged, chunk.as_mut_ptr().cast(), chunk.len()) };
            Ok(())
        })
    }

    /// Calls `transfer` on each chunk, in any order, with a stage and the chunk's device address.
    fn pipeline<Chunk: Send>(
        &self,
        start: u64,
        chunks: impl ExactSizeIterator<Item = Chunk>,
        transfer: impl Fn(&Stage, u64, Chunk) -> DriverResult + Sync,
    ) -> DriverResult {
        let threads = self.threads.min(chunks.len() / CHUNKS_PER_THREAD);
        let mut jobs = (start..).step_by(CHUNK_BYTES).zip(chunks);
        let run = |(address, chunk)| {
            let stage = self.free.1.recv().expect("the staging holds a sender");
            let result = transfer(&stage, address, chunk);
            self.release(stage);
            result
        };
        if threads <= 1 {
            return jobs.try_for_each(run);
        }

        let (sender, queue) = channel::unbounded();
        jobs.for_each(|job| sender.send(job).expect("the receiver is in scope"));
        let work = || queue.try_iter().try_for_each(run);
        thread::scope(|scope| {
            // If a thread cannot start, the others take its chunks.
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let others: Vec<_> = (1..threads).filter_map(spawn).collect();
            work()?;
            others.into_iter().try_for_each(|other| {
                other.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
            })
        })
    }

    fn release(&self, stage: Stage) {
        self.free.0.send(stage).expect("the staging holds a receiver");
    }
}

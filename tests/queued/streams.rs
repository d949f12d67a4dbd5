//! The queue's streams, events and graphs.

use std::{any::Any, sync::Arc};

use warpsafe::{
    Backend, Result,
    backend::{
        BUFFER_ALIGN, Buffer, Dispatch, Event, Graph, Region, Slot, StreamId, Streams, Work,
    },
};

use super::{Call, Job, Queued, QueuedProgram, Shared};

struct Place(Arc<Shared>, StreamId, usize);

impl Event for Place {
    fn wait(&self) -> Result<()> {
        self.0.state.lock().unwrap().wait(&self.0.cpu, self.1, self.2);
        Ok(())
    }

    fn is_done(&self) -> Result<bool> {
        Ok(self.0.state.lock().unwrap().streams[self.1.0].done >= self.2)
    }
}

enum Piece {
    Launch(Call),
    Fill(Region, u8),
    Copy(Region, Region),
}

struct Pieces(Vec<Piece>, Queued);

impl Graph for Pieces {
    unsafe fn launch(&self, stream: StreamId, slot: Slot, upstream: u64) -> Result<()> {
        // SAFETY: the caller owes what each piece asks.
        self.0.iter().try_for_each(|piece| unsafe {
            match *piece {
                Piece::Launch(ref call) => {
                    call.clone().queue(&self.1.0, stream, slot, upstream | slot.bit())
                }
                Piece::Fill(to, byte) => self.1.fill_on(stream, to, byte),
                Piece::Copy(from, to) => self.1.copy_on(stream, from, to),
            }
        })
    }
}

// SAFETY: a stream's jobs run in order, and an event waits for those before it.
unsafe impl Streams for Queued {
    fn open(&self) -> Result<StreamId> {
        let streams = &mut self.0.state.lock().unwrap().streams;
        streams.push(Default::default());
        Ok(StreamId(streams.len() - 1))
    }

    unsafe fn fill_on(&self, stream: StreamId, to: Region, byte: u8) -> Result<()> {
        // SAFETY: the caller owes what the inner method asks.
        self.0.queue(stream, move |cpu, _| unsafe { cpu.fill(to, byte) }.unwrap())
    }

    unsafe fn copy_on(&self, stream: StreamId, from: Region, to: Region) -> Result<()> {
        // SAFETY: the caller owes what the inner method asks.
        self.0.queue(stream, move |cpu, _| unsafe { cpu.copy(from, to) }.unwrap())
    }

    fn event(&self, stream: StreamId) -> Result<Arc<dyn Event>> {
        let end = self.0.state.lock().unwrap().streams[stream.0].end();
        Ok(Arc::new(Place(self.0.clone(), stream, end)))
    }

    fn follow(&self, stream: StreamId, event: &dyn Event) -> Result<()> {
        match (event as &dyn Any).downcast_ref() {
            Some(&Place(ref home, other, end)) if Arc::ptr_eq(home, &self.0) => {
                self.0.state.lock().unwrap().streams[stream.0]
                    .jobs
                    .push_back(Job::After(other, end));
                Ok(())
            }
            _ => event.wait(),
        }
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Buffer> {
        self.allocate(bytes.next_multiple_of(BUFFER_ALIGN))
    }

    unsafe fn free_pinned(&self, buffer: Buffer, bytes: usize) {
        assert!(self.0.state.lock().unwrap().buffers.remove(&buffer).is_some());
        // SAFETY: the caller's promise.
        unsafe { self.0.cpu.free(buffer, bytes.next_multiple_of(BUFFER_ALIGN)) }
    }

    fn has_faulted(&self, slots: u64) -> bool {
        self.0.state.lock().unwrap().faults.iter().any(|fault| slots & fault.slot.bit() != 0)
    }

    fn graph(&self, work: &[Work<'_>]) -> Result<Option<Box<dyn Graph>>> {
        let call = |program: &dyn Any, it: &Dispatch<'_>| {
            Call::new(program.downcast_ref::<QueuedProgram>().unwrap(), it)
        };
        let pieces = work.iter().map(|work| match *work {
            Work::Launch(program, dispatch) => Piece::Launch(call(program, &dispatch)),
            Work::Fill(to, byte) => Piece::Fill(to, byte),
            Work::Copy(from, to) => Piece::Copy(from, to),
        });
        Ok(Some(Box::new(Pieces(pieces.collect(), Self(self.0.clone())))))
    }
}

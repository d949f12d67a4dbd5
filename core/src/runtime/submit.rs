//! Launches, and the faults that pass from their inputs to their outputs.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{
    Bindings, Compiled, Runtime, Span, allocation::Health, ledger::SPARE, order::Access,
    unreported::Launcher,
};
use crate::{
    Error, Result,
    backend::{Dispatch, Outcome, Region, Slot, StreamId},
};

/// The blocks of a launch, and the dynamic shared memory of each.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub(crate) blocks: [u32; 3],
    pub(crate) shared_bytes: u32,
}

impl Extent {
    pub(super) fn dispatch<'a>(self, scalars: &'a [u64], buffers: &'a [Region]) -> Dispatch<'a> {
        Dispatch {
            dynamic_shared_bytes: self.shared_bytes,
            ..Dispatch::new(self.blocks, scalars, buffers)
        }
    }
}

/// Where a launch is queued, and what it depends on.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    pub(super) stream: StreamId,
    pub(super) slot: Slot,
    pub(super) upstream: u64,
}

impl Runtime {
    /// Launches a program, or records the launch.
    pub(crate) fn run(
        &self,
        compiled: &Arc<Compiled>,
        bindings: &Bindings,
        extent: Extent,
        output: Option<&std::sync::Mutex<String>>,
    ) -> Result<()> {
        let spans = || bindings.buffers.iter().map(|buffer| &buffer.span);
        let mut loans = SmallVec::<[_; 4]>::new();
        for span in spans() {
            loans.extend(span.allocation.hold()?);
        }
        if self.with_recorder(|recorder| recorder.launch(compiled, bindings, extent)).is_some() {
            return Ok(());
        }
        let inputs = spans().zip(&compiled.reads).filter(|(_, reads)| **reads);
        let outputs = bindings.buffers.iter().filter(|buffer| buffer.writable);
        self.submit(
            compiled.can_fault,
            inputs.map(|(span, _)| &span.allocation.health),
            outputs.map(|buffer| &buffer.span.allocation.health),
            bindings.buffers.iter().map(|buffer| buffer.span.access(buffer.writable)),
            |ticket| {
                for (span, _) in spans().zip(&compiled.reads_words).filter(|(_, words)| **words) {
                    self.clear_slack(ticket.stream, span)?;
                }
                let regions: SmallVec<[Region; 8]> = spans().map(|span| span.region).collect();
                let dispatch = Dispatch { output, ..extent.dispatch(&bindings.scalars, &regions) };
                // SAFETY: the program was traced for these arguments with its accesses checked, the
                // limits hold, and the `Launch` borrowed each buffer as the kernel uses it.
                unsafe { self.launch(compiled, dispatch, ticket) }
            },
        )
    }

    /// # Safety
    ///
    /// As for [`Program::launch`](crate::backend::Program::launch).
    pub(super) unsafe fn launch(
        &self,
        compiled: &Compiled,
        dispatch: Dispatch<'_>,
        Ticket { stream, slot, upstream }: Ticket,
    ) -> Result<Outcome> {
        let dispatch = Dispatch { stream, slot, upstream, ..dispatch };
        // SAFETY: the caller's promise.
        self.pool.making_room(&*self.backend, || unsafe { compiled.program.launch(&dispatch) })
    }

    /// Calls `launch` unless an input is marked, and hands the health of the inputs and the launch's
    /// own on to the outputs.
    pub(super) fn submit<'a>(
        &self,
        can_fault: bool,
        inputs: impl Iterator<Item = &'a Arc<Mutex<Health>>>,
        outputs: impl Iterator<Item = &'a Arc<Mutex<Health>>>,
        accesses: impl Iterator<Item = Access<'a>> + Clone,
        launch: impl FnOnce(Ticket) -> Result<Outcome>,
    ) -> Result<()> {
        // Slots must be taken in the order of the queue. A backend that runs the launch at once
        // may call rayon, so there the lock is taken only afterwards.
        let mut ledger = self.queues.then(|| self.ledger.lock());
        let slot = match &mut ledger {
            Some(ledger) if can_fault => ledger.take_slot(self)?,
            Some(_) => SPARE,
            None => Slot::default(),
        };
        let mut health = Health::default();
        inputs.for_each(|input| health.inherit(&input.lock()));

        let mut result = health.check();
        if result.is_ok() {
            let (stream, upstream) = (self.stream(), health.pending);
            if let (Some(streams), Some(ledger)) = (self.counted_streams(), &ledger) {
                // A launch that wrote other bytes of an input may still run. Whether it has faulted
                // must not change while the threads of this one look.
                ledger
                    .points(upstream)
                    .try_for_each(|it| self.order.follow(streams, stream.0, it))?;
            }
            let (outcome, point) =
                self.ordered(stream, accesses, || launch(Ticket { stream, slot, upstream }));
            if let Some(ledger) = &mut ledger {
                ledger.place(slot, point);
            }
            match outcome {
                Ok(Outcome::Queued) if can_fault => health.pending |= slot.bit(),
                Ok(Outcome::Finished | Outcome::Queued) => {}
                Ok(Outcome::Faulted(report)) => {
                    health.mark = Some(self.unreported.note(report, Launcher::current()))
                }
                Err(Error::Kernel(report)) => {
                    health.mark = (!report.is_complete()).then(|| report.clone());
                    result = Err(Error::Kernel(report));
                }
                Err(error) => return Err(error),
            }
        }
        if !health.is_sure() {
            let mut ledger = ledger.unwrap_or_else(|| self.ledger.lock());
            outputs.for_each(|output| ledger.hand_on(&health, output));
        }
        result
    }

    /// A narrow atomic goes through the word that holds it. This writes the bytes of that word
    /// past the vector's end, so that a checker such as compute-sanitizer has nothing to report.
    fn clear_slack(&self, stream: StreamId, span: &Span) -> Result<()> {
        match span.slack(self.backend.capabilities().narrowest_atomic.max(1) as usize) {
            // SAFETY: they lie in a live buffer, and belong to no element.
            Some(slack) => unsafe {
                self.perform(stream, super::transfer::Transfer::Fill(slack, 0))
            },
            None => Ok(()),
        }
    }
}

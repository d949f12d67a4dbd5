//! What a stream or a graph can be given to do.

use std::sync::Arc;

use crate::{
    call::Call,
    errors::{Outcome, Stop},
    launch::Launch,
    races::Turn,
    stacks::Stack,
    transfer::Transfer,
};

#[derive(Clone)]
pub(crate) enum Task {
    Launch(Launch),
    Transfer(Transfer),
    /// A function of the program's, and its arguments.
    Callback(u64, [u64; 3]),
    /// The start and the end of the allocation at an address.
    Allocate(u64),
    Free(u64),
    Nothing,
}

/// A task, and the call that asked for it.
#[derive(Clone)]
pub(crate) struct Work {
    pub(crate) task: Task,
    pub(crate) name: &'static str,
    pub(crate) stack: Arc<Stack>,
}

impl Call<'_> {
    pub(crate) fn work(&mut self, task: Task) -> Work {
        Work { task, name: self.name, stack: self.stack() }
    }

    pub(crate) fn check_sticky(&self) -> Outcome {
        self.device.sticky.map_or(Ok(()), |code| Err(Stop::Error(code, String::new())))
    }

    /// The turn of a stream's next work.
    pub(crate) fn turn(&mut self, stream: u64) -> Turn {
        let order = &mut self.device.order;
        let mut clock = order.before(stream);
        let (previous, now) = (clock.last(stream), order.tick(stream, &mut clock));
        order.advance(stream, clock.clone());
        Turn { now, previous, overlaps: Vec::new(), clock }
    }

    /// Runs a task, or adds it to the graph that its stream captures.
    pub(crate) fn enqueue(&mut self, task: Task, stream: u64) -> Outcome {
        let (work, stream) = (self.work(task), self.stream(stream)?);
        if self.is_capturing(stream)? {
            self.capture(stream, work);
            return Ok(());
        }
        let turn = self.turn(stream);
        if matches!(&work.task, Task::Launch(it) if !it.is_cooperative) {
            self.reply_early()?;
        }
        self.perform(&work, &turn)
    }

    pub(crate) fn perform(&mut self, Work { task, name, stack }: &Work, turn: &Turn) -> Outcome {
        match task {
            _ if self.device.sticky.is_some() => Ok(()),
            Task::Launch(launch) => self.launch(launch, stack, turn),
            Task::Transfer(transfer) => self.transfer(transfer, (name, stack), turn),
            &Task::Callback(function, arguments) => {
                self.device.order.waited.announced.join(&turn.clock);
                self.print()?;
                self.call_back(function, arguments).map(drop)
            }
            &Task::Allocate(start) => self.begin_life(start, (name, stack), turn),
            &Task::Free(start) => self.end_life(start, (name, stack), turn),
            Task::Nothing => Ok(()),
        }
    }

    /// A copy or a memset. One with no stream is a call that is not `Async`.
    pub(crate) fn submit(&mut self, transfer: Transfer, stream: Option<u64>) -> Outcome {
        let own = self.stream(stream.unwrap_or(0))?;
        if transfer.extent.contains(&0) {
            return Ok(());
        }
        let is_awaited = self.is_awaited(&transfer, stream.is_some())?;
        if stream.is_none() {
            self.refuse_captured(own)?;
            // A copy from the host first waits for its stream.
            if transfer.source().is_some() && self.places(&transfer)?[1].is_none() {
                self.synchronise(own)?;
            }
        }
        self.enqueue(Task::Transfer(transfer), own)?;
        if is_awaited && !self.is_capturing(own)? { self.synchronise(own) } else { Ok(()) }
    }

    pub(crate) fn synchronise(&mut self, stream: u64) -> Outcome {
        self.refuse_captured(stream)?;
        let clock = self.device.order.before(stream);
        self.wait(Some(&clock))
    }
}

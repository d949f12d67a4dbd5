//! One launch, as a backend sees it.

use std::sync::Mutex;

use super::{Region, StreamId};
use crate::Report;

/// Tells apart the queued launches whose faults have not been collected yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slot(pub u8);

impl Slot {
    /// The number of slots.
    pub const COUNT: usize = 64;

    /// This slot's bit in a set of slots.
    pub const fn bit(self) -> u64 {
        1 << self.0
    }
}

/// The arguments of one launch.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Dispatch<'a> {
    /// The blocks along x, y and z.
    pub grid: [u32; 3],
    /// The size of the dynamic shared array.
    pub dynamic_shared_bytes: u32,
    /// The zero-extended bits of each scalar argument.
    pub scalars: &'a [u64],
    /// Each buffer argument. One of no bytes may name no real buffer.
    pub buffers: &'a [Region],
    /// On a backend that [queues](super::Capabilities::queues), where to record a fault.
    pub slot: Slot,
    /// On such a backend, the slots of the launches that made its inputs. If one of them has
    /// faulted, this launch does nothing, since those inputs may be anything.
    pub upstream: u64,
    /// On a backend with [streams](super::Streams), the one to run on.
    pub stream: StreamId,
    /// On a backend that [prints](super::Capabilities::prints), where the text goes. It has to be
    /// there when the launch returns.
    pub output: Option<&'a Mutex<String>>,
}

impl<'a> Dispatch<'a> {
    /// A launch with no dynamic shared memory, in the first slot.
    pub fn new(grid: [u32; 3], scalars: &'a [u64], buffers: &'a [Region]) -> Self {
        let (dynamic_shared_bytes, slot, upstream, stream, output) = Default::default();
        Self { grid, dynamic_shared_bytes, scalars, buffers, slot, upstream, stream, output }
    }
}

/// How far a launch got before the call returned.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// It ran to its end.
    Finished,
    /// It ran and faulted. The user hears of it as of a queued launch's fault.
    Faulted(Report),
    /// It will run; [`take_faults`](super::Backend::take_faults) tells how it went.
    Queued,
}

/// The first fault of a queued launch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LateFault {
    /// The launch.
    pub slot: Slot,
    /// What went wrong.
    pub report: Report,
}

impl LateFault {
    /// The fault of the launch in this slot.
    pub fn new(slot: Slot, report: Report) -> Self {
        Self { slot, report }
    }
}

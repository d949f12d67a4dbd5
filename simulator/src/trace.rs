//! What the first run of a launch notes of its accesses, if it is asked to.

use crate::{bytes::ByteSet, launch::Launch, race::Flags, speed::Traffic};

/// Each list has an entry for each point, or is empty.
#[derive(Default)]
pub(crate) struct Trace {
    /// The bytes of global memory: after a dependent launch has waited, and before.
    pub(crate) bytes: Vec<[ByteSet; 2]>,
    pub(crate) traffic: Vec<Traffic>,
    /// A launch that has any has atomics, so its blocks are never merged.
    pub(crate) flags: Flags,
}

impl Trace {
    pub(crate) fn new(launch: &Launch<'_>) -> Self {
        let points = |is_wanted| launch.code.points.iter().filter(move |_| is_wanted);
        let bytes = points(launch.notes_bytes).map(|_| Default::default()).collect();
        Self {
            bytes,
            traffic: points(launch.options.speed_advice).map(|_| Traffic::default()).collect(),
            flags: Flags::default(),
        }
    }

    pub(crate) fn is_on(&self) -> bool {
        !(self.bytes.is_empty() && self.traffic.is_empty())
    }

    /// Takes in that of other blocks.
    pub(crate) fn merge(&mut self, other: Self) {
        self.bytes
            .iter_mut()
            .flatten()
            .zip(other.bytes.into_iter().flatten())
            .for_each(|(own, other)| own.absorb(other));
        self.traffic.iter_mut().zip(other.traffic).for_each(|(own, other)| own.add(other));
    }
}

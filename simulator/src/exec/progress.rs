//! Tells a block that is busy from one that spins for ever.
//!
//! While the memory that control flow depends on stays as it is, registers decide all that a thread
//! does. So a block that comes back to an earlier state can do nothing new until another writes.

/// The turns between two looks at a block's state, which cost far more than a spin.
const SAMPLE: u64 = 64;

/// A long turn counts as one more for each so many steps, up to half a [`SAMPLE`].
const STEPS: u64 = 1024;

#[derive(Default)]
pub(super) struct Progress {
    /// The machine's count of changes to the memory that control flow depends on, as last seen.
    control_writes: u64,
    /// The turns since that moved.
    idle: u64,
    /// An earlier state. As in Brent's cycle finding, it is renewed at each power of two.
    landmark: Option<u64>,
    cycles: bool,
}

impl Progress {
    pub(super) fn is_stuck(&self, control_writes: u64) -> bool {
        self.cycles && self.control_writes == control_writes
    }

    /// Whether each thread that can run has to, or a repeated state would prove nothing.
    pub(super) fn is_watching(&self) -> bool {
        self.idle >= SAMPLE / 2
    }

    /// Counts a turn of some `steps`, after which `state` would give a hash of the block's threads.
    pub(super) fn note(&mut self, control_writes: u64, steps: u64, state: impl FnOnce() -> u64) {
        if control_writes != self.control_writes {
            *self = Self { control_writes, ..Self::default() };
            return;
        }
        let samples = self.idle / SAMPLE;
        self.idle += (1 + steps / STEPS).min(SAMPLE / 2);
        if self.idle / SAMPLE > samples {
            let state = Some(state());
            self.cycles = state == self.landmark;
            if (samples + 1).is_power_of_two() {
                self.landmark = state;
            }
        }
    }
}

//! Tells a block that is busy from one that spins for ever.
//!
//! While memory stays as it is, a thread's registers decide all that it does. So a block that
//! comes back to an earlier state can do nothing new until another block writes.

/// The turns between two looks at a block's state, which cost far more than a spin.
const SAMPLE: u64 = 64;

#[derive(Default)]
pub(super) struct Progress {
    /// The machine's count of changes to memory, as last seen.
    changes: u64,
    /// The turns since that moved.
    idle: u64,
    /// An earlier state. As in Brent's cycle finding, it is renewed at each power of two.
    landmark: Option<u64>,
    cycles: bool,
}

impl Progress {
    pub(super) fn is_stuck(&self, changes: u64) -> bool {
        self.cycles && self.changes == changes
    }

    /// Whether each thread that can run has to, or a repeated state would prove nothing.
    pub(super) fn is_watching(&self) -> bool {
        self.idle >= SAMPLE / 2
    }

    /// Counts a turn, after which `state` would give a hash of the block's threads.
    pub(super) fn note(&mut self, changes: u64, state: impl FnOnce() -> u64) {
        if changes != self.changes {
            *self = Self { changes, ..Self::default() };
            return;
        }
        self.idle += 1;
        if self.idle.is_multiple_of(SAMPLE) {
            let state = Some(state());
            self.cycles = state == self.landmark;
            if self.idle.is_power_of_two() {
                self.landmark = state;
            }
        }
    }
}

//! What is known of the words that atomics touch, in one block's shared memory or in global memory.

use rustc_hash::FxHashSet;

use super::{Place, Releases, Versions};

#[derive(Default)]
pub(crate) struct Words {
    pub(crate) releases: Releases,
    /// Empty unless the schedule has stale reads.
    pub(crate) versions: Versions,
    /// The words that have been polled, on which volatile accesses are atomic...
    pub(crate) polled: FxHashSet<Place>,
    /// ...and those on which such accesses have raced.
    pub(crate) raced: FxHashSet<Place>,
}

impl Words {
    /// A plain write ends all that the atomics of its bytes have left.
    #[inline(always)]
    pub(crate) fn overwrite(&mut self, place: impl Fn() -> Place) {
        if self.releases.0.iter().any(|it| !it.0.is_empty()) {
            self.releases.overwrite(place(), false);
        }
        if !self.versions.0.0.is_empty() {
            self.versions.0.overwrite(place(), false);
        }
    }
}

//! What a run can know of its accesses only afterwards, so that it has to be made again.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{lanes::WARP, race::Place};

/// By block, warp and the number of the warp's access: the bytes that each lane loads and discards.
pub(crate) type Discards = FxHashMap<(u32, u8, u32), [u16; WARP]>;

#[derive(Default)]
pub(crate) struct Hindsight {
    /// The words that were polled only after a race on them, each with its block if it is shared.
    pub(crate) polled: FxHashSet<(Option<u32>, Place)>,
    /// The points of the loads that have raced.
    pub(crate) suspects: FxHashSet<usize>,
    /// Whether the run is to find out what those loads discard.
    pub(crate) tracks: bool,
    pub(crate) discards: Discards,
}

impl Hindsight {
    /// Takes in what a run has shown, and says whether to make it again. A new suspect gets a run
    /// that `tracks` it, if that is wanted, and new discards get one that leaves them out.
    pub(crate) fn learn(&mut self, shown: Self, tracks: bool) -> bool {
        if std::mem::take(&mut self.tracks) && shown.discards != self.discards {
            self.discards = shown.discards;
        } else if !shown.polled.is_subset(&self.polled) {
            self.polled.extend(shown.polled);
        } else if tracks && !shown.suspects.is_subset(&self.suspects) {
            self.suspects.extend(shown.suspects);
            self.tracks = true;
        } else {
            return false;
        }
        true
    }

    /// Takes in what other blocks have shown.
    pub(crate) fn merge(&mut self, other: Self) {
        self.polled.extend(other.polled);
        self.suspects.extend(other.suspects);
        self.discards.extend(other.discards);
    }
}

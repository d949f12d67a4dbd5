//! The overwritten values that an atomic load may still give.
//!
//! Coherence rules out only those that are older than one whose write, or some read of which,
//! happens before the load. Forgetting an old value is always safe, since a load may give a newer.

use smallvec::SmallVec;

use super::{
    Order, Place, Record, Releases,
    release::{Home, Places, Published},
};
use crate::memory::Value;

/// How many values of one place are kept, and how many accesses of each.
const MOST_VERSIONS: usize = 8;
const MOST_ACCESSES: usize = 16;

pub(crate) struct Version {
    pub(crate) value: Value,
    /// Where it was written, and what a reader there could acquire.
    home: Home,
    released: Published,
    accesses: SmallVec<[Record; 2]>,
}

/// For each place that an atomic has written, its values from the oldest to the present one.
#[derive(Default)]
pub(crate) struct Versions(pub(super) Places<Vec<Version>>);

impl Version {
    fn new(value: Value, (place, releases): (Place, &Releases), home: Home) -> Self {
        let released = releases.read(place, home).unwrap_or_default();
        Self { value, home, released, accesses: SmallVec::new() }
    }

    /// What a reader in a block can acquire through it.
    pub(super) fn released(&self, [block, cluster]: Home) -> Published {
        let mut released = self.released.clone();
        if block != self.home[0] {
            released.iter_mut().for_each(|it| it.block = Default::default());
        }
        if cluster != self.home[1] {
            released.iter_mut().for_each(|it| it.cluster = Default::default());
        }
        released
    }
}

impl Versions {
    /// Notes an atomic write, whose `record` was made before it released.
    pub(crate) fn write(
        &mut self,
        at: (Place, &Releases),
        [old, new]: [Value; 2],
        (record, home): (Record, Home),
    ) {
        self.0.overwrite(at.0, true);
        let first = || Version { released: Published::default(), ..Version::new(old, at, home) };
        let versions = self.0.0.entry(at.0).or_insert_with(|| vec![first()]);
        if versions.len() == MOST_VERSIONS {
            versions.remove(0);
        }
        versions.push(Version { accesses: [record][..].into(), ..Version::new(new, at, home) });
    }

    /// Notes an atomic read, and gives the overwritten value that it finds, if any. `lag` chooses
    /// by how many writes it lags, given the most that it may.
    pub(crate) fn read(
        &mut self,
        place: Place,
        (order, thread): (&Order, usize),
        lag: impl FnOnce(usize) -> usize,
    ) -> Option<&Version> {
        let versions = self.0.0.get_mut(&place)?;
        let is_known = |version: &Version| {
            version.accesses.iter().any(|access| order.invisible(access, thread) != access.lanes)
        };
        let latest = versions.len() - 1;
        let mut found = latest - lag(latest - versions.iter().rposition(is_known).unwrap_or(0));
        let (record, accesses) = (order.record(0, thread), &mut versions[found].accesses);
        let same_step =
            |it: &Record| (it.block, it.tag, it.time) == (record.block, record.tag, record.time);
        match accesses.iter().position(same_step) {
            Some(known) => accesses[known].lanes |= record.lanes,
            None if accesses.len() < MOST_ACCESSES => accesses.push(record),
            None => drop(versions.drain(..std::mem::take(&mut found))),
        }
        versions[..versions.len() - 1].get(found)
    }
}

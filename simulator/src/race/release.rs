//! What the value of an atomic carries from the threads that wrote it to those that read it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warpsafe_core::ir::Scope;

use super::clock::Clock;

/// Some aligned bytes of shared memory or of a buffer.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Place {
    /// `None` for shared memory.
    pub(crate) buffer: Option<usize>,
    pub(crate) byte: usize,
    pub(crate) size: usize,
}

/// Knowledge on its way from a release to an acquire, by the scope that it needs at each step.
#[derive(Clone, Default)]
pub(super) struct Scoped {
    /// What passes between the threads of one block.
    pub(super) block: Clock,
    /// The same of one cluster, if the launch has any.
    pub(super) cluster: Clock,
    /// What passes between any threads.
    pub(super) device: Clock,
}

impl Scoped {
    /// The part that gets through a step of this scope.
    pub(super) fn within(self, scope: Scope) -> Self {
        match scope {
            Scope::Block => Self { block: self.block, ..Self::default() },
            Scope::Cluster => Self { device: Clock::default(), ..self },
            _ => self,
        }
    }

    pub(super) fn join(&mut self, other: &Self) {
        self.block.join(&other.block);
        self.cluster.join(&other.cluster);
        self.device.join(&other.device);
    }

    /// Joins a later release of the same thread, which holds all of the earlier ones.
    pub(super) fn advance(&mut self, later: Self) {
        self.block = later.block;
        for (own, later) in [(&mut self.cluster, later.cluster), (&mut self.device, later.device)] {
            if !later.is_empty() {
                *own = later;
            }
        }
    }

    pub(super) fn acquire(&self, scope: Scope, known: &mut Clock) {
        if scope > Scope::Cluster {
            known.join(&self.device);
        }
        if scope > Scope::Block {
            known.join(&self.cluster);
        }
        known.join(&self.block);
    }
}

/// The numbers of a block and of its cluster, which no block has.
pub(super) type Home = [u32; 2];

/// What an atomic's value carries: for any acquire, and for a `SeqCst` fence alone.
pub(super) type Published = [Scoped; 2];

/// The releases that head a chain of read-modify-writes.
#[derive(Default)]
pub(super) struct Sequence {
    device: Clock,
    /// By each part of a [`Home`].
    near: FxHashMap<u32, Clock>,
}

/// Something about each of some places, none of which overlap.
pub(super) struct Places<T>(pub(super) BTreeMap<Place, T>);

impl<T> Default for Places<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Places<T> {
    /// Forgets the places that a write overlaps, but its own if it `continues` that.
    pub(super) fn overwrite(&mut self, place: Place, continues: bool) {
        let bound = |byte| Place { byte, size: 0, ..place };
        let near = bound(place.byte & !7)..bound(place.byte + place.size);
        let ended = |old: &Place| old.byte + old.size > place.byte && !(continues && *old == place);
        self.0.extract_if(near, |old, _| ended(old)).for_each(drop);
    }
}

/// The release sequence of each place that has one.
#[derive(Default)]
pub(crate) struct Releases(pub(super) [Places<Sequence>; 2]);

impl Releases {
    pub(super) fn read(&self, place: Place, home: Home) -> Option<Published> {
        let found = self.0.each_ref().map(|sequences| sequences.0.get(&place));
        let released = |sequence: &Sequence| {
            let [block, cluster] =
                home.map(|it| sequence.near.get(&it).cloned().unwrap_or_default());
            Scoped { block, cluster, device: sequence.device.clone() }
        };
        found[0].or(found[1]).map(|_| found.map(|it| it.map(released).unwrap_or_default()))
    }

    /// What a thread of any block can acquire from each place. A place may come twice.
    pub(super) fn for_any_block(&self) -> impl Iterator<Item = (Place, &Clock)> {
        let all = self.0.iter().flat_map(|sequences| &sequences.0);
        all.map(|(&place, sequence)| (place, &sequence.device)).filter(|it| !it.1.is_empty())
    }

    pub(super) fn overwrite(&mut self, place: Place, continues: bool) {
        self.0.iter_mut().for_each(|sequences| sequences.overwrite(place, continues));
    }

    pub(super) fn extend(&mut self, place: Place, [block, cluster]: Home, published: Published) {
        for (kind, released) in published.iter().enumerate().filter(|it| !it.1.block.is_empty()) {
            let sequence = self.0[kind].0.entry(place).or_default();
            sequence.device.join(&released.device);
            sequence.near.entry(block).or_default().join(&released.block);
            if !released.cluster.is_empty() {
                sequence.near.entry(cluster).or_default().join(&released.cluster);
            }
        }
    }
}

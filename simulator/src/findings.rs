//! Collects findings: one for each kind and pair of sites, with a count.

use std::{cmp::Reverse, collections::hash_map::Entry};

use rustc_hash::FxHashMap;
use warpsafe_core::{
    Finding, FindingKind, Severity, SourceSite,
    ir::{Kernel, SiteId},
};

use crate::race::Reach;

/// The note on two writes that leave the same, whichever comes first.
pub(crate) const SAME_VALUE: &str = "both write the same value";

/// How the note starts on a finding of a run in which a load lagged.
pub(crate) const STALE: &str =
    "without a sequentially consistent fence, an atomic read may give an overwritten value";

/// What makes two findings the same bug, in different runs or variants of a kernel.
pub(crate) type Identity = (FindingKind, Vec<SourceSite>);

pub(crate) fn identity(finding: &Finding) -> Identity {
    let mut sites = finding.sites.clone();
    sites.sort();
    (finding.kind, sites)
}

/// A place in the source, whichever calls led to it.
pub(crate) fn place(kernel: &Kernel, site: SiteId) -> SourceSite {
    let site = &kernel.sites[site.0 as usize];
    SourceSite::new(&*site.file, site.line, site.column)
}

pub(crate) fn is_race(kind: FindingKind) -> bool {
    matches!(kind, FindingKind::SharedRace | FindingKind::GlobalRace)
}

#[derive(Default)]
pub(crate) struct Findings {
    found: FxHashMap<(FindingKind, [SiteId; 2]), Found>,
    seen: u64,
}

struct Found {
    finding: Finding,
    /// The block that showed it, and when. One host thread runs all of a block, so this orders
    /// findings in the same way however blocks were spread.
    at: (u32, u64),
    reach: Reach,
}

impl Found {
    /// The least stands for all occurrences: what helps it then helps the others.
    fn rank(&self) -> (Severity, Reverse<Reach>) {
        (self.finding.severity, Reverse(self.reach))
    }

    fn is_of_equal_writes(&self) -> bool {
        self.finding.severity == Severity::Warning
            && self.finding.notes.iter().any(|it| it == SAME_VALUE)
    }
}

/// What is known of a finding before its text is made.
#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    pub(crate) kind: FindingKind,
    pub(crate) severity: Severity,
    pub(crate) sites: [SiteId; 2],
    pub(crate) count: u32,
    pub(crate) reach: Reach,
}

impl Sighting {
    pub(crate) fn error(kind: FindingKind, sites: [SiteId; 2], count: u32) -> Self {
        Self { kind, severity: Severity::Error, sites, count, reach: Reach::default() }
    }
}

impl Findings {
    /// Counts a sighting, and calls `describe` only if it is the first or the worst of its kind.
    pub(crate) fn add(
        &mut self,
        sighting: Sighting,
        block: u32,
        describe: impl FnOnce() -> Finding,
    ) {
        let Sighting { kind, severity, mut sites, count, reach } = sighting;
        sites.sort();
        self.seen += 1;
        let earlier = match self.found.get_mut(&(kind, sites)) {
            Some(known) if known.rank() <= (severity, Reverse(reach)) => {
                known.finding.count += u64::from(count);
                return;
            }
            known => known.map_or(0, |known| known.finding.count),
        };
        let mut finding = describe();
        (finding.severity, finding.count) = (severity, earlier + u64::from(count));
        self.found.insert((kind, sites), Found { finding, at: (block, self.seen), reach });
    }

    /// Takes in the findings of other blocks of the same run.
    pub(crate) fn merge(&mut self, other: Self) {
        for (key, new) in other.found {
            match self.found.entry(key) {
                Entry::Vacant(place) => drop(place.insert(new)),
                Entry::Occupied(place) => {
                    let known = place.into_mut();
                    let count = known.finding.count + new.finding.count;
                    if (new.rank(), new.at) < (known.rank(), known.at) {
                        *known = new;
                    }
                    known.finding.count = count;
                }
            }
        }
    }

    /// Takes in what only another run of the same launch has shown.
    pub(crate) fn add_new(&mut self, other: Self) {
        for (key, new) in other.found {
            if self.found.get(&key).is_none_or(|old| new.rank() < old.rank()) {
                self.found.insert(key, new);
            }
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Finding> {
        self.found.values().map(|found| &found.finding)
    }

    pub(crate) fn has_error(&self) -> bool {
        self.iter().any(|finding| finding.severity == Severity::Error)
    }

    pub(crate) fn sites_of_equal_writes(&self) -> Vec<SiteId> {
        self.found.iter().filter(|it| it.1.is_of_equal_writes()).flat_map(|it| it.0.1).collect()
    }

    /// Makes errors of the equal writes that differed in a run with other values in `input`.
    pub(crate) fn confirm(&mut self, varied: &Self, input: &str) {
        for (key, found) in self.found.iter_mut().filter(|it| it.1.is_of_equal_writes()) {
            if varied.found.get(key).is_some_and(|it| it.finding.severity == Severity::Error) {
                found.finding.severity = Severity::Error;
                found.finding.notes[0] = format!(
                    "they agree only because `{input}` is filled with one value; with others they differ"
                );
            }
        }
    }

    /// Errors first, and causes before their effects.
    pub(crate) fn into_sorted(self) -> Vec<Finding> {
        let mut found: Vec<_> = self.found.into_values().collect();
        found.sort_by_key(|Found { finding, at, .. }| {
            (finding.severity, finding.kind, finding.schedule, *at)
        });
        found.into_iter().map(|found| found.finding).collect()
    }
}

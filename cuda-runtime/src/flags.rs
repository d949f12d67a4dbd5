//! Flags: words of pinned or managed memory through which a kernel releases to the host.
//!
//! A host that reads one may touch what happens before it, but not the rest of what that launch has.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use parking_lot::Mutex;
use warpsafe_simulator::direct::{self, MOST_FLAGGED, PAGE};

use crate::{
    errors::{Outcome, Stop},
    history::{Access, Agent, Effect, Sharing},
    modules::Program,
    order::{Clock, Moment, Waited},
    races::Turn,
    stacks::Stack,
};

/// A launch that has left flags.
struct Flagged {
    flags: Mutex<direct::Flags>,
    now: Moment,
    /// The work that has ended before it.
    before: Clock,
    program: Arc<Program>,
    stack: Arc<Stack>,
}

#[derive(Default)]
pub(crate) struct Flags {
    /// By allocation, byte and lane. A later flag of a lane's stands for the earlier ones.
    unread: BTreeMap<(u64, usize, u64), Arc<Flagged>>,
    /// The launches of which the host has read a flag, and not seen the end.
    read: Vec<Arc<Flagged>>,
}

impl Flags {
    pub(crate) fn add(
        &mut self,
        flags: direct::Flags,
        (program, stack): (&Arc<Program>, &Arc<Stack>),
        turn: &Turn,
    ) {
        let places = Vec::from_iter(flags.places());
        if places.is_empty() {
            return;
        }
        let (now, program, stack) = (turn.now, program.clone(), stack.clone());
        let before = turn.clock.without(now);
        let launch = Arc::new(Flagged { flags: flags.into(), now, before, program, stack });
        self.unread.extend(places.iter().map(|it| ((it.0, it.1, now.lane), launch.clone())));
    }

    /// Drops those of the launches that have ended.
    pub(crate) fn forget(&mut self, waited: &Waited) {
        self.unread.retain(|_, it| !waited.excuses(it.now));
        self.read.retain(|it| !waited.excuses(it.now));
    }

    /// The host reads some bytes of an allocation.
    pub(crate) fn read(
        &mut self,
        start: u64,
        bytes: &Range<usize>,
        waited: &mut Waited,
    ) -> Outcome {
        let places = (start, bytes.start, 0)..(start, bytes.end, 0);
        for ((_, byte, _), launch) in self.unread.extract_if(places, |_, _| true) {
            let mut flags = launch.flags.lock();
            if !flags.is_whole() && !waited.excuses(launch.now) {
                return Err(Stop::Refusal(format!(
                    "the host reads a flag of a launch with over {MOST_FLAGGED} accesses to pinned or managed memory; give it less data, or wait for it first"
                )));
            }
            flags.acquire((start, byte));
            waited.announced.join(&launch.before);
            self.read.retain(|it| it.now.time != launch.now.time);
            self.read.push(launch.clone());
        }
        self.read.retain(|it| !waited.excuses(it.now));
        Ok(())
    }

    /// Whether [`Self::races`] answers for the work of that moment.
    pub(crate) fn has(&self, moment: Moment) -> bool {
        self.read.iter().any(|it| it.now.time == moment.time)
    }

    /// The accesses of those launches that race with one of the host's, each with the first byte that
    /// they share. Narrows `gap` to bytes around these that race with none and hold no new flag.
    pub(crate) fn races(
        &self,
        (start, bytes): (u64, &Range<usize>),
        host_writes: bool,
        gap: &mut Range<usize>,
    ) -> Vec<(Access, usize)> {
        let below = self.unread.range((start, 0, 0)..(start, bytes.start, 0)).next_back();
        let above = self.unread.range((start, bytes.end, 0)..(start + 1, 0, 0)).next();
        gap.start = below.map_or(gap.start, |it| gap.start.max(it.0.1 + 1));
        gap.end = above.map_or(gap.end, |it| gap.end.min(it.0.1));

        let (pages, mut races) = (bytes.start / PAGE..bytes.end.div_ceil(PAGE), Vec::new());
        for Flagged { flags, program, stack, .. } in self.read.iter().map(|it| &**it) {
            *gap = gap.start.max(pages.start * PAGE)..gap.end.min(pages.end * PAGE);
            let (flags, mut firsts) = (flags.lock(), BTreeMap::new());
            let open = pages.clone().flat_map(|page| flags.unordered(start, page));
            for (point, other) in open.filter(|it| host_writes || program.prepared.point(it.0).1) {
                if other.end <= bytes.start {
                    gap.start = gap.start.max(other.end);
                } else if other.start >= bytes.end {
                    gap.end = gap.end.min(other.start);
                } else {
                    let first = firsts.entry(point).or_insert(usize::MAX);
                    *first = other.start.max(bytes.start).min(*first);
                }
            }
            races.extend(firsts.into_iter().map(|(point, byte)| {
                let (site, writes) = program.prepared.point(point);
                let agent = Agent::Kernel(program.prepared.kernel().clone(), site);
                let effect = Effect { writes, sharing: Sharing::Nobody };
                (Access { effect, agent, stack: stack.clone() }, byte)
            }));
        }
        races
    }
}

//! The accesses to one allocation that the host has not waited for.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use warpsafe_core::ir::{Kernel, SiteId};
use warpsafe_simulator::direct::{ByteSet, PAGE, Page};

use crate::{order::Moment, stacks::Stack};

/// With whom an access may share its bytes in any order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    Nobody,
    /// It is atomic or volatile.
    Kernels,
    /// It is so with the system's scope.
    Anybody,
    /// It is the host's. A hook cannot tell an atomic, so one is assumed where a kernel expects it.
    SystemAtomics,
}

/// What an access does to its bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Effect {
    pub(crate) writes: bool,
    pub(crate) sharing: Sharing,
}

impl Effect {
    pub(crate) const READ: Self = Self { writes: false, sharing: Sharing::Nobody };
    pub(crate) const WRITE: Self = Self { writes: true, sharing: Sharing::Nobody };

    /// Whether it has to be ordered after an `earlier` one, which is never the host's.
    fn conflicts(self, earlier: Self) -> bool {
        use Sharing::*;
        let may_share = matches!(
            (self.sharing, earlier.sharing),
            (Kernels | Anybody, Kernels | Anybody) | (SystemAtomics, Anybody)
        );
        (self.writes || earlier.writes) && !may_share
    }
}

/// Who makes an access.
#[derive(Clone)]
pub(crate) enum Agent {
    Host,
    /// A call of CUDA's, by its name.
    Call(&'static str),
    Kernel(Arc<Kernel>, SiteId),
}

#[derive(Clone)]
pub(crate) struct Access {
    pub(crate) effect: Effect,
    pub(crate) agent: Agent,
    /// Where the host made it or asked for it.
    pub(crate) stack: Arc<Stack>,
}

impl PartialEq for Access {
    fn eq(&self, other: &Self) -> bool {
        let site =
            |it: &Self| if let Agent::Kernel(_, site) = it.agent { Some(site) } else { None };
        Arc::ptr_eq(&self.stack, &other.stack)
            && (self.effect, site(self)) == (other.effect, site(other))
    }
}

/// All that one line has touched on one lane. Each byte is kept with its last time alone, since
/// whatever is not ordered after an earlier one is not ordered after that either.
struct Trail {
    access: Access,
    last: Moment,
    pages: BTreeMap<usize, Vec<(u64, Page)>>,
}

#[derive(Default)]
pub(crate) struct History(Vec<Trail>);

impl Trail {
    /// The bytes of a page whose access is not `ordered` before the present one.
    fn open(&self, layers: &[(u64, Page)], ordered: &impl Fn(Moment) -> bool) -> Page {
        let open = layers.iter().filter(|it| !ordered(Moment { time: it.0, ..self.last }));
        open.fold(Page::default(), |all, layer| all.merge(&layer.1, |a, b| a | b))
    }
}

impl History {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Drops what nothing can race with any more.
    pub(crate) fn forget(&mut self, has_ended: impl Fn(Moment) -> bool) {
        self.0.retain(|trail| !has_ended(trail.last));
    }

    /// The accesses that race with one to some bytes, each with the first byte that they share.
    pub(crate) fn races(
        &self,
        effect: Effect,
        bytes: &ByteSet,
        ordered: impl Fn(Moment) -> bool,
    ) -> Vec<(Access, usize)> {
        let rivals =
            self.0.iter().filter(|it| effect.conflicts(it.access.effect) && !ordered(it.last));
        let races = rivals.filter_map(|trail| {
            let shared = bytes.pages().filter_map(|(number, page)| {
                let shared =
                    trail.open(trail.pages.get(&number)?, &ordered).merge(page, |a, b| a & b);
                Some(number * PAGE + shared.runs().next()?.start)
            });
            Some((trail.access.clone(), shared.min()?))
        });
        races.collect()
    }

    /// Some bytes around one, which races with nothing, that race with nothing either.
    pub(crate) fn gap(
        &self,
        effect: Effect,
        byte: usize,
        ordered: impl Fn(Moment) -> bool,
    ) -> Range<usize> {
        /// How many pages are looked at on each side.
        const REACH: usize = 64;
        let pages = (byte / PAGE).saturating_sub(REACH)..byte / PAGE + REACH;
        let mut gap = pages.start * PAGE..pages.end * PAGE;
        for trail in
            self.0.iter().filter(|it| effect.conflicts(it.access.effect) && !ordered(it.last))
        {
            for (number, layers) in trail.pages.range(pages.clone()) {
                for run in trail.open(layers, &ordered).runs() {
                    match number * PAGE + run.start > byte {
                        true => gap.end = gap.end.min(number * PAGE + run.start),
                        false => gap.start = gap.start.max(number * PAGE + run.end),
                    }
                }
            }
        }
        gap
    }

    pub(crate) fn add(&mut self, access: &Access, now: Moment, bytes: &ByteSet) {
        let known = self.0.iter().position(|it| it.last.lane == now.lane && it.access == *access);
        let position = known.unwrap_or_else(|| {
            self.0.push(Trail { access: access.clone(), last: now, pages: BTreeMap::new() });
            self.0.len() - 1
        });
        let trail = &mut self.0[position];
        trail.last = now;
        for (number, page) in bytes.pages() {
            let layers = trail.pages.entry(number).or_insert_with(|| Vec::with_capacity(1));
            layers.retain_mut(|(_, old)| {
                *old = old.merge(page, |old, new| old & !new);
                *old != Page::default()
            });
            layers.push((now.time, *page));
        }
    }
}

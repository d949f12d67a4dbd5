//! Happens-before, as the threads of one block know it.

mod pipeline;

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use warpsafe_core::ir::{MemoryOrder, Scope};

use super::{
    Place, Record, Releases, Version,
    clock::{Agent, Clock, Time, Who},
    release::{Home, Scoped},
};
use crate::lanes::{self, WARP};

/// An access carries the block's time. Each barrier and release moves the time on, and notes for
/// whom all that is earlier has happened.
#[derive(Default)]
pub(crate) struct Order {
    pub(super) block: u32,
    /// The blocks of its cluster by rank, if that has several.
    pub(crate) peers: Vec<u32>,
    pub(super) now: Time,
    /// The time of the last block barrier.
    pub(super) barrier: Time,
    warps: Vec<WarpOrder>,
    /// Empty unless the kernel has atomics that can order, or barriers of some warps.
    threads: Vec<ThreadOrder>,
    /// A release operation also heads the thread's later writes of that place...
    released_at: FxHashMap<(usize, Place), Scoped>,
    /// ...and an acquire operation also completes its earlier reads of that place.
    seen_at: FxHashMap<(usize, Place), Scoped>,
    /// All that happens before the block's `SeqCst` fences so far.
    fenced: Clock,
    /// Whether a thread may know more than the others since the last block barrier.
    has_learnt: bool,
    /// The places of which a thread has had its one stale read, so that a loop goes on.
    pub(crate) lagged: FxHashSet<(usize, Place)>,
    /// Who makes the access at hand for its thread, if the thread does not.
    pub(crate) acting: Option<Agent>,
    /// What the fences of the tensor map at hand have come after.
    pub(crate) map: Clock,
}

#[derive(Clone, Default)]
struct WarpOrder {
    /// The time of the last barrier of the whole warp.
    barrier: Time,
    /// What each lane knows of each other lane. Empty until a barrier has a partial mask.
    lanes: Vec<[Time; WARP]>,
    /// What the `SeqCst` fences have released that all its lanes made together.
    fenced: Scoped,
}

#[derive(Clone, Default)]
struct ThreadOrder {
    knows: Knowledge,
    /// What its fences have released, for its later atomic writes to publish.
    released: Scoped,
    /// Whether one of them was `SeqCst`.
    is_total: bool,
    /// What its atomic reads have seen, for a later fence to acquire.
    seen: Scoped,
}

/// What barriers pass from thread to thread.
#[derive(Clone, Default)]
pub(crate) struct Knowledge {
    /// What has been acquired, and so happens before.
    acquired: Clock,
    /// What else an atomic or volatile read is sure to see.
    visible: Clock,
    /// What the `SeqCst` fences before have released, and what atomic reads have seen of others'.
    ///
    /// If a write after one such fence is read before another, the total order has them that way
    /// round, whichever threads made them. So `__threadfence()` works on either side of a barrier.
    fenced: Scoped,
    seen: Scoped,
}

impl Knowledge {
    fn join(&mut self, other: &Self) {
        self.acquired.join(&other.acquired);
        self.visible.join(&other.visible);
        self.fenced.join(&other.fenced);
        self.seen.join(&other.seen);
    }
}

/// Those of some lanes of `old` whose access a clock does not cover.
fn uncovered(clock: &Clock, old: &Record, rest: u32) -> u32 {
    let covers = |who| old.time < clock.get(old.block, who);
    if covers(Who::Block) || covers(Who::Warp(old.warp())) {
        return 0;
    }
    lanes::filter(rest, |lane| !covers(Who::Thread(old.warp() * WARP + lane)))
}

impl Order {
    pub(crate) fn new(threads: usize, ordered: bool) -> Self {
        let warps = vec![WarpOrder::default(); threads.div_ceil(WARP)];
        let threads = vec![ThreadOrder::default(); if ordered { threads } else { 0 }];
        Self { warps, threads, ..Self::default() }
    }

    pub(crate) fn start(&mut self, block: u32) {
        (self.block, self.now, self.barrier) = (block, 0, 0);
        self.warps.fill(WarpOrder::default());
        self.threads.fill(ThreadOrder::default());
        self.released_at.clear();
        self.seen_at.clear();
        self.lagged.clear();
        self.fenced = Clock::default();
    }

    pub(crate) fn home(&self) -> Home {
        [self.block, !self.peers.first().copied().unwrap_or(self.block)]
    }

    /// The narrowest scope that covers a block.
    #[inline(always)]
    pub(super) fn scope_for(&self, block: u32) -> Scope {
        match block == self.block {
            true => Scope::Block,
            false if self.peers.contains(&block) => Scope::Cluster,
            false => Scope::Device,
        }
    }

    /// A release for every scope.
    fn scoped(&self, clock: Clock) -> Scoped {
        let cluster = if self.peers.is_empty() { Clock::default() } else { clock.clone() };
        Scoped { device: clock.clone(), cluster, block: clock }
    }

    /// Whether anything but barriers of the block or within a warp can order accesses.
    pub(crate) fn has_clocks(&self) -> bool {
        !self.threads.is_empty()
    }

    /// Whether the time may overflow within the block's next turn.
    pub(crate) fn is_worn_out(&self) -> bool {
        self.now > Time::MAX - (1 << 28)
    }

    fn tick(&mut self) -> Time {
        self.now = self.now.saturating_add(1);
        self.now
    }

    /// An access that a thread makes now.
    #[inline(always)]
    pub(crate) fn record(&self, point: u32, thread: usize) -> Record {
        let tag = point * WARP as u32 + (thread / WARP) as u32;
        let (block, time) = self.acting.map_or((self.block, self.now), |it| (it.id, it.time));
        Record { block, time, lanes: 1 << (thread % WARP), tag, value: 0 }
    }

    /// The lanes of `old` whose access does not happen before what `thread` does now.
    #[inline]
    pub(super) fn unordered(&self, old: &Record, thread: usize) -> u32 {
        let mut rest = old.lanes;
        if old.block == self.block {
            if old.time < self.barrier {
                return 0;
            }
            if old.warp() == thread / WARP {
                let warp = &self.warps[thread / WARP];
                rest &= !(1 << (thread % WARP));
                if rest == 0 || old.time < warp.barrier {
                    return 0;
                }
                if let Some(known) = warp.lanes.get(thread % WARP) {
                    rest = lanes::filter(rest, |lane| old.time >= known[lane]);
                }
            }
        }
        self.threads.get(thread).map_or(rest, |own| uncovered(&own.knows.acquired, old, rest))
    }

    /// Those of them that even an atomic or volatile read of `thread` may miss.
    pub(super) fn invisible(&self, old: &Record, thread: usize) -> u32 {
        let rest = self.unordered(old, thread);
        self.threads.get(thread).map_or(rest, |own| uncovered(&own.knows.visible, old, rest))
    }

    pub(crate) fn block_barrier(&mut self) {
        self.barrier = self.tick();
        if std::mem::take(&mut self.has_learnt) {
            self.pool(|| 0..usize::MAX, 0..self.warps.len());
        }
    }

    /// Orders `members` of a warp, which may be the `whole` of it.
    pub(crate) fn warp_barrier(&mut self, warp: usize, members: u32, whole: bool) {
        let now = self.tick();
        let order = &mut self.warps[warp];
        if whole {
            order.barrier = now;
        } else {
            order.lanes.resize(WARP, [0; WARP]);
            let mut known = [0; WARP];
            for lane in lanes::each(members) {
                known = std::array::from_fn(|other| known[other].max(order.lanes[lane][other]));
                known[lane] = now;
            }
            lanes::each(members).for_each(|lane| order.lanes[lane] = known);
        }
        self.pool(
            || lanes::each(members).map(|lane| warp * WARP + lane),
            warp..warp + usize::from(whole),
        );
    }

    /// Releases what a warp has done and acquired to those that [leave](Self::leave) a barrier.
    pub(crate) fn arrive(&mut self, warp: usize, arrivals: &mut Knowledge) {
        if self.has_clocks() {
            let now = self.tick();
            arrivals.acquired.raise(self.block, Who::Warp(warp), now);
            let mut all = Knowledge::default();
            self.threads.iter().skip(warp * WARP).take(WARP).for_each(|own| all.join(&own.knows));
            arrivals.join(&all);
            arrivals.fenced.join(&self.warps[warp].fenced);
        }
    }

    /// Some lanes have waited for a barrier since their warp [arrived](Self::arrive).
    pub(crate) fn leave(&mut self, warp: usize, members: u32, arrivals: &Knowledge) {
        self.has_learnt = true;
        for lane in lanes::each(members) {
            if let Some(own) = self.threads.get_mut(warp * WARP + lane) {
                own.knows = arrivals.clone();
            }
        }
    }

    /// Lets each of some threads, given in ascending order, know what any of them has acquired.
    fn pool<I: Iterator<Item = usize>>(
        &mut self,
        threads: impl Fn() -> I,
        whole_warps: Range<usize>,
    ) {
        let count = self.threads.len();
        let threads = || threads().take_while(|&thread| thread < count);
        let mut all = Knowledge::default();
        threads().for_each(|thread| all.join(&self.threads[thread].knows));
        self.warps[whole_warps].iter().take(count).for_each(|warp| all.fenced.join(&warp.fenced));
        if ![
            &all.acquired,
            &all.visible,
            &all.fenced.block,
            &all.seen.block,
            &all.seen.cluster,
            &all.seen.device,
        ]
        .iter()
        .all(|it| it.is_empty())
        {
            threads().for_each(|thread| self.threads[thread].knows = all.clone());
        }
    }

    /// All that happens before this step of `thread`, offered to the threads of `scope`.
    fn release(&mut self, thread: usize, scope: Scope) -> Scoped {
        let now = self.tick();
        let (block, first) = (self.block, thread - thread % WARP);
        let warp = &self.warps[thread / WARP];
        let mut clock = Clock::default();
        clock.raise(block, Who::Block, self.barrier);
        if warp.barrier > self.barrier {
            clock.raise(block, Who::Warp(thread / WARP), warp.barrier);
        }
        for (lane, &time) in warp.lanes.get(thread % WARP).into_iter().flatten().enumerate() {
            if time > self.barrier.max(warp.barrier) {
                clock.raise(block, Who::Thread(first + lane), time);
            }
        }
        clock.raise(block, Who::Thread(thread), now);
        clock.join(&self.threads[thread].knows.acquired);
        self.scoped(clock).within(scope)
    }

    /// A fence of some lanes of a warp.
    pub(crate) fn fence(&mut self, (warp, active): (usize, u32), order: MemoryOrder, scope: Scope) {
        self.has_learnt = true;
        let (is_total, mut together) = (order == MemoryOrder::SeqCst, Clock::default());
        let threads = lanes::each(active).map(|lane| warp * WARP + lane);
        for thread in threads.take(self.threads.len()) {
            let own = &mut self.threads[thread];
            if order.acquires() {
                own.seen.acquire(scope, &mut own.knows.acquired);
            }
            if is_total {
                own.knows.seen.acquire(scope, &mut own.knows.acquired);
                together.join(&own.knows.acquired);
            }
            if order.releases() {
                let released = self.release(thread, scope);
                let own = &mut self.threads[thread];
                if is_total && active != u32::MAX {
                    own.knows.fenced.join(&released);
                }
                own.released.advance(released);
                own.is_total |= is_total;
            }
        }
        // One entry then stands for all its lanes.
        if is_total && active == u32::MAX && self.has_clocks() {
            together.raise(self.block, Who::Block, self.barrier);
            together.raise(self.block, Who::Warp(warp), self.now);
            let released = self.scoped(together);
            self.warps[warp].fenced.advance(released.within(scope));
        }
    }

    /// What the total order of `SeqCst` fences adds to a fence, or to an ordered atomic: later loads
    /// see all that came before the earlier fences, of which `device` holds those of that scope.
    pub(crate) fn catch_up(
        &mut self,
        thread: usize,
        order: MemoryOrder,
        scope: Scope,
        device: &mut Clock,
    ) {
        let Some(own) = self.threads.get(thread) else { return };
        self.has_learnt = true;
        let (is_total, has_acquired) =
            (order == MemoryOrder::SeqCst, !own.knows.acquired.is_empty());
        if is_total {
            let released = self.release(thread, scope);
            self.fenced.join(&released.block);
            [released.cluster, released.device].iter().for_each(|it| device.join(it));
        }
        // An acquire may have put any other thread's fence before this one.
        let visible = &mut self.threads[thread].knows.visible;
        if is_total || order.acquires() && has_acquired {
            visible.join(&self.fenced);
            if scope > Scope::Block || has_acquired {
                visible.join(device);
            }
        }
    }

    /// The reading half of an atomic, which may have found a `stale` value. What a `ticket` finds
    /// released is visible to volatile reads at once.
    pub(crate) fn observe(
        &mut self,
        thread: usize,
        (place, releases, stale): (Place, &Releases, Option<&Version>),
        (order, scope): (MemoryOrder, Scope),
        ticket: bool,
    ) {
        self.has_learnt = true;
        let published = match stale {
            Some(version) => Some(version.released(self.home())),
            None => releases.read(place, self.home()),
        };
        let own = &mut self.threads[thread];
        if let Some([published, fenced]) = published.map(|it| it.map(|it| it.within(scope))) {
            own.knows.seen.join(&fenced);
            own.seen.join(&published);
            self.seen_at.entry((thread, place)).or_default().join(&published);
            if ticket {
                [published, fenced].iter().for_each(|it| it.acquire(scope, &mut own.knows.visible));
            }
        }
        if order.acquires()
            && let Some(seen) = self.seen_at.get(&(thread, place))
        {
            seen.acquire(scope, &mut own.knows.acquired);
        }
    }

    /// The writing half of an atomic. An `update` continues the release sequence of its place.
    pub(crate) fn publish(
        &mut self,
        thread: usize,
        (place, releases): (Place, &mut Releases),
        (order, scope): (MemoryOrder, Scope),
        update: bool,
    ) {
        releases.overwrite(place, update);
        if order.releases() {
            let released = self.release(thread, scope);
            self.released_at.entry((thread, place)).or_default().advance(released);
        }
        let own = &self.threads[thread];
        let (mut released, mut fenced) = (own.released.clone(), own.knows.fenced.clone());
        if own.is_total {
            fenced.join(&released);
        }
        if let Some(earlier) = self.released_at.get(&(thread, place)) {
            released.join(earlier);
        }
        releases.extend(place, self.home(), [released, fenced].map(|it| it.within(scope)));
    }
}

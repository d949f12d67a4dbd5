//! What `mbarrier`s, a cluster's barrier, waits and proxy fences add to happens-before.

use warpsafe_core::ir::{MemoryOrder, Proxy, Restriction, Scope};

use super::{Clock, Order, Record, Who, uncovered};
use crate::lanes::{self, WARP};

impl Order {
    /// What a thread's arrival passes on. Unless it `releases`, that is what its fences have released.
    pub(crate) fn offer(&mut self, thread: usize, releases: bool) -> Clock {
        match releases {
            true => self.release(thread, Scope::Block).block,
            false => self.threads[thread].released.block.clone(),
        }
    }

    /// The same for another block, to which only a `wide` release or a fence passes its writes.
    pub(crate) fn offer_peers(&mut self, thread: usize, releases: bool, wide: bool) -> Clock {
        let all = self.offer(thread, releases);
        if releases && wide || self.peers.is_empty() {
            return all;
        }
        let mut narrow = all.restricted(Restriction::Barriers);
        narrow.join(&self.threads[thread].released.cluster);
        narrow
    }

    /// Some lanes have seen other blocks' release, which a fence of the cluster's scope will acquire.
    pub(crate) fn hear(&mut self, (warp, active): (usize, u32), clock: &Clock) {
        lanes::each(active).for_each(|it| self.threads[warp * WARP + it].seen.cluster.join(clock));
    }

    pub(crate) fn restricted_fence(&mut self, thread: usize, order: MemoryOrder, to: Restriction) {
        self.has_learnt = true;
        if order.acquires() {
            let (own, mut seen) = (&mut self.threads[thread], Clock::default());
            own.seen.acquire(Scope::Cluster, &mut seen);
            own.knows.acquired.join(&seen.restricted(to));
        }
        if order.releases() {
            let released = self.offer(thread, true).restricted(to);
            let own = &mut self.threads[thread].released;
            [&mut own.block, &mut own.cluster].into_iter().for_each(|it| it.join(&released));
        }
    }

    /// Those of some lanes of `old` that no order covers which passes a restriction.
    pub(crate) fn beyond(
        &self,
        least: Restriction,
        old: &Record,
        lanes: u32,
        thread: usize,
    ) -> u32 {
        let clocks = self.threads[thread].knows.acquired.passing(least);
        clocks.fold(lanes, |rest, clock| uncovered(&clock, old, rest))
    }

    /// Whether an access would be ordered if the lanes of each warp were one thread.
    pub(crate) fn orders_warps(&self, old: &Record, thread: usize) -> bool {
        let mut own = self.threads.iter().skip(thread / WARP * WARP).take(WARP);
        old.block == self.block && old.warp() == thread / WARP
            || own.any(|it| uncovered(&it.knows.acquired, old, u32::MAX) != u32::MAX)
    }

    /// Some lanes learn what a clock covers: at once if that `acquires`, or else at their next fence.
    pub(crate) fn learn(&mut self, (warp, active): (usize, u32), clock: &Clock, acquires: bool) {
        self.has_learnt = true;
        // Neighbours mostly know the same, and then share the result.
        let (mut before, mut after) = (Clock::default(), clock.clone());
        for lane in lanes::each(active) {
            let own = &mut self.threads[warp * WARP + lane];
            let known = if acquires { &mut own.knows.acquired } else { &mut own.seen.block };
            if !known.is(&before) {
                (before, after) = (known.clone(), known.clone());
                after.join(clock);
            }
            *known = after.clone();
        }
    }

    /// Gives all that happens before it.
    pub(crate) fn proxy_fence(&mut self, (warp, active): (usize, u32), proxy: Proxy) -> Clock {
        if active != u32::MAX {
            let mut all = Clock::default();
            for lane in lanes::each(active) {
                let before = self.offer(warp * WARP + lane, true);
                all.join(&before);
                self.learn((warp, 1 << lane), &before.through(proxy), true);
            }
            return all;
        }
        // One entry stands for all its lanes, each of which has fenced its own writes.
        let mut before = self.known_to(warp * WARP..(warp + 1) * WARP);
        before.raise(self.block, Who::Block, self.barrier);
        before.raise(self.block, Who::Warp(warp), self.tick());
        self.learn((warp, active), &before.through(proxy), true);
        before
    }

    /// What a releasing fence has offered to the proxy of tensor maps, and some lanes now acquire.
    pub(crate) fn acquire_map(&mut self, (warp, active): (usize, u32)) -> Clock {
        self.proxy_fence((warp, active), Proxy::TensorMap).inner(Who::Proxy(Proxy::ReleasedMap))
    }

    /// The lanes of `old` whose access a proxy need not see when `thread` uses it, and the fence
    /// that they lack.
    pub(crate) fn unfenced(&self, old: &Record, thread: usize, proxy: Proxy) -> (u32, Proxy) {
        let known = &self.threads[thread].knows.acquired;
        let hidden = |proxy| uncovered(&known.inner(Who::Proxy(proxy)), old, old.lanes);
        match proxy {
            Proxy::TensorMap if let lanes @ 1.. = hidden(Proxy::ReleasedMap) => {
                (lanes, Proxy::ReleasedMap)
            }
            Proxy::TensorMap => (hidden(proxy) | uncovered(&self.map, old, old.lanes), proxy),
            _ => (hidden(proxy), proxy),
        }
    }

    /// Whether a thread has acquired anything from after a barrier of another block.
    pub(crate) fn has_heard_of(&self, thread: usize, block: u32) -> bool {
        self.threads[thread].knows.acquired.flat(Restriction::Barriers).get(block, Who::Block) > 0
    }

    fn known_to(&self, threads: std::ops::Range<usize>) -> Clock {
        let mut all = Clock::default();
        self.threads[threads].iter().for_each(|own| all.join(&own.knows.acquired));
        all
    }

    /// Says of an access by another block or by an agent whether it happens before the block's end.
    pub(crate) fn outlasts(&self) -> impl Fn(&Record) -> bool + use<> {
        let known = self.known_to(0..self.threads.len()).flat(Restriction::Barriers);
        move |old| uncovered(&known, old, old.lanes) == 0
    }
}

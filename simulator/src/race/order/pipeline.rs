//! What `mbarrier`s, a cluster's barrier, waits and proxy fences add to happens-before.

use warpsafe_core::ir::{Proxy, Scope};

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
        self.learn((warp, active), &before.clone().through(proxy), true);
        before
    }

    /// The lanes of `old` whose access a proxy need not see when `thread` uses it.
    pub(crate) fn unfenced(&self, old: &Record, thread: usize, proxy: Proxy) -> u32 {
        let hidden = uncovered(&self.threads[thread].knows.acquired.seen_by(proxy), old, old.lanes);
        hidden | if proxy == Proxy::TensorMap { uncovered(&self.map, old, old.lanes) } else { 0 }
    }

    /// Whether a thread has acquired anything from after a barrier of another block.
    pub(crate) fn has_heard_of(&self, thread: usize, block: u32) -> bool {
        self.threads[thread].knows.acquired.get(block, Who::Block) > 0
    }

    fn known_to(&self, threads: std::ops::Range<usize>) -> Clock {
        let mut all = Clock::default();
        self.threads[threads].iter().for_each(|own| all.join(&own.knows.acquired));
        all
    }

    /// Says of an access by another block or by an agent whether it happens before the block's end.
    pub(crate) fn outlasts(&self) -> impl Fn(&Record) -> bool + use<> {
        let known = self.known_to(0..self.threads.len());
        move |old| uncovered(&known, old, old.lanes) == 0
    }
}

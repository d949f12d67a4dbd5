//! Reads statements, branches and loops back out of a kernel's blocks, which are in source order.

use std::mem::{Discriminant, discriminant};

use warpsafe_core::{
    SourceSite,
    ir::{Kernel, Language, Op, Site, SiteId, Terminator, analysis::FlowGraph},
};

use crate::code::is_atomic;

/// How many branches around an access are looked at.
const DEEPEST: usize = 6;

/// A place between instructions. They are ordered as they are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Gap {
    pub(super) block: usize,
    /// The instruction that follows, or `None` for the way into the loop that the block heads.
    pub(super) before: Option<usize>,
}

/// A step that shows where a line is: one that has an effect, a branch, or the entry of a loop.
/// Arithmetic does not, since the optimiser moves it.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub(super) gap: Gap,
    pub(super) site: SiteId,
    op: Option<Discriminant<Op>>,
}

#[derive(Clone, Copy)]
pub(super) struct Loop {
    pub(super) header: usize,
    latch: usize,
    /// Its keyword.
    pub(super) site: SiteId,
}

impl Loop {
    pub(super) fn holds(&self, gap: Gap) -> bool {
        gap > Gap { block: self.header, before: None } && gap.block <= self.latch
    }
}

pub(super) struct Layout<'a> {
    pub(super) kernel: &'a Kernel,
    graph: FlowGraph,
    events: Vec<Event>,
    /// Inner ones come before those around them.
    pub(super) loops: Vec<Loop>,
}

impl<'a> Layout<'a> {
    pub(super) fn new(kernel: &'a Kernel) -> Self {
        let (graph, mut loops) = (FlowGraph::of(&kernel.blocks), Vec::new());
        for (latch, block) in kernel.blocks.iter().enumerate() {
            let headers = graph.successors(latch).iter().copied().filter(|&header| header <= latch);
            loops.extend(headers.map(|header| Loop { header, latch, site: block.site }));
        }
        let mut layout = Self { kernel, graph, events: Vec::new(), loops };
        let mut events: Vec<_> = layout.loops.iter().map(Self::entry).collect();
        for (id, block) in kernel.blocks.iter().enumerate() {
            let effects = block.insts.iter().enumerate().filter(|(_, inst)| !inst.op.is_pure());
            events.extend(effects.map(|(n, inst)| Event {
                gap: Gap { block: id, before: Some(n) },
                site: inst.site,
                op: Some(discriminant(&inst.op)),
            }));
            events.extend(layout.branch(id));
        }
        events.sort_by_key(|event| event.gap);
        layout.events = events;
        layout
    }

    fn entry(around: &Loop) -> Event {
        Event { gap: Gap { block: around.header, before: None }, site: around.site, op: None }
    }

    fn end(&self, block: usize) -> Gap {
        Gap { block, before: Some(self.kernel.blocks[block].insts.len()) }
    }

    fn branch(&self, id: usize) -> Option<Event> {
        let block = &self.kernel.blocks[id];
        let event = Event { gap: self.end(id), site: block.site, op: None };
        matches!(block.terminator, Terminator::Branch { .. }).then_some(event)
    }

    pub(super) fn site(&self, id: SiteId) -> &Site {
        &self.kernel.sites[id.0 as usize]
    }

    /// A site and the calls that led to it, innermost first.
    pub(super) fn chain(&self, id: SiteId) -> impl Iterator<Item = SiteId> {
        std::iter::successors(Some(id), |&id| self.site(id).caller).take(self.kernel.sites.len())
    }

    pub(super) fn same_line(&self, one: SiteId, other: SiteId) -> bool {
        let (one, other) = (self.site(one), self.site(other));
        one.line == other.line && one.file == other.file
    }

    fn op(&self, &Event { gap, .. }: &Event) -> Option<&Op> {
        Some(&self.kernel.blocks[gap.block].insts.get(gap.before?)?.op)
    }

    /// The atomics of some kind, in order.
    pub(super) fn atomics(&self, kind: fn(&Op) -> bool) -> impl DoubleEndedIterator<Item = Event> {
        let wanted = move |op: &Op| kind(op) && is_atomic(op);
        self.events.iter().copied().filter(move |event| self.op(event).is_some_and(wanted))
    }

    /// The copies of the access at a site.
    pub(super) fn accesses(&self, site: &SourceSite) -> Vec<Event> {
        let is_access = |event: &Event| self.op(event).is_some_and(|op| op.address().is_some());
        let is_here = |event: &Event| {
            self.site(event.site).line == site.line
                && SourceSite::resolve(&self.kernel.sites, event.site) == *site
        };
        self.events.iter().copied().filter(is_access).filter(is_here).collect()
    }

    /// An event, the branches that decide whether it happens and the loops around it, in order.
    pub(super) fn surroundings(&self, event: Event) -> Vec<Event> {
        let deciders = std::iter::successors(Some(event), |inner| self.decider(inner.gap.block));
        let loops = self.loops.iter().filter(|around| around.holds(event.gap));
        let mut all: Vec<_> = deciders.take(DEEPEST).chain(loops.map(Self::entry)).collect();
        all.sort_by_key(|event| event.gap);
        all
    }

    /// The last branch before `target` from which a thread may go either to it or past it.
    fn decider(&self, target: usize) -> Option<Event> {
        // For each block from the one at hand to the target: whether it can reach, and can miss.
        let mut fates = vec![(false, false); target];
        for id in (0..target).rev() {
            let next = self.graph.successors(id);
            let mut fate = (false, next.is_empty());
            for to in next.iter().copied().filter(|&to| to > id) {
                let (reaches, misses) =
                    fates.get(to).copied().unwrap_or((to == target, to > target));
                fate = (fate.0 || reaches, fate.1 || misses);
            }
            if fate == (true, true) {
                return self.branch(id);
            }
            fates[id] = fate;
        }
        None
    }

    /// Where each copy of the line of `site` starts: one for each call of its function, and for
    /// each turn of an unrolled loop around it.
    pub(super) fn starts_of_line(&self, site: SiteId) -> Vec<Gap> {
        let own_loops: Vec<_> =
            self.loops.iter().filter(|around| self.same_line(around.site, site)).collect();
        let mut starts = Vec::new();
        // Of the copy at hand: its call, its events, and whether another line's came after them.
        let (mut call, mut seen, mut left) = (None, Vec::new(), false);
        let (cuda, mut wrote) = (self.kernel.language == Language::Cuda, false);
        for event in &self.events {
            let Some(on_line) = self.chain(event.site).find(|&id| self.same_line(id, site)) else {
                left = true;
                continue;
            };
            if own_loops.iter().any(|around| around.holds(event.gap)) {
                continue;
            }
            let key = (event.site, event.op, event.gap.before.is_some());
            let caller = Some(self.site(on_line).caller);
            // A repeat inside a helper may come from a loop of the helper's own.
            let repeats = match left {
                true => seen.contains(&key),
                false => on_line == event.site && seen.first() == Some(&key),
            };
            // nvcc gives all the accesses of a statement one site, so only a write shows its end.
            // It also splits a loop into an unrolled one and one for the turns that remain.
            let repeats = repeats && (!cuda || (left || wrote) && own_loops.is_empty());
            if call != caller || repeats {
                wrote = false;
                starts.push(event.gap);
                seen.clear();
            }
            if !seen.contains(&key) {
                seen.push(key);
            }
            wrote |= self.op(event).is_some_and(Op::writes_memory);
            (call, left) = (caller, false);
        }
        starts
    }

    /// Where the reads of the line of `site` start that a block ends with.
    fn trailing_reads(&self, block: usize, site: SiteId) -> Gap {
        let own = self.events.iter().rev().filter(|event| event.gap.block == block);
        let reads = own.take_while(|event| {
            self.is_on_line(event, site) && matches!(self.op(event), Some(Op::Load { .. }))
        });
        reads.last().map_or(self.end(block), |event| event.gap)
    }

    fn is_on_line(&self, event: &Event, site: SiteId) -> bool {
        self.chain(event.site).any(|id| self.same_line(id, site))
    }

    /// Whether a site has just one block barrier, and accesses beside it.
    pub(super) fn is_collective_call(&self, site: SiteId) -> bool {
        let ops = self.events.iter().filter(|it| it.site == site).filter_map(|it| self.op(it));
        ops.clone().filter(|op| matches!(op, Op::BlockBarrier)).count() == 1
            && ops.clone().any(|op| op.address().is_some())
    }

    /// How many reads the line of `site` itself has, in all its copies.
    pub(super) fn reads_on_line(&self, site: SiteId) -> usize {
        let own = self.events.iter().filter(|event| self.same_line(event.site, site));
        own.filter(|event| matches!(self.op(event), Some(Op::Load { .. }))).count()
    }

    /// The block in which a line goes on, if nvcc has moved its first reads from there to `start`,
    /// in one arm of the branch before it.
    pub(super) fn join_after(&self, start: Gap, site: SiteId) -> Option<usize> {
        let Terminator::Jump(to) = self.kernel.blocks[start.block].terminator else { return None };
        let join = to.0 as usize;
        let next = self.events.iter().find(|event| event.gap.block == join)?;
        let hoisted = self.kernel.language == Language::Cuda
            && join > start.block
            && start == self.trailing_reads(start.block, site)
            && next.gap.before.is_some()
            && self.is_on_line(next, site);
        hoisted.then_some(join)
    }

    /// Each block that leads to `join`, and where the line of `site` starts on that way. After a
    /// branch there is no such gap.
    pub(super) fn ways_into(&self, join: usize, site: SiteId) -> Vec<(usize, Option<Gap>)> {
        let way =
            |&id: &usize| (id, self.branch(id).is_none().then(|| self.trailing_reads(id, site)));
        self.graph.predecessors(join).iter().map(way).collect()
    }

    /// Where the body ends in each copy of the loop at `site`.
    pub(super) fn ends_of_loop(&self, site: SiteId) -> Vec<Gap> {
        let copies = self.loops.iter().filter(|around| self.same_line(around.site, site));
        copies
            .map(|around| {
                // A `for` loop decides after its body whether there is another turn.
                let test = around.latch.checked_sub(1).and_then(|block| self.branch(block));
                let test = test.filter(|test| test.site == around.site && around.holds(test.gap));
                // In a loop that nvcc has rotated, that is the latch's own business.
                let rotated =
                    self.kernel.language == Language::Cuda && self.branch(around.latch).is_some();
                test.filter(|_| !rotated).map_or(self.end(around.latch), |test| test.gap)
            })
            .collect()
    }
}

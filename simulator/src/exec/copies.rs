//! Asynchronous copies, which may touch their bytes at any time from their start to the wait for
//! them. So each half is an access at both times, and races with any that comes between.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::{access::Target, bulk::Stage, cluster::Role, turn::Turn};
use crate::{
    code::Source,
    lanes::{self, WARP},
    memory::Value,
    race::{Agent, Clock},
};

/// One thread's copies that are under way.
#[derive(Default)]
pub(super) struct Copies<'a> {
    /// The number of groups so far, which is also that of the open one.
    committed: u64,
    pending: VecDeque<Half<'a>>,
    /// For each group with copies that an `mbarrier` has taken over, what completes them.
    handed: VecDeque<(u64, Agent)>,
    /// The number of groups of bulk copies so far.
    pub(super) bulk_groups: u32,
    /// The agent of the bulk copy at hand, if an `mbarrier` completes it.
    pub(super) attached: Agent,
    /// What its last reads of bulk operations have brought.
    pub(super) stages: Vec<Stage>,
}

/// The read of a copy, or with values its write.
struct Half<'a> {
    group: u64,
    target: Target<'a>,
    values: SmallVec<[Value; 4]>,
}

impl<'a> Turn<'_, 'a> {
    pub(super) fn copies(&mut self, lane: usize) -> &mut Copies<'a> {
        self.warp.copies.resize_with(WARP, Copies::default);
        &mut self.warp.copies[lane]
    }

    fn start(&mut self, target: Target<'a>, values: SmallVec<[Value; 4]>) {
        let size = target.access.ty.size() * 8;
        let written = values.iter().rev().fold(0, |all, it| all << size | u128::from(it.bits));
        self.watch_pending(target, written, 0, true);
        let Copies { committed, pending, .. } = self.copies(target.lane);
        pending.push_back(Half { group: *committed, target, values });
    }

    pub(super) fn start_reading(&mut self, source: Target<'a>) {
        if source.array.watched {
            self.start(source, SmallVec::new());
        }
    }

    pub(super) fn start_copy(&mut self, target: Target<'a>, sources: &[Source]) {
        let value = |&source| self.warp.registers.value(source, target.lane);
        let values: SmallVec<[Value; 4]> = sources.iter().map(value).collect();
        let undefined = target.access.ty.mask();
        self.write(target, values.len(), |_, n| Value { undefined, ..values[n] });
        self.start(target, values);
    }

    pub(super) fn commit_copies(&mut self, active: u32) {
        lanes::each(active).for_each(|lane| self.copies(lane).committed += 1);
    }

    /// Completes all groups but the `latest`.
    pub(super) fn finish_copies(&mut self, active: u32, latest: u32) {
        for lane in lanes::each(active) {
            let due = self.copies(lane).committed.saturating_sub(latest.into());
            while let Some(half) = self.copies(lane).pending.pop_front_if(|half| half.group < due) {
                self.finish_half(half, None);
            }
            while let Some((_, agent)) = self.copies(lane).handed.pop_front_if(|it| it.0 < due) {
                self.await_agent(1 << lane, agent);
            }
        }
    }

    /// Leaves a lane's copies to an agent, and adds their end to a clock.
    pub(super) fn hand_over_copies(&mut self, lane: usize, done: &mut Clock) {
        let id = self.agent(Role::Copies(self.warp.thread(lane)));
        while let Some(half) = self.copies(lane).pending.pop_front() {
            let (group, time) = (half.group, self.block.joint.tick());
            self.finish_half(half, Some(Agent { id, time }));
            let handed = &mut self.copies(lane).handed;
            handed.pop_back_if(|it| it.0 == group);
            handed.push_back((group, Agent { id, time: time + 1 }));
        }
        self.copies(lane).handed.back().into_iter().for_each(|it| done.complete(it.1));
    }

    fn finish_half(&mut self, Half { target, values, .. }: Half<'a>, agent: Option<Agent>) {
        self.machine.steps += 1;
        self.each_cell(target, (0, 0), |shadow, cell, probe| shadow.finish(cell, probe));
        self.block.order.acting = agent;
        match values.len() {
            0 => self.watch(target, 0, 0),
            count => self.write(target, count, |_, n| values[n]),
        }
        self.block.order.acting = None;
    }
}

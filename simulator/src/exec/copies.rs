//! Asynchronous stores, which write at some time between their start and the wait for them.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::{access::Target, turn::Turn};
use crate::{
    code::Source,
    lanes::{self, WARP},
    memory::Value,
};

/// One thread's stores that are under way.
#[derive(Default)]
pub(super) struct Copies<'a> {
    /// The number of groups so far, which is also that of the open one.
    committed: u64,
    /// By first byte and size. A store replaces an earlier one, whose bytes it leaves undefined.
    pending: BTreeMap<(usize, usize), Pending<'a>>,
}

struct Pending<'a> {
    group: u64,
    target: Target<'a>,
    values: SmallVec<[Value; 4]>,
}

impl<'a> Turn<'_, 'a> {
    fn copies(&mut self, lane: usize) -> &mut Copies<'a> {
        self.warp.copies.resize_with(WARP, Copies::default);
        &mut self.warp.copies[lane]
    }

    pub(super) fn start_copy(&mut self, target: Target<'a>, sources: &[Source]) {
        let value = |&source| self.warp.registers.value(source, target.lane);
        let values: SmallVec<[Value; 4]> = sources.iter().map(value).collect();
        let undefined = target.access.ty.mask();
        self.write(target, values.len(), |_, n| Value { undefined, ..values[n] });
        let Copies { committed, pending } = self.copies(target.lane);
        let copy = Pending { group: *committed, target, values };
        pending.insert((target.byte, target.point.size), copy);
    }

    pub(super) fn commit_copies(&mut self, active: u32) {
        lanes::each(active).for_each(|lane| self.copies(lane).committed += 1);
    }

    /// Completes all groups but the `latest`.
    pub(super) fn finish_copies(&mut self, active: u32, latest: u32) {
        for lane in lanes::each(active) {
            let copies = self.copies(lane);
            let due = copies.committed.saturating_sub(latest.into());
            let mut pending = std::mem::take(&mut copies.pending);
            self.machine.steps += pending.len() as u64;
            for (_, copy) in pending.extract_if(.., |_, copy| copy.group < due) {
                self.write(copy.target, copy.values.len(), |_, n| copy.values[n]);
            }
            self.copies(lane).pending = pending;
        }
    }
}

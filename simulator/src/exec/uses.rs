//! Finds the loads whose values are discarded, since a race on such a value is no bug.
//!
//! It runs only after a race with a load has been seen. Each register then has a node of a graph,
//! which leads to the loads that its value depends on. A use marks all that its node leads to.

use rustc_hash::FxHashMap;
use warpsafe_core::ir::Space;

use super::{access::Target, turn::Turn, warp::Warp};
use crate::{
    code::{Action, Code, Compute, Foreign, Meeting, Register, Source, Spread, Step},
    hindsight::Discards,
    lanes::{self, WARP},
    memory::Value,
};

/// With more nodes than this, all loads so far count as used.
const MOST_NODES: usize = 1 << 22;

/// An index into [`Uses::nodes`]. The first stands for no load at all.
type Id = u32;

#[derive(Clone, Copy)]
enum Node {
    Used,
    /// Some bytes of the access with this number among those of the thread's warp.
    Load {
        thread: u16,
        number: u32,
        bytes: u16,
    },
    Both(Id, Id),
}

/// The graph of one block.
pub(super) struct Uses {
    nodes: Vec<Node>,
    /// By thread and register.
    registers: Vec<Id>,
    per_thread: usize,
    /// By byte of local memory.
    locals: FxHashMap<usize, Id>,
}

impl Uses {
    pub(super) fn new(code: &Code) -> Self {
        let per_thread = code.controls.len();
        let registers = vec![0; per_thread * code.kernel.threads() as usize];
        Self { nodes: vec![Node::Used], registers, per_thread, locals: FxHashMap::default() }
    }

    fn clear(&mut self) {
        self.nodes.truncate(1);
        self.registers.fill(0);
        self.locals.clear();
    }

    pub(super) fn get(&self, thread: usize, source: Source) -> Id {
        match source {
            Source::Register(register) => {
                self.registers[thread * self.per_thread + register as usize]
            }
            Source::Constant(_) => 0,
        }
    }

    pub(super) fn set(&mut self, thread: usize, register: Register, id: Id) {
        self.registers[thread * self.per_thread + register as usize] = id;
    }

    fn add(&mut self, node: Node) -> Id {
        self.nodes.push(node);
        self.nodes.len() as Id - 1
    }

    fn join(&mut self, one: Id, other: Id) -> Id {
        match [one, other].map(|id| matches!(self.nodes[id as usize], Node::Used)) {
            [true, _] => other,
            [_, used] if used || one == other => one,
            _ => self.add(Node::Both(one, other)),
        }
    }

    fn mark(&mut self, thread: usize, source: Source) {
        let (mut next, mut pending) = (Some(self.get(thread, source)), Vec::new());
        while let Some(id) = next.take().or_else(|| pending.pop()) {
            if let Node::Both(one, other) =
                std::mem::replace(&mut self.nodes[id as usize], Node::Used)
            {
                next = Some(other);
                pending.push(one);
            }
        }
    }

    fn compute(&mut self, warp: &Warp<'_>, lane: usize, step: &Compute) -> Id {
        let ids = step.operands.map(|source| self.get(warp.thread(lane), source));
        if ids == [0; 3] {
            return 0;
        }
        // What would not be undefined if the loads were does not depend on them.
        let values = [0, 1, 2].map(|n| Value {
            bits: warp.registers.bits(step.operands[n], lane),
            undefined: if ids[n] == 0 { 0 } else { u64::MAX },
        });
        match step.spread {
            Spread::Select => self.join(ids[0], ids[if values[0].bits == 0 { 2 } else { 1 }]),
            spread @ (Spread::And | Spread::Or | Spread::Product)
                if spread.apply(values, |_, _| 0) & step.ty.mask() == 0 =>
            {
                0
            }
            _ => ids.into_iter().fold(0, |all, id| self.join(all, id)),
        }
    }

    /// Follows a step that some lanes are about to take, but for what it loads, stores or shuffles.
    #[cold]
    pub(super) fn step(&mut self, warp: &Warp<'_>, step: &Step, active: u32) {
        if self.nodes.len() > MOST_NODES {
            self.clear();
        }
        for lane in lanes::each(active) {
            let thread = warp.thread(lane);
            let mut used =
                |sources: &[Source]| sources.iter().for_each(|&it| self.mark(thread, it));
            match step {
                Step::Compute(step) => {
                    let id = self.compute(warp, lane, step);
                    self.set(thread, step.dst, id);
                }
                &(Step::Argument { dst, .. } | Step::Special { dst, .. }) => {
                    self.set(thread, dst, 0)
                }
                Step::Foreign(step) => match **step {
                    Foreign::Compute { dst, operands, .. }
                    | Foreign::Quotient { dst, operands, .. } => {
                        let ids = operands.map(|source| self.get(thread, source));
                        let id = ids.into_iter().fold(0, |all, id| self.join(all, id));
                        self.set(thread, dst, id);
                    }
                    Foreign::ActiveMask { dst } => self.set(thread, dst, 0),
                    Foreign::Barrier(ref it) => {
                        used(&[it.number, it.threads.unwrap_or(it.number)]);
                        used(it.count.map(|count| count.1).as_slice());
                        it.count.into_iter().for_each(|count| self.set(thread, count.0, 0));
                    }
                    Foreign::Print { ref values, .. } => used(values),
                    Foreign::AcquireMap(address) => used(&[address]),
                    Foreign::Warpwide(ref it) => {
                        used(&it.operands);
                        it.dsts.iter().for_each(|dst| self.set(thread, dst.0, 0));
                    }
                    _ => {}
                },
                Step::Access(access) => {
                    used(&[access.index]);
                    match &access.action {
                        Action::AsyncStore(values) => used(values),
                        Action::Atomic(it) => {
                            used(it.expected.as_slice());
                            used(it.write.as_ref().map(|write| write.1).as_slice());
                        }
                        Action::Bulk(it) => used(&it.operands),
                        &Action::Phase(_, dst, value) => {
                            used(&[value]);
                            dst.into_iter().for_each(|dst| self.set(thread, dst, 0));
                        }
                        Action::Load(_) | Action::Store(..) => {}
                    }
                }
                Step::Collective(it) if matches!(it.kind, Meeting::Shuffle(_)) => {
                    used(&[it.mask, it.lane])
                }
                Step::Collective(it) => used(&[it.mask, it.value]),
                Step::Check(check) => used(&[check.ok]),
                &Step::Branch { condition, .. } => used(&[condition]),
                _ => {}
            }
        }
    }

    /// A thread's own memory holds a value as a register does. To store it elsewhere is to use it.
    #[cold]
    pub(super) fn store(&mut self, warp: &Warp<'_>, target: Target<'_>, values: &[Source]) {
        let (thread, size) = (warp.thread(target.lane), target.access.ty.size() as usize);
        for (byte, &source) in (target.byte..).step_by(size).zip(values) {
            match (target.array.space, self.get(thread, source)) {
                (Space::Local, 0) => (byte..byte + size).for_each(|it| _ = self.locals.remove(&it)),
                (Space::Local, id) => self.locals.extend((byte..byte + size).map(|it| (it, id))),
                _ => self.mark(thread, source),
            }
        }
    }

    /// Adds the loads that a block has not used to `discards`, and makes way for another block.
    pub(super) fn finish(&mut self, block: u32, discards: Option<&mut Discards>) {
        if let Some(discards) = discards {
            for node in &self.nodes {
                if let Node::Load { thread, number, bytes } = *node {
                    let key = (block, (usize::from(thread) / WARP) as u8, number);
                    discards.entry(key).or_default()[usize::from(thread) % WARP] |= bytes;
                }
            }
        }
        self.clear();
    }
}

impl Turn<'_, '_> {
    /// The bytes of a load that an earlier run has shown to be discarded, one bit for each.
    pub(super) fn discarded_bytes(&self, target: Target<'_>) -> u32 {
        let key = (self.block.index, self.warp.index as u8, self.warp.accesses);
        self.machine.hindsight.discards.get(&key).map_or(0, |lanes| lanes[target.lane].into())
    }

    /// Gives nodes to the registers of a load, which has read the first `count` of them.
    pub(super) fn track_load(&mut self, target: Target<'_>, dsts: &[Register], count: usize) {
        let Some(uses) = &mut self.block.uses else { return };
        let (thread, size) = (self.warp.thread(target.lane), target.access.ty.size() as usize);
        let is_suspect = self.machine.hindsight.suspects.contains(&(target.access.point as usize));
        for (n, &dst) in dsts.iter().enumerate() {
            let id = if n >= count {
                0
            } else if target.array.space == Space::Local {
                (target.byte + n * size..).take(size).fold(0, |all, byte| {
                    uses.join(all, uses.locals.get(&byte).copied().unwrap_or(0))
                })
            } else if is_suspect {
                let bytes = u16::MAX >> (16 - size) << (n * size);
                uses.add(Node::Load { thread: thread as u16, number: self.warp.accesses, bytes })
            } else {
                0
            };
            uses.set(thread, dst, id);
        }
    }
}

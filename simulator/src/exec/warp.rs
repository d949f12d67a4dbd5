//! Where each lane of a warp is.

use std::{
    hash::{Hash, Hasher},
    rc::Rc,
};

use rustc_hash::FxHashMap;
use warpsafe_core::ir::ArrayId;

use super::{
    barriers::Ticket,
    cluster::Waits,
    copies::Copies,
    products::Products,
    registers::{Origin, Registers},
};
use crate::{
    code::{Code, Detour, Meeting, Pc},
    lanes::{self, WARP},
    launch::Launch,
    memory::Value,
};

/// Lanes that are at the same step.
#[derive(Clone, Copy, Hash)]
pub(super) struct Path {
    pub(super) pc: Pc,
    pub(super) lanes: u32,
}

/// Paths at distinct steps, with the earliest last. Paths that meet become one.
#[derive(Default, Hash)]
pub(super) struct Paths(Vec<Path>);

impl Paths {
    #[inline]
    pub(super) fn add(&mut self, path: Path) {
        if path.lanes != 0 {
            match self.0.binary_search_by(|known| path.pc.cmp(&known.pc)) {
                Ok(place) => self.0[place].lanes |= path.lanes,
                Err(place) => self.0.insert(place, path),
            }
        }
    }

    #[inline]
    pub(super) fn earliest(&self) -> Option<Path> {
        self.0.last().copied()
    }

    #[inline]
    pub(super) fn take_earliest(&mut self) -> Option<Path> {
        self.0.pop()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Path> {
        self.0.iter().rev().copied()
    }
}

/// Lanes that wait at a warp operation for the rest of their mask.
#[derive(Clone, Copy, Hash)]
pub(super) struct Waiter {
    pub(super) path: Path,
    pub(super) kind: Meeting,
    pub(super) mask: u32,
}

/// Each live lane is in just one of `ready`, `parked`, `at_barrier`, `tickets` and `waiters`, or is
/// running.
#[derive(Default)]
pub(super) struct Warp<'a> {
    pub(super) index: usize,
    /// The lanes that exist.
    pub(super) lanes: u32,
    /// Those that have not ended.
    pub(super) live: u32,
    pub(super) registers: Registers<'a>,
    pub(super) ready: Paths,
    /// Lanes that have given way until the warp's next turn.
    pub(super) parked: Paths,
    pub(super) at_barrier: Paths,
    /// Lanes at numbered barriers.
    pub(super) tickets: Vec<Ticket>,
    /// Whether a barrier has counted them, so that they only wait for other warps.
    pub(super) arrived: bool,
    pub(super) waiters: Vec<Waiter>,
    /// For each lane, once any has used one, its asynchronous stores.
    pub(super) copies: Vec<Copies<'a>>,
    pub(super) waits: Waits,
    pub(super) products: Products,
    /// How many accesses it has made, by which two runs know the same one.
    pub(super) accesses: u32,
    /// The lanes whose copy to global memory has had only unwritten pieces so far.
    pub(super) blank: u32,
    /// By step and lane, where the last load went that was outside its array.
    pub(super) strays: FxHashMap<(Pc, u8), (ArrayId, u64)>,
    /// The sets of lanes that have taken the same branches since they last had to meet. A GPU need
    /// not run any others together. Empty unless the kernel asks which lanes do.
    converged: Vec<u32>,
    /// The lanes that have branched on an undefined value only to choose others, with its origin.
    pub(super) detours: Vec<(usize, Origin, Rc<Detour>)>,
    /// The last branch that sent some lanes straight to their exit.
    pub(super) exit_branch: Option<Pc>,
    /// The lanes that last went round a loop, and the step that shows that loop best.
    pub(super) last_loop: Option<Path>,
    /// Whether lanes gave way at the end of a loop in the last turn.
    pub(super) looped: bool,
    /// The lanes that last exited, and the branch that led there if there is one.
    pub(super) last_exit: Option<Path>,
}

impl<'a> Warp<'a> {
    pub(super) fn new(code: &'a Code, index: usize) -> Self {
        let count = (code.kernel.threads() as usize - index * WARP).min(WARP);
        let registers = Registers::new(code, count as u32);
        Self { index, lanes: u32::MAX >> (WARP - count), registers, ..Self::default() }
    }

    pub(super) fn start(&mut self, code: &Code) {
        self.end();
        (self.live, self.last_loop, self.last_exit) = (self.lanes, None, None);
        (self.looped, self.exit_branch, self.accesses) = (false, None, 0);
        self.converged = Vec::from_iter(code.has_active_mask.then_some(self.lanes));
        self.copies.clear();
        (self.waits, self.products) = Default::default();
        self.detours.clear();
        self.ready.add(Path { pc: 0, lanes: self.lanes });
        for &(register, ty) in &code.unset {
            let unset = Value { bits: 0, undefined: ty.mask() };
            lanes::each(self.lanes)
                .for_each(|lane| self.registers.set(register, lane, unset, Origin::default()));
        }
    }

    /// Ends every lane.
    pub(super) fn end(&mut self) {
        (self.live, self.arrived) = (0, false);
        self.tickets.clear();
        self.waiters.clear();
        for paths in [&mut self.ready, &mut self.parked, &mut self.at_barrier] {
            paths.0.clear();
        }
    }

    /// Notes that some lanes part from the others.
    #[inline(always)]
    pub(super) fn diverge(&mut self, lanes: u32) {
        if !self.converged.is_empty() {
            let parts = self.converged.iter().flat_map(|set| [set & lanes, set & !lanes]);
            self.converged = parts.filter(|&part| part != 0).collect();
        }
    }

    /// Notes that some lanes have had to meet.
    #[inline(always)]
    pub(super) fn converge(&mut self, lanes: u32) {
        if !self.converged.is_empty() {
            self.converged.iter_mut().for_each(|set| *set &= !lanes);
            self.converged.retain(|&set| set != 0);
            self.converged.push(lanes);
        }
    }

    /// The lanes that have not parted from this one.
    pub(super) fn converged_with(&self, lane: usize) -> u32 {
        self.converged.iter().copied().find(|set| set >> lane & 1 != 0).unwrap_or(self.lanes)
    }

    /// The place in the block of one of its lanes.
    #[inline(always)]
    pub(super) fn thread(&self, lane: usize) -> usize {
        self.index * WARP + lane
    }

    /// The first thread of a path, and where it is.
    pub(super) fn leader(&self, path: Path) -> (usize, Pc) {
        (self.thread(lanes::first(path.lanes)), path.pc)
    }

    pub(super) fn can_run(&self) -> bool {
        !(self.ready.0.is_empty() && self.parked.0.is_empty())
    }

    pub(super) fn hash(&self, launch: &Launch<'_>, hasher: &mut impl Hasher) {
        (self.live, &self.ready, &self.parked, &self.at_barrier, &self.waiters).hash(hasher);
        (&self.tickets, self.arrived).hash(hasher);
        if self.live != 0 {
            self.registers
                .hash(|register| launch.aliased || launch.code.controls[register], hasher);
        }
    }
}

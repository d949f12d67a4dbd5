//! Reports the uses of undefined bits. Carrying them along is no use.

use std::rc::Rc;

use warpsafe_core::{Actor, Fault, FindingKind, Help, Remedy, ir::Space};

use super::{
    Missing,
    access::Target,
    registers::Origin,
    turn::Turn,
    warp::{Path, Warp},
};
use crate::{
    code::{Foreign, Form, Pc, Piece, Point, Register, Source, Step},
    findings::Sighting,
    lanes,
    memory::Value,
};

/// The note on an undefined value from an array that asynchronous copies write.
const UNAWAITED: &str =
    "what `cp.async` writes is undefined until its thread has waited for the group";

/// A use that an undefined value must not be put to.
#[derive(Clone, Copy)]
pub(super) enum Use {
    Branch,
    Address,
    Mask,
    Store,
    Barrier,
    Print,
}

/// What a store to global memory makes of one number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stored {
    /// It copies some bits that were written.
    Written,
    /// It copies none, which is fine beside another that does.
    Blank,
    /// It was made from undefined bits.
    Garbage,
}

impl<'a> Turn<'_, 'a> {
    /// Reports the lanes in which `source` is undefined, and gives those that go on.
    #[inline(always)]
    pub(super) fn require_defined(&mut self, source: Source, here: Path, usage: Use) -> u32 {
        let tainted = self.warp.registers.tainted(source) & here.lanes;
        if tainted != 0 {
            self.use_tainted(source, Path { lanes: tainted, ..here }, usage);
            return here.lanes & self.warp.live;
        }
        here.lanes
    }

    #[cold]
    fn use_tainted(&mut self, source: Source, here: Path, usage: Use) {
        let code = self.launch.code;
        let is_branch =
            code.is_cuda() && matches!(code.steps[here.pc as usize], Step::Branch { .. });
        let detour = is_branch.then(|| code.detour(here.pc)).flatten().map(Rc::new);
        for lane in lanes::each(here.lanes) {
            let origin = self.warp.registers.origin(source, lane).unwrap_or_default();
            match &detour {
                _ if self.warp.detours.iter().any(|it| it.0 == lane) => {}
                Some(detour) => {
                    let origin = Origin::of([origin].into_iter(), Form::Computed, here.pc);
                    self.warp.detours.push((lane, origin, detour.clone()));
                }
                None => _ = self.use_undefined(origin, Path { lanes: 1 << lane, ..here }, usage),
            }
        }
    }

    /// Makes undefined what the lanes of a path have chosen on their way to it.
    #[cold]
    pub(super) fn end_detours(&mut self, Path { pc, lanes }: Path) {
        let Warp { detours, registers, .. } = &mut *self.warp;
        for (lane, origin, detour) in
            detours.extract_if(.., |it| it.2.end == pc && lanes >> it.0 & 1 != 0)
        {
            for &(register, ty) in &detour.results {
                let bits = registers.bits(Source::Register(register), lane);
                registers.set(register, lane, Value { bits, undefined: ty.mask() }, origin);
            }
        }
    }

    fn point_at(&self, pc: Option<Pc>) -> Option<&'a Point> {
        let Step::Access(access) = &self.launch.code.steps[pc? as usize] else { return None };
        Some(&self.launch.code.points[access.point as usize])
    }

    /// Whether a step loads what no optimiser can know: a buffer, or any element of a written array.
    fn is_opaque_load(&self, pc: Pc) -> bool {
        let code = self.launch.code;
        let Step::Access(access) = &code.steps[pc as usize] else { return false };
        let array = code.points[access.point as usize].array.0 as usize;
        let varies = matches!(access.index, Source::Register(_)) && code.usage[array].written;
        let space = self.launch.arrays[array].space;
        space == Space::Global || space == Space::Shared && varies
    }

    pub(super) fn stored(&self, to: &Point, source: Source, lane: usize) -> Stored {
        let Some(Origin { form, pc, .. }) = self.warp.registers.origin(source, lane) else {
            return Stored::Written;
        };
        match form {
            Form::Partial => Stored::Written,
            Form::Unwritten => Stored::Blank,
            // A word may be set bit by bit.
            Form::Masked if self.point_at(pc).is_some_and(|from| from.array == to.array) => {
                Stored::Written
            }
            _ => Stored::Garbage,
        }
    }

    /// Sets a register to what an access has read at an offset.
    #[inline(always)]
    pub(super) fn set_loaded(
        &mut self,
        from: Target<'_>,
        offset: usize,
        (dst, value): (Register, Value),
        pc: Pc,
    ) {
        if value.undefined == 0 {
            self.warp.registers.set(dst, from.lane, value, Origin::default());
        } else {
            let origin = self.origin_of_loaded(from, offset, value.undefined, pc);
            self.warp.registers.set(dst, from.lane, value, origin);
        }
    }

    #[cold]
    fn origin_of_loaded(&self, from: Target<'_>, offset: usize, undefined: u64, pc: Pc) -> Origin {
        let byte = from.byte + offset + undefined.trailing_zeros() as usize / 8;
        let known = self.block.garbage.get(&(from.array.space == Space::Local, byte));
        let is_blank = undefined == from.access.ty.mask() && !self.is_padding(from, byte);
        let form = if is_blank { Form::Unwritten } else { Form::Partial };
        known
            .copied()
            .filter(|_| from.array.space != Space::Global)
            .unwrap_or(Origin { form, ..Origin::at(pc) })
    }

    /// Whether a load takes apart what was stored as fields of several sizes, and an unwritten byte
    /// lies beside a written one.
    #[cold]
    fn is_padding(&self, from: Target<'_>, byte: usize) -> bool {
        let sizes = self.launch.code.usage[from.point.array.0 as usize].stored_sizes;
        let widest = 1 << (sizes | 1).ilog2();
        let (start, memory) = (byte / widest * widest, from.memory(self.launch, self.block));
        let mut beside = start..(start + widest).min(memory.len());
        sizes.count_ones() > 1
            && from.point.size < widest
            && beside.any(|it| memory.load(it, 1).undefined == 0)
    }

    /// Memory itself does not tell what was computed from undefined bits from what was never written.
    #[cold]
    pub(super) fn note_garbage(&mut self, to: Target<'_>, values: &[Source]) {
        let (size, is_local) = (to.access.ty.size() as usize, to.array.space == Space::Local);
        for offset in (0..values.len() * size).filter(|_| to.array.space != Space::Global) {
            let (key, origin) = (
                (is_local, to.byte + offset),
                self.warp.registers.origin(values[offset / size], to.lane),
            );
            match origin.filter(|it| it.form == Form::Computed) {
                Some(origin) => _ = self.block.garbage.insert(key, origin),
                None => _ = self.block.garbage.remove(&key),
            }
        }
    }

    /// Gives the lanes whose store has undefined bits, and those in which it is reported for them.
    #[inline(always)]
    pub(super) fn check_stored(
        &mut self,
        to: &Point,
        values: &[Source],
        piece: Piece,
        here: Path,
    ) -> (u32, u32) {
        let tainted = values.iter().fold(0, |all, &it| all | self.warp.registers.tainted(it));
        let blank = std::mem::take(&mut self.warp.blank);
        match tainted & here.lanes {
            0 => (0, 0),
            lanes => {
                let blank = if piece.first { lanes } else { blank };
                (lanes, self.check_tainted(to, values, (piece, blank), Path { lanes, ..here }))
            }
        }
    }

    /// In the `blank` lanes, no earlier piece of the copy has had a written bit.
    #[cold]
    fn check_tainted(
        &mut self,
        to: &Point,
        values: &[Source],
        (piece, blank): (Piece, u32),
        here: Path,
    ) -> u32 {
        let space = self.launch.arrays[to.array.0 as usize].space;
        let is_global = space == Space::Global;
        lanes::filter(here.lanes, |lane| {
            let origin = |&it: &Source| self.warp.registers.origin(it, lane);
            let is = |it: &Source, stored| self.stored(to, *it, lane) == stored;
            let mut used = values
                .iter()
                .filter_map(origin)
                .find(|it| matches!(it.form, Form::Outside | Form::Pending));
            if space == Space::Local && used.is_some_and(|it| it.form == Form::Pending) {
                // ptxas waits for a product before it spills its accumulators.
                return true;
            }
            if is_global {
                used = used.or(values.iter().find(|it| is(it, Stored::Garbage)).and_then(origin));
                let is_blank =
                    blank >> lane & 1 != 0 && values.iter().all(|it| is(it, Stored::Blank));
                used = used.or(origin(&values[0]).filter(|_| is_blank && piece.last));
                self.warp.blank |= u32::from(is_blank && used.is_none()) << lane;
            }
            used.inspect(|&it| {
                _ = self.use_undefined(it, Path { lanes: 1 << lane, ..here }, Use::Store)
            })
            .is_some()
        })
    }

    /// Says whether the lanes have been ended.
    #[cold]
    pub(super) fn use_undefined(&mut self, origin: Origin, here: Path, usage: Use) -> bool {
        // A debug build branches on much that it then discards, but only it tells one copy from the next.
        let is_copy = matches!(usage, Use::Store) && origin.form != Form::Computed;
        if self.launch.options.is_second_build
            && !is_copy
            && origin.pc.is_some_and(|pc| self.is_opaque_load(pc))
        {
            return false;
        }
        let (code, point) = (self.launch.code, self.point_at(origin.pc));
        if let (Form::Outside, Some(pc), Some(point)) = (origin.form, origin.pc, point)
            && let Some(&at) = self.warp.strays.get(&(pc, origin.lane))
        {
            self.bad_address(point, origin.lane.into(), at, here.lanes);
            return true;
        }
        if let (Form::Outside, Some(pc), None) = (origin.form, origin.pc, point) {
            self.stop(Fault::DivisionByZero, Path { pc, ..here });
            return true;
        }
        if self.machine.faulted {
            // The value may be one that a dead thread owed. All that followed from it would be noise.
            self.kill(here.lanes);
            return true;
        }
        let thread = self.thread_id(lanes::first(here.lanes));
        let sites = [origin.pc.unwrap_or(here.pc), here.pc].map(|pc| code.site(pc));
        let sighting = Sighting::error(FindingKind::UninitRead, sites, here.lanes.count_ones());
        self.machine.report(sighting, self.block.index, |finding| {
            let (value, source) = match (point, origin.pc.map(|pc| &code.steps[pc as usize])) {
                (Some(point), _) => {
                    let (array, usage) =
                        (code.kernel.array(point.array), code.usage[point.array.0 as usize]);
                    let name = &array.name;
                    finding
                        .notes
                        .extend((usage.asynchronous && usage.written).then(|| UNAWAITED.into()));
                    let source = format!("{thread} uses a part of `{name}` that nothing wrote");
                    (format!("an uninitialised value from `{name}`"), source)
                }
                (_, Some(Step::Collective(_))) => (
                    "a value shuffled from an absent lane".into(),
                    format!("{thread} gets a value from a lane that takes no part"),
                ),
                (_, Some(Step::Foreign(it))) if matches!(&**it, Foreign::Warpwide(it) if it.is_queued) => {
                    finding.notes.push(Missing::ProductWait.note().into());
                    finding.help.push(Help::new(Remedy::Other, Missing::ProductWait.advice(), None));
                    ("the result of a `wgmma` that is under way".into(), format!("{thread} starts the product here"))
                }
                _ => ("a variable that was never set".into(), format!("{thread} reads it here")),
            };
            let effect = match usage {
                Use::Branch => "decides a branch",
                Use::Address => "decides an address",
                Use::Mask => "decides a warp mask",
                Use::Store => "reaches global memory",
                Use::Barrier => "decides a barrier",
                Use::Print => "is printed",
            };
            finding.message = format!("{value} {effect}");
            finding.sites.dedup();
            finding.labels = vec![source, format!("the value {effect} here")];
            finding.labels.truncate(finding.sites.len());
            finding.actors =
                vec![Actor::new(thread, point.map(|it| it.kind)), Actor::new(thread, None)];
            finding.actors.truncate(finding.sites.len());
        });
        false
    }
}

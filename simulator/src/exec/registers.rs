//! The registers of one warp.

use std::hash::{Hash, Hasher};

use warpsafe_core::ir::Type;

use super::warp::Path;
use crate::{
    code::{Code, Compute, Form, Pc, Register, Source, Spread},
    lanes::{self, Row, WARP},
    memory::Value,
};

/// Up to this many lanes, one call for each is cheaper than a loop over the whole warp.
const FEW_LANES: u32 = 4;

/// Where undefined bits come from.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    /// A load or a shuffle, or else the first arithmetic on a register that was never set.
    pub(super) pc: Option<Pc>,
    /// The lane of a load that was outside its array, or the low bits of a pending product's group.
    pub(super) lane: u8,
    pub(super) form: Form,
}

impl Origin {
    pub(super) fn at(pc: Pc) -> Self {
        Self { pc: Some(pc), ..Self::default() }
    }

    /// That of a result in some `form`, which the step at `pc` has made from operands with these.
    pub(super) fn of(operands: impl Iterator<Item = Self>, form: Form, pc: Pc) -> Self {
        let best = operands.min_by_key(|it| (it.form != Form::Outside, it.pc.is_none()));
        let best = best.unwrap_or_default();
        Self {
            pc: best.pc.or((form >= Form::Computed).then_some(pc)),
            form: if best.form == Form::Outside { best.form } else { form },
            ..best
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Taint {
    undefined: u64,
    origin: Origin,
}

#[derive(Default)]
pub(super) struct Registers<'a> {
    constants: &'a [Row],
    /// The lanes of each register: 32, or fewer in a warp too small to run as a whole.
    width: usize,
    bits: Vec<u64>,
    /// For each register, the lanes that have undefined bits. Only theirs of `taints` mean anything.
    tainted: Vec<u32>,
    /// Empty until a value is undefined.
    taints: Vec<Taint>,
}

impl<'a> Registers<'a> {
    pub(super) fn new(code: &'a Code, lanes: u32) -> Self {
        let width = if lanes <= FEW_LANES { lanes as usize } else { WARP };
        let (bits, tainted) = (vec![0; code.controls.len() * width], vec![0; code.controls.len()]);
        Self { constants: &code.constants, width, bits, tainted, taints: Vec::new() }
    }

    /// Feeds `hasher` with the registers that can decide what the warp does.
    pub(super) fn hash(&self, controls: impl Fn(usize) -> bool, hasher: &mut impl Hasher) {
        let rows = self.bits.chunks(self.width).enumerate();
        rows.filter(|&(register, _)| controls(register)).for_each(|(_, bits)| bits.hash(hasher));
    }

    #[inline(always)]
    fn position(&self, register: Register, lane: usize) -> usize {
        register as usize * self.width + lane
    }

    #[inline(always)]
    pub(super) fn bits(&self, source: Source, lane: usize) -> u64 {
        match source {
            Source::Register(register) => self.bits[self.position(register, lane)],
            Source::Constant(id) => self.constants[id as usize][0],
        }
    }

    /// Every lane's bits. Only for a warp of full width.
    #[inline(always)]
    fn row(&self, source: Source) -> &Row {
        match source {
            Source::Register(register) => &self.bits.as_chunks().0[register as usize],
            Source::Constant(id) => &self.constants[id as usize],
        }
    }

    /// Those of `active` in which a `Bool` holds.
    #[inline]
    pub(super) fn holds(&self, source: Source, active: u32) -> u32 {
        if self.width < WARP {
            return lanes::filter(active, |lane| self.bits(source, lane) != 0);
        }
        let row = self.row(source).iter().enumerate();
        row.fold(0, |all, (lane, &bit)| all | (bit as u32 & 1) << lane) & active
    }

    /// The lanes in which some bit is undefined.
    #[inline(always)]
    pub(super) fn tainted(&self, source: Source) -> u32 {
        match source {
            Source::Register(register) => self.tainted[register as usize],
            Source::Constant(_) => 0,
        }
    }

    #[inline(always)]
    fn taint(&self, source: Source, lane: usize) -> Taint {
        match source {
            Source::Register(register) if self.tainted(source) >> lane & 1 != 0 => {
                self.taints[self.position(register, lane)]
            }
            _ => Taint::default(),
        }
    }

    #[inline(always)]
    pub(super) fn value(&self, source: Source, lane: usize) -> Value {
        Value { bits: self.bits(source, lane), undefined: self.taint(source, lane).undefined }
    }

    /// Where the undefined bits came from, if there are any.
    pub(super) fn origin(&self, source: Source, lane: usize) -> Option<Origin> {
        (self.tainted(source) >> lane & 1 != 0).then(|| self.taint(source, lane).origin)
    }

    #[inline(always)]
    pub(super) fn set(&mut self, register: Register, lane: usize, value: Value, origin: Origin) {
        let position = self.position(register, lane);
        self.bits[position] = value.bits;
        if value.undefined == 0 {
            self.tainted[register as usize] &= !(1 << lane);
        } else {
            self.tainted[register as usize] |= 1 << lane;
            self.taints.resize(self.bits.len(), Taint::default());
            self.taints[position] = Taint { undefined: value.undefined, origin };
        }
    }

    /// Defines the results of the products whose groups are `done`, wherever they have been moved.
    pub(super) fn settle(&mut self, done: impl Fn(u8) -> bool) {
        for (tainted, taints) in self.tainted.iter_mut().zip(self.taints.chunks(self.width)) {
            let is_done = |Origin { form, lane, .. }| form == Form::Pending && done(lane);
            *tainted &= !lanes::filter(*tainted, |lane| is_done(taints[lane].origin));
        }
    }

    /// Gives each of `active` a defined value.
    #[inline(always)]
    pub(super) fn set_each(
        &mut self,
        register: Register,
        active: u32,
        bits: impl Fn(usize) -> u64,
    ) {
        let start = self.position(register, 0);
        if active == u32::MAX {
            let row = self.bits[start..start + WARP].iter_mut().enumerate();
            row.for_each(|(lane, place)| *place = bits(lane));
        } else {
            lanes::each(active).for_each(|lane| self.bits[start + lane] = bits(lane));
        }
        self.tainted[register as usize] &= !active;
    }

    #[inline(always)]
    pub(super) fn compute(&mut self, step: &Compute, Path { pc, lanes: active }: Path) {
        let [a, b, c] = step.operands;
        if (self.tainted(a) | self.tainted(b) | self.tainted(c)) & active != 0 {
            return self.compute_tainted(step, pc, active);
        }
        if self.width == WARP
            && let Some(function) = step.function.warp
            && active.count_ones() > FEW_LANES
        {
            let mut results = [0; WARP];
            function(&mut results, self.row(a), self.row(b), self.row(c));
            return self.set_each(step.dst, active, |lane| results[lane]);
        }
        for lane in lanes::each(active) {
            let position = self.position(step.dst, lane);
            self.bits[position] =
                (step.function.lane)(self.bits(a, lane), self.bits(b, lane), self.bits(c, lane));
        }
        self.tainted[step.dst as usize] &= !active;
    }

    /// Applies a function of which nothing is known, so that any undefined bit spoils its result.
    #[inline]
    pub(super) fn call(
        &mut self,
        dst: Register,
        ty: Type,
        operands: [Source; 3],
        Path { pc, lanes: active }: Path,
        function: impl Fn([u64; 3]) -> u64,
    ) {
        let tainted = operands.iter().fold(0, |all, &source| all | self.tainted(source));
        for lane in lanes::each(active) {
            let bits = function(operands.map(|source| self.bits(source, lane))) & ty.mask();
            if tainted >> lane & 1 == 0 {
                self.set(dst, lane, Value { bits, undefined: 0 }, Origin::default());
            } else {
                let origins = operands.iter().filter_map(|&source| self.origin(source, lane));
                let origin = Origin::of(origins, Form::Computed, pc);
                self.set(dst, lane, Value { bits, undefined: ty.mask() }, origin);
            }
        }
    }

    #[cold]
    fn compute_tainted(&mut self, step: &Compute, pc: Pc, active: u32) {
        let function = step.function.lane;
        for lane in lanes::each(active) {
            let values = step.operands.map(|source| self.value(source, lane));
            let bits = function(values[0].bits, values[1].bits, values[2].bits);
            let undefined = step.spread.apply(values, |a, b| function(a, b, 0)) & step.ty.mask();
            let mut origins = step.operands.map(|source| self.origin(source, lane));
            if matches!(step.spread, Spread::Select) {
                origins[if values[0].bits == 0 { 1 } else { 2 }] = None;
            }
            let form = match step.spread.form(origins.map(|it| Some(it?.form)), values[1].bits) {
                Form::Partial | Form::Masked if undefined == step.ty.mask() => Form::Unwritten,
                form => form,
            };
            let origin = Origin::of(origins.into_iter().flatten(), form, pc);
            self.set(step.dst, lane, Value { bits, undefined }, origin);
        }
    }
}

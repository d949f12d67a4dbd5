//! Regions, in which a block is run by some lanes while the others wait. A set of lanes is an
//! integer with a bit for each.

use std::collections::BTreeSet;

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC, types};
use cranelift_frontend::Variable;
use rustc_hash::FxHashMap;
use warpsafe_core::ir::{BlockId, Comparison, Op, Operand, Reg, Terminator, Type};

use super::{
    Group,
    lanes::{Lanes, Values},
};
use crate::{
    codegen::{
        flow::{branch_or_leave, enter},
        piece::VECTOR_BYTES,
    },
    plan::{Class, Region, Shape, Step},
};

/// The lanes that wait at each block of a region.
type Waiting = FxHashMap<usize, Variable>;

impl<'a> Group<'a, '_> {
    /// Goes from the end of the block `head` to where all lanes have met again.
    pub(super) fn region(&mut self, head: usize, region: &'a Region) {
        let kernel = self.e.plan.kernel;
        let (none, mut waiting) = (self.e.b.ins().iconst(types::I32, 0), Waiting::default());
        for step in &region.steps {
            waiting.insert(step.block, self.e.b.declare_var(types::I32));
            self.e.b.def_var(waiting[&step.block], none);
        }
        self.send(kernel.blocks[head].terminator, &waiting);

        let mut loops = Vec::new();
        for step in &region.steps {
            if let Some(latch) = step.latch {
                let (top, body) = (self.e.b.create_block(), &kernel.blocks[step.block..=latch]);
                self.e.b.ins().jump(top, &[]);
                self.e.b.switch_to_block(top);
                let insts = body.iter().flat_map(|block| &block.insts);
                insts.clone().chain(insts).for_each(|inst| _ = self.past.note(kernel, &inst.op));
                loops.push((step, top, body, self.lone_steps));
            }
            let lanes = self.e.b.use_var(waiting[&step.block]);
            self.e.b.def_var(waiting[&step.block], none);
            match step.is_refused {
                true => self.require_none(lanes),
                false => self.step(step, lanes, &waiting, !loops.is_empty()),
            }
            while let Some((header, top, body, lone_before)) =
                loops.pop_if(|open| open.0.latch == Some(step.block))
            {
                let (again, after) =
                    (self.e.b.use_var(waiting[&header.block]), self.e.b.create_block());
                branch_or_leave(self.e.b, again, top, after);
                self.e.b.seal_block(top);
                enter(self.e.b, after);
                // Idle lanes take their lone steps too, so single threads would be faster.
                let size: usize = body.iter().map(|block| block.insts.len()).sum();
                self.is_wrong |=
                    self.route.parts_in(body) && 3 * (self.lone_steps - lone_before) > size;
            }
        }
    }

    /// Runs a block, unless it has no lanes.
    fn step(&mut self, step: &Step, lanes: Value, waiting: &Waiting, is_repeated: bool) {
        let (plan, [run, skip, next]) = (self.e.plan, [(); 3].map(|()| self.e.b.create_block()));
        let block = &plan.kernel.blocks[step.block];
        branch_or_leave(self.e.b, lanes, run, skip);

        enter(self.e.b, run);
        self.active = Some(lanes);
        let is_variable = |reg: &Reg| matches!(plan.registers.class(*reg), Class::Variable);
        let kept = BTreeSet::from_iter(step.kept.iter().copied().filter(is_variable));
        let olds = Vec::from_iter(kept.into_iter().map(|reg| (reg, self.get(reg.into()))));
        block.insts.iter().for_each(|inst| self.instruction(&inst.op));
        self.send(block.terminator, waiting);
        self.active = None;
        if !olds.is_empty() && !is_repeated {
            // Most branches are around rare cases.
            let (some, b) = (self.e.b.create_block(), &mut *self.e.b);
            let are_all = b.ins().icmp_imm_u(IntCC::Equal, lanes, (1 << self.width) - 1);
            b.ins().brif(are_all, next, &[], some, &[]);
            enter(b, some);
        }
        if !olds.is_empty() {
            self.blend(lanes, olds);
        }
        self.e.b.ins().jump(next, &[]);

        // What no lane needs would otherwise take a register all the way from an earlier group.
        enter(self.e.b, skip);
        for &reg in block.insts.iter().flat_map(|inst| inst.op.results()) {
            if matches!(plan.registers.class(reg), Class::Variable) && !step.kept.contains(&reg) {
                let zero = self.e.get(Operand::constant(self.e.type_of(reg), 0));
                match self.route.shapes.of(reg) {
                    Shape::Linear(_) => self.e.set(reg, zero),
                    Shape::Varying => self.set(reg, Lanes::Linear(zero, 0)),
                }
            }
        }
        self.e.b.ins().jump(next, &[]);
        enter(self.e.b, next);
    }

    /// Lets the running lanes wait where a terminator sends them.
    fn send(&mut self, terminator: Terminator, waiting: &Waiting) {
        let running = self.running();
        let mut parts = [running; 2];
        if let Terminator::Branch { condition, .. } = terminator {
            let known = condition.reg().and_then(|reg| self.lone_lanes.get(&reg).copied());
            let condition = self.get(condition);
            let (holds, b) = (known.unwrap_or_else(|| self.bits(condition)), &mut *self.e.b);
            parts = [b.ins().band(running, holds), b.ins().band_not(running, holds)];
        }
        for (BlockId(to), lanes) in terminator.successors().into_iter().zip(parts) {
            if let Some(&there) = waiting.get(&(to as usize)) {
                let before = self.e.b.use_var(there);
                let all = self.e.b.ins().bor(before, lanes);
                self.e.b.def_var(there, all);
            }
        }
    }

    /// `if t.index() == 0` needs no vectors.
    pub(super) fn note_lone_lane(&mut self, op: &Op) {
        if let Op::Compare { dst, op: Comparison::Eq, lhs, rhs } = *op
            && !matches!(self.e.plan.registers.class(dst), Class::Variable)
            && let (Lanes::Linear(first, 1), Lanes::Linear(wanted, 0)) =
                (self.get(lhs), self.get(rhs))
        {
            let b = &mut *self.e.b;
            let lane = b.ins().isub(wanted, first);
            let is_here = b.ins().icmp_imm_u(IntCC::UnsignedLessThan, lane, self.width as i64);
            let bit = b.ins().uextend(types::I32, is_here);
            self.lone_lanes.insert(dst, b.ins().ishl(bit, lane));
        }
    }

    pub(super) fn running(&mut self) -> Value {
        self.active.unwrap_or_else(|| self.e.b.ins().iconst(types::I32, (1 << self.width) - 1))
    }

    /// The lanes in which a `Bool` holds. It may have bits beyond the group if it is uniform.
    pub(super) fn bits(&mut self, condition: Lanes) -> Value {
        if let Lanes::Linear(holds, _) = condition {
            return self.e.b.ins().bmask(types::I32, holds);
        }
        let masks = self.masks(condition, VECTOR_BYTES / self.width as u32);
        self.e.b.ins().vhigh_bits(types::I32, masks[0])
    }

    /// Gives variables their old values back, except in some lanes.
    fn blend(&mut self, lanes: Value, olds: Vec<(Reg, Lanes)>) {
        let b = &mut *self.e.b;
        let all = b.ins().splat(types::I32X4, lanes);
        let own_bits =
            Vec::from_iter((0..self.width).flat_map(|lane| (1u32 << lane).to_le_bytes()));
        let mask = |own: &[u8]| {
            let own = b.func.dfg.constants.insert(own.into());
            let own = b.ins().vconst(types::I32X4, own);
            let found = b.ins().band(all, own);
            b.ins().icmp(IntCC::Equal, found, own)
        };
        let masks = Lanes::Vectors(Values::from_iter(own_bits.chunks(16).map(mask)));
        for (reg, old) in olds {
            let (ty, any) = (self.e.type_of(reg), reg.into());
            let operands = [(masks.clone(), Type::Bool), (self.get(any), ty), (old, ty)];
            let select = Op::Select { dst: reg, condition: any, yes: any, no: any };
            let blended = self.each_lane(&select, ty, operands.into());
            self.set(reg, blended);
        }
    }
}

//! A piece for groups of adjacent threads, which go in step with a lane each.
//!
//! Where the lanes would part outside a region, or one would fail a check, the code *gives up*: it
//! returns, and the group runs the piece from its start, thread by thread. So only ordinary code
//! reports faults.

mod access;
mod casts;
mod fields;
mod lanes;
mod linear;
mod masks;
mod varying;

use std::mem::offset_of;

use cranelift_codegen::ir::{Block, InstBuilder, Value, condcodes::IntCC};
use cranelift_frontend::{FunctionBuilder, Variable};
use lanes::Lanes;
use rustc_hash::{FxHashMap, FxHashSet};
use warpsafe_core::ir::{Op, Operand, Reg, Type};

use super::{
    flow::{Blocks, Loop, branch_or_leave, enter},
    piece::{Emitter, Links, Place},
};
use crate::{
    abi::{EXITED, Frame, OPERANDS},
    plan::{Class, End, Past, Plan, Route, Shape},
};

/// The state of emitting one piece, from inside its loop over groups.
struct Group<'a, 'f> {
    /// Emits for the first lane, and holds that lane's value of each linear register.
    e: Emitter<'a, 'f>,
    route: &'a Route<'a>,
    width: usize,
    /// The varying temporaries and rematerialized registers.
    values: FxHashMap<Reg, Lanes>,
    variables: FxHashMap<Reg, Vec<Variable>>,
    /// The registers that have been rematerialized.
    rematerialized: FxHashSet<Reg>,
    /// The lane, as a bit, in which a register holds that compares a lane's place for equality.
    lone_lanes: FxHashMap<Reg, Value>,
    /// Values that are the first lane's place along x, which the width divides and whose lanes cannot wrap.
    places: FxHashSet<Value>,
    /// The rows of narrow integers that nothing writes, by their first vector.
    rows: FxHashMap<Value, Place>,
    past: Past,
    /// Inside a region, a bit for each lane that runs the block.
    active: Option<Value>,
    /// Whether the code gives up where it is too late to.
    is_wrong: bool,
    /// The steps that each lane takes by itself.
    lone_steps: usize,
}

/// Emits the [code for groups](super::Piece::groups) of the piece that starts at `cut`. It must be
/// thrown away if this gives `false`: it would be wrong, or no faster than single threads.
pub(super) fn emit<'a>(
    b: &'a mut FunctionBuilder,
    plan: &'a Plan,
    route: &'a Route,
    cut: usize,
    links: Links<'a>,
) -> bool {
    let (mut e, [first, end]) = Emitter::new(b, plan, cut, links);
    let groups = Loop::open(e.b, first, end);
    e.thread = groups.index;
    let mut group = Group {
        e,
        route,
        width: route.width,
        values: FxHashMap::default(),
        variables: FxHashMap::default(),
        rematerialized: FxHashSet::default(),
        lone_lanes: FxHashMap::default(),
        places: FxHashSet::default(),
        rows: FxHashMap::default(),
        past: Past::default(),
        active: None,
        is_wrong: false,
        lone_steps: 0,
    };
    group.body(cut);

    let Group { e, is_wrong, lone_steps, .. } = group;
    enter(e.b, e.next_thread);
    groups.close(e.b, route.width);
    e.b.ins().return_(&[end]);
    enter(e.b, e.abandon);
    e.b.ins().return_(&[e.thread]);
    !is_wrong && 3 * lone_steps <= 2 * route.len()
}

impl Group<'_, '_> {
    fn body(&mut self, cut: usize) {
        let (plan, route) = (self.e.plan, self.route);
        self.resume(cut);
        let mut blocks = Blocks::new(self.e.b, &route.nodes, |node| route.successors(node));
        for &index in &route.nodes {
            self.e.b.switch_to_block(blocks.of(index));
            self.past = route.pasts[&index];
            if route.refuses(index) {
                self.is_wrong |= self.past.is_final;
                self.e.b.ins().jump(self.e.abandon, &[]);
                continue;
            }
            let node = &plan.graph.nodes[index];
            if let Some(dst) = node.receives {
                let place = self.e.own_entry(offset_of!(Frame, results), 4);
                self.restore(dst, place);
            }
            node.insts.iter().for_each(|inst| self.instruction(&inst.op));
            let end = route.region_after(index).map_or(node.end, |(head, region)| {
                self.region(head, region);
                region.join.map_or(End::Exit, End::Jump)
            });
            self.end(end, |node| blocks.of(node));
            blocks.reached(self.e.b, end.successors());
        }
    }

    /// Gives a value to each register that the nodes need from before the cut.
    fn resume(&mut self, cut: usize) {
        let mut mentioned = FxHashSet::default();
        self.route.visit_registers(|reg, writes| {
            mentioned.insert(reg);
            if writes {
                self.e.written.insert(reg);
            } else {
                self.rematerialize(reg);
            }
        });
        for &reg in self.e.plan.registers.live[cut].iter().filter(|reg| mentioned.contains(reg)) {
            let place = self.e.spill(reg);
            self.restore(reg, place);
        }
    }

    /// Computes the register, if it is rematerialized.
    fn rematerialize(&mut self, reg: Reg) {
        if let Class::Rematerialized(op) = self.e.plan.registers.class(reg)
            && self.rematerialized.insert(reg)
        {
            op.visit_reads(|reg| self.rematerialize(reg));
            self.compute(op, reg);
        }
    }

    fn instruction(&mut self, op: &Op) {
        match *op {
            Op::Load { ref dsts, at } => self.load(dsts, at),
            Op::Store { at, ref values } => self.store(at, values),
            Op::Check { ok, .. } => match self.get(ok) {
                Lanes::Linear(ok, _) => self.require(ok),
                Lanes::Scalars(oks) if self.active.is_none() => {
                    oks.into_iter().for_each(|ok| self.require(ok));
                }
                oks => {
                    let (passing, running) = (self.bits(oks), self.running());
                    let failing = self.e.b.ins().band_not(running, passing);
                    self.require_none(failing);
                }
            },
            // A hint for each lane would cost more than it brings.
            Op::Prefetch { .. } => {}
            Op::Poll => {
                self.is_wrong |= self.past.is_final;
                self.e.poll();
            }
            _ => {
                let dst = op.results()[0];
                if !matches!(self.e.plan.registers.class(dst), Class::Rematerialized(_)) {
                    self.compute(op, dst);
                }
            }
        }
        self.past.note(self.e.plan.kernel, op);
    }

    fn compute(&mut self, op: &Op, dst: Reg) {
        let lanes = match self.route.shapes.of_result(op) {
            Shape::Linear(step) => Lanes::Linear(self.first_lane(op, dst), step),
            Shape::Varying => {
                let operands = op
                    .operands()
                    .into_iter()
                    .map(|it| (self.get(it), self.e.type_of(it)))
                    .collect();
                self.note_lone_lane(op);
                self.each_lane(op, self.e.type_of(dst), operands)
            }
        };
        self.set(dst, lanes);
    }

    fn end(&mut self, end: End, block_of: impl Fn(usize) -> Block) {
        match end {
            End::Jump(to) => {
                self.e.b.ins().jump(block_of(to), &[]);
            }
            End::Branch { condition, yes, no, no_leaves_loop } => {
                let condition = self.agreed(condition);
                self.e.branch(condition, block_of(yes), block_of(no), no_leaves_loop);
            }
            End::Exit => self.leave(EXITED),
            End::Cut(cut, op) => {
                for (operand, array) in op.into_iter().flat_map(Op::operands).zip(OPERANDS) {
                    let place = self.e.own_entry(array, 4);
                    self.save(operand, place);
                }
                for &reg in &self.e.plan.registers.live[cut] {
                    if self.e.written.contains(&reg) {
                        let place = self.e.spill(reg);
                        self.save(reg.into(), place);
                    }
                }
                self.leave(cut as u32);
            }
            End::Turn { .. } => unreachable!("groups refuse a loop that may wait"),
        }
    }

    fn leave(&mut self, state: u32) {
        if self.e.stores_states {
            let place = self.e.own_entry(offset_of!(Frame, states), 4);
            self.save(Operand::constant(Type::U32, state.into()), place);
        }
        self.e.b.ins().jump(self.e.next_thread, &[]);
    }

    /// Gives up unless `ok` holds.
    fn require(&mut self, ok: Value) {
        self.is_wrong |= self.past.is_final;
        let next = self.e.b.create_block();
        branch_or_leave(self.e.b, ok, next, self.e.abandon);
        enter(self.e.b, next);
    }

    /// Gives up unless all these bits are zero.
    fn require_none(&mut self, bits: Value) {
        let ok = self.e.b.ins().icmp_imm_u(IntCC::Equal, bits, 0);
        self.require(ok);
    }

    /// The condition that all lanes have. The group gives up if they differ.
    fn agreed(&mut self, condition: Operand) -> Value {
        let bits = match self.get(condition) {
            Lanes::Linear(value, _) => return value,
            lanes => self.bits(lanes),
        };
        // One more than all or none of the bits has none but the lowest.
        let next = self.e.b.ins().iadd_imm_u(bits, 1);
        let mixed = self.e.b.ins().band_imm_u(next, (1 << self.width) - 2);
        self.require_none(mixed);
        self.e.b.ins().icmp_imm_u(IntCC::NotEqual, bits, 0)
    }

    fn get(&mut self, operand: Operand) -> Lanes {
        match (self.route.shapes.of(operand), operand.reg()) {
            (Shape::Linear(step), _) => Lanes::Linear(self.e.get(operand), step),
            (Shape::Varying, Some(reg)) if self.values.contains_key(&reg) => {
                self.values[&reg].clone()
            }
            (Shape::Varying, reg) => {
                let variables = self.variables_of(reg.expect("a constant is uniform"));
                Lanes::Vectors(variables.iter().map(|&it| self.e.b.use_var(it)).collect())
            }
        }
    }

    fn set(&mut self, reg: Reg, lanes: Lanes) {
        let ty = self.e.type_of(reg);
        match (self.route.shapes.of(reg), lanes) {
            (Shape::Linear(step), Lanes::Linear(value, own)) if own == step => {
                self.e.set(reg, value)
            }
            (Shape::Linear(_), _) => unreachable!("a linear register has the shape of its writes"),
            (_, lanes) if matches!(self.e.plan.registers.class(reg), Class::Variable) => {
                let values = self.vectors(lanes, ty);
                for (variable, value) in self.variables_of(reg).into_iter().zip(values) {
                    self.e.b.def_var(variable, value);
                }
            }
            (_, lanes) => drop(self.values.insert(reg, lanes)),
        }
    }

    /// A varying variable is kept in [vectors](Self::vectors).
    fn variables_of(&mut self, reg: Reg) -> Vec<Variable> {
        let ty = lanes::vector_type(self.e.type_of(reg));
        let count = self.parts(ty);
        let declare = || (0..count).map(|_| self.e.b.declare_var(ty)).collect();
        self.variables.entry(reg).or_insert_with(declare).clone()
    }
}

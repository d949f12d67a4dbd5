//! A piece for groups of adjacent threads, which go in step with a lane each.
//!
//! Where the lanes would part, or one would fail a check, the code *gives up*: it returns, and the
//! group runs the piece from its start, thread by thread. So only ordinary code reports faults.

mod access;
mod lanes;
mod linear;
mod varying;

use std::mem::offset_of;

use cranelift_codegen::ir::{Block, InstBuilder, Value, condcodes::IntCC, types};
use cranelift_frontend::{FunctionBuilder, Variable};
use lanes::{Lanes, Values};
use rustc_hash::{FxHashMap, FxHashSet};
use warpsafe_core::ir::{Op, Operand, Reg, Type};

use super::{
    flow::{Blocks, Loop, branch_or_leave, enter},
    piece::{Emitter, Links},
};
use crate::{
    abi::{EXITED, Frame},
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
    /// Values that are the first lane's place along x, whose lanes cannot wrap.
    places: FxHashSet<Value>,
    past: Past,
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
    let (mut e, [first, end]) = Emitter::new(b, plan, links);
    let groups = Loop::open(e.b, first, end);
    e.thread = groups.index;
    let mut group = Group {
        e,
        route,
        width: route.width,
        values: FxHashMap::default(),
        variables: FxHashMap::default(),
        rematerialized: FxHashSet::default(),
        places: FxHashSet::default(),
        past: Past::default(),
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
    let steps: usize = route.taken(plan).map(|node| node.insts.len() + 1).sum();
    !is_wrong && 3 * lone_steps <= 2 * steps
}

impl Group<'_, '_> {
    fn body(&mut self, cut: usize) {
        let (plan, route) = (self.e.plan, self.route);
        self.resume(cut);
        let mut blocks = Blocks::new(self.e.b, &route.nodes, |node| route.successors(plan, node));
        for &index in &route.nodes {
            self.e.b.switch_to_block(blocks.of(index));
            self.past = route.pasts[&index];
            if route.refused.contains(&index) {
                self.is_wrong |= self.past.is_final;
                self.e.b.ins().jump(self.e.abandon, &[]);
                continue;
            }
            let node = &plan.graph.nodes[index];
            for inst in node.insts {
                self.instruction(&inst.op);
                self.past.note(plan.kernel, &inst.op);
            }
            self.end(node.end, |node| blocks.of(node));
            blocks.reached(self.e.b, node.end.successors());
        }
    }

    /// Gives a value to each register that the nodes need from before the cut.
    fn resume(&mut self, cut: usize) {
        let plan = self.e.plan;
        let mut mentioned = FxHashSet::default();
        for node in self.route.taken(plan) {
            node.visit_registers(|reg, writes| {
                mentioned.insert(reg);
                if writes {
                    self.e.written.insert(reg);
                } else {
                    self.rematerialize(reg);
                }
            });
        }
        for &reg in plan.registers.live[cut].iter().filter(|reg| mentioned.contains(reg)) {
            self.restore(reg);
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
                Lanes::Scalars(oks) => oks.into_iter().for_each(|ok| self.require(ok)),
                Lanes::Vectors(masks) => {
                    let ok = self.all(&masks);
                    self.require(ok);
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
    }

    fn compute(&mut self, op: &Op, dst: Reg) {
        let lanes = match self.route.shapes.of_result(op) {
            Shape::Linear(step) => Lanes::Linear(self.first_lane(op, dst), step),
            Shape::Varying => self.each_lane(op, dst),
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
            End::Cut(cut, _) => {
                for &reg in &self.e.plan.registers.live[cut] {
                    if self.e.written.contains(&reg) {
                        let (lanes, spill) = (self.get(reg.into()), self.e.spill(reg));
                        self.store_row(spill, lanes, self.e.type_of(reg));
                    }
                }
                self.leave(cut as u32);
            }
            End::Turn { .. } => unreachable!("groups refuse a loop that may wait"),
        }
    }

    fn leave(&mut self, state: u32) {
        if self.e.plan.graph.is_cut() {
            let state = self.e.b.ins().iconst(types::I32, i64::from(state));
            let states = self.e.own_entry(offset_of!(Frame, states), types::I32);
            self.store_row(states, Lanes::Linear(state, 0), Type::U32);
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

    /// The condition that all lanes have. The group gives up if they differ.
    fn agreed(&mut self, condition: Operand) -> Value {
        let masks = match self.get(condition) {
            Lanes::Linear(value, _) => return value,
            lanes => self.vectors(lanes, Type::Bool),
        };
        let (all, any) = (self.all(&masks), self.any(&masks));
        let same = self.e.b.ins().icmp(IntCC::Equal, all, any);
        self.require(same);
        all
    }

    fn all(&mut self, masks: &[Value]) -> Value {
        let mask = masks[1..].iter().fold(masks[0], |a, &b| self.e.b.ins().band(a, b));
        self.e.b.ins().vall_true(mask)
    }

    fn any(&mut self, masks: &[Value]) -> Value {
        let mask = masks[1..].iter().fold(masks[0], |a, &b| self.e.b.ins().bor(a, b));
        self.e.b.ins().vany_true(mask)
    }

    fn get(&mut self, operand: Operand) -> Lanes {
        match (self.route.shapes.of(operand), operand.reg()) {
            (Shape::Linear(step), _) => Lanes::Linear(self.e.get(operand), step),
            (Shape::Varying, Some(reg)) if self.values.contains_key(&reg) => {
                self.values[&reg].clone()
            }
            (Shape::Varying, reg) => {
                let variables = self.variables_of(reg.expect("a constant is uniform"));
                let values: Values = variables.iter().map(|&it| self.e.b.use_var(it)).collect();
                match lanes::vector_type(self.e.type_of(operand)) {
                    Some(_) => Lanes::Vectors(values),
                    None => Lanes::Scalars(values),
                }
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
                let values = match lanes::vector_type(ty) {
                    Some(_) => self.vectors(lanes, ty),
                    None => self.scalars(lanes, ty),
                };
                for (variable, value) in self.variables_of(reg).into_iter().zip(values) {
                    self.e.b.def_var(variable, value);
                }
            }
            (_, lanes) => drop(self.values.insert(reg, lanes)),
        }
    }

    /// A varying variable is kept in vectors, if its type has them.
    fn variables_of(&mut self, reg: Reg) -> Vec<Variable> {
        let ty = self.e.type_of(reg);
        let ty = lanes::vector_type(ty).unwrap_or(super::arithmetic::machine_type(ty));
        let count = self.width / ty.lane_count() as usize;
        let declare = || (0..count).map(|_| self.e.b.declare_var(ty)).collect();
        self.variables.entry(reg).or_insert_with(declare).clone()
    }
}

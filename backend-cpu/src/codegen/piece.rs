//! The control flow of one piece: the loops over blocks and threads, and the stops at cuts.

use std::mem::offset_of;

use cranelift_codegen::ir::{Block, FuncRef, Inst, InstBuilder, MemFlagsData, Value, types};
use cranelift_frontend::{FunctionBuilder, Variable};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use warpsafe_core::ir::{Op, Operand, Reg, Type};

use super::{
    Failure,
    arithmetic::{as_lane, cast, machine_type},
    flow::{Blocks, Loop, branch_or_leave, enter},
};
use crate::{
    abi::{EXITED, Frame, OPERANDS},
    memory::Allocation,
    plan::{Class, End, Plan, spill_size},
};

/// The turns of a loop that may be waiting, before the thread gives way to the rest of its block.
const TURNS_PER_CUT: i64 = 32;
/// The same before a thread that is alone in its block yields the core.
const TURNS_PER_YIELD: i64 = 4096;

/// Accesses are aligned and in bounds, by the contract of a launch.
pub(super) const TRUSTED: MemFlagsData = MemFlagsData::trusted();
/// The same for a vector, which is aligned only for its lanes.
pub(super) const UNALIGNED: MemFlagsData = MemFlagsData::new().with_notrap();
/// Tells a store that no earlier load may be [moved](super::schedule) past.
pub(super) const RELEASING: MemFlagsData = MemFlagsData::new().with_aligned();

pub(super) const VECTOR_BYTES: u32 = 16;

/// An address and a displacement.
pub(super) type Place = (Value, i32);

/// The scalar loads or stores that stand for one access of the IR. They follow each other directly.
pub(super) type Accesses = SmallVec<[Inst; 4]>;
/// Those that fill a vector, by the first of them.
pub(super) type Vectors = FxHashMap<Inst, Accesses>;

/// What the code refers to outside itself.
pub(super) struct Links<'a> {
    pub(super) yield_core: FuncRef,
    pub(super) tables: &'a [Option<Allocation>],
    pub(super) failures: &'a mut Vec<Failure>,
}

/// The state of emitting one piece, from inside its loop over threads.
pub(super) struct Emitter<'a, 'f> {
    pub(super) b: &'a mut FunctionBuilder<'f>,
    pub(super) plan: &'a Plan<'a>,
    pub(super) links: Links<'a>,
    pub(super) launch: Value,
    pub(super) frame: Value,
    /// The frame, moved on by as many records as there are threads before this one.
    pub(super) record: Value,
    /// The block's place along x, if this piece loops over blocks.
    pub(super) block_x: Option<Value>,
    /// The thread's row-major place in its block.
    pub(super) thread: Value,
    /// Runs once, before the loops.
    pub(super) start: Block,
    /// Returns at once.
    pub(super) abandon: Block,
    pub(super) next_thread: Block,
    /// Whether the scheduler has to be told where each thread stops.
    pub(super) stores_states: bool,
    turns: Variable,
    /// Temporaries and rematerialized registers need no SSA construction, which costs memory for each block.
    values: FxHashMap<Reg, Value>,
    variables: FxHashMap<Reg, Variable>,
    /// What has been loaded before the loops, by its address and displacement.
    pub(super) fixed: FxHashMap<(Value, usize), Value>,
    pub(super) vectors: Vectors,
    /// What this piece may write. Any other variable's spill array stays right.
    pub(super) written: FxHashSet<Reg>,
}

/// Emits the [`Entry`](crate::abi::Entry) for the piece that starts at `cut`.
pub(super) fn emit<'a>(
    b: &'a mut FunctionBuilder,
    plan: &'a Plan,
    cut: usize,
    links: Links<'a>,
    over_blocks: bool,
) -> Vectors {
    let (mut emitter, [first, end]) = Emitter::new(b, plan, cut, links);
    let loops = emitter.open_loops(first, end, over_blocks);
    emitter.body(cut);

    let Emitter { b, next_thread, abandon, vectors, .. } = emitter;
    enter(b, next_thread);
    loops.into_iter().rev().for_each(|open| open.close(b, 1));
    let finished = b.ins().iconst(types::I64, 1);
    b.ins().return_(&[finished]);
    enter(b, abandon);
    let abandoned = b.ins().iconst(types::I64, 0);
    b.ins().return_(&[abandoned]);
    vectors
}

impl<'a, 'f> Emitter<'a, 'f> {
    /// Starts the function, and gives the range that it is to run.
    pub(super) fn new(
        b: &'a mut FunctionBuilder<'f>,
        plan: &'a Plan,
        cut: usize,
        links: Links<'a>,
    ) -> (Self, [Value; 2]) {
        let [start, next_thread, abandon] = [(); 3].map(|()| b.create_block());
        b.set_cold_block(abandon);
        b.append_block_params_for_function_params(start);
        enter(b, start);
        let [launch, frame, first, end] = std::array::from_fn(|index| b.block_params(start)[index]);
        let thread = b.ins().iconst(types::I64, 0);
        let turns = b.declare_var(types::I32);
        let emitter = Self {
            b,
            plan,
            links,
            launch,
            frame,
            record: frame,
            block_x: None,
            thread,
            start,
            abandon,
            next_thread,
            stores_states: plan.graph.is_cut() && plan.graph.cuts[cut].then.is_none(),
            turns,
            values: FxHashMap::default(),
            variables: FxHashMap::default(),
            fixed: FxHashMap::default(),
            vectors: Vectors::default(),
            written: FxHashSet::default(),
        };
        (emitter, [first, end])
    }

    fn open_loops(&mut self, first: Value, end: Value, over_blocks: bool) -> Vec<Loop> {
        if !over_blocks {
            let threads = Loop::open(self.b, first, end);
            self.thread = threads.index;
            let stride = self.plan.layout.record_stride as i64;
            let before = self.b.ins().imul_imm_u(self.thread, stride);
            self.record = self.b.ins().iadd(self.frame, before);
            return vec![threads];
        }
        let mut loops = vec![Loop::open(self.b, first, end)];
        self.block_x = Some(loops[0].index);
        self.poll();
        if let threads @ 2.. = self.plan.kernel.threads() {
            let end = self.b.ins().iconst(types::I64, i64::from(threads));
            loops.push(Loop::open(self.b, self.thread, end));
            self.thread = loops[1].index;
        }
        loops
    }

    /// One thread's way from a cut to the next.
    fn body(&mut self, cut: usize) {
        let graph = &self.plan.graph;
        let order = graph.piece(cut);
        self.resume(cut, &order);

        let mut blocks = Blocks::new(self.b, &order, |node| graph.nodes[node].end.successors());
        for &index in &order {
            let node = &graph.nodes[index];
            self.b.switch_to_block(blocks.of(index));
            if let Some(dst) = node.receives {
                let place = self.own_entry(offset_of!(Frame, results), 4);
                self.restore(dst, place);
            }
            node.insts.iter().for_each(|inst| self.instruction(inst));
            self.end(node.end, |node| blocks.of(node));
            blocks.reached(self.b, node.end.successors());
        }
    }

    /// Gives a value to each register that the nodes need from before the cut.
    fn resume(&mut self, cut: usize, nodes: &[usize]) {
        let registers = &self.plan.registers;
        let mut mentioned = FxHashSet::default();
        for &node in nodes {
            self.plan.graph.nodes[node].visit_registers(|reg, writes| {
                mentioned.insert(reg);
                if writes {
                    self.written.insert(reg);
                } else if let Class::Rematerialized(_) = registers.class(reg) {
                    // Here it dominates every use; Cranelift moves it to where it is needed.
                    self.get(reg.into());
                }
            });
        }
        if cut == 0 {
            // One that may be read unwritten would otherwise be carried from thread to thread.
            for &reg in
                mentioned.iter().filter(|&&it| matches!(registers.class(it), Class::Variable))
            {
                let zero = self.get(Operand::constant(self.type_of(reg), 0));
                self.set(reg, zero);
            }
        }
        for &reg in registers.live[cut].iter().filter(|reg| mentioned.contains(reg)) {
            let place = self.spill(reg);
            self.restore(reg, place);
        }
        self.reset_turns();
    }

    fn restore(&mut self, reg: Reg, (address, offset): Place) {
        let ty = self.type_of(reg);
        let value = self.b.ins().load(machine_type(ty), TRUSTED, address, offset);
        let value = if ty == Type::Bool { self.b.ins().band_imm_u(value, 1) } else { value };
        self.set(reg, value);
    }

    fn save(&mut self, operand: Operand, (address, offset): Place) {
        let value = self.get(operand);
        let value = as_lane(self.b, self.type_of(operand), value);
        self.b.ins().store(TRUSTED, value, address, offset);
    }

    fn end(&mut self, end: End, block_of: impl Fn(usize) -> Block) {
        match end {
            End::Jump(to) => {
                self.b.ins().jump(block_of(to), &[]);
            }
            End::Branch { condition, yes, no, no_leaves_loop } => {
                let condition = self.get(condition);
                self.branch(condition, block_of(yes), block_of(no), no_leaves_loop);
            }
            End::Exit => self.leave(EXITED),
            End::Cut(cut, op) => {
                op.into_iter().for_each(|op| self.post_operands(op));
                self.suspend(cut);
            }
            End::Turn { to, cut } => {
                let give_way = self.b.create_block();
                self.b.set_cold_block(give_way);
                let turns = self.b.use_var(self.turns);
                let turns = self.b.ins().iadd_imm_s(turns, -1);
                self.b.def_var(self.turns, turns);
                self.b.ins().brif(turns, block_of(to), &[], give_way, &[]);
                enter(self.b, give_way);
                if let Some(cut) = cut {
                    return self.suspend(cut);
                }
                self.b.ins().call(self.links.yield_core, &[]);
                self.reset_turns();
                self.b.ins().jump(block_of(to), &[]);
            }
        }
    }

    pub(super) fn branch(&mut self, condition: Value, yes: Block, no: Block, no_leaves_loop: bool) {
        if no_leaves_loop {
            branch_or_leave(self.b, condition, yes, no);
        } else {
            self.b.ins().brif(condition, yes, &[], no, &[]);
        }
    }

    fn reset_turns(&mut self) {
        let turns = if self.plan.graph.is_cut() { TURNS_PER_CUT } else { TURNS_PER_YIELD };
        let turns = self.b.ins().iconst(types::I32, turns);
        self.b.def_var(self.turns, turns);
    }

    /// Leaves a warp operation's operands where the scheduler reads them.
    fn post_operands(&mut self, op: &Op) {
        let mut operands = op.operands();
        if let Op::Match { value, .. } = *op {
            let key = self.get_as(value, Type::U64);
            let (address, offset) = self.own_entry(offset_of!(Frame, keys), 8);
            self.b.ins().store(TRUSTED, key, address, offset);
            operands.pop();
        }
        for (operand, array) in operands.into_iter().zip(OPERANDS) {
            let place = self.own_entry(array, 4);
            self.save(operand, place);
        }
    }

    fn suspend(&mut self, cut: usize) {
        for &reg in &self.plan.registers.live[cut] {
            if self.written.contains(&reg) {
                let place = self.spill(reg);
                self.save(reg.into(), place);
            }
        }
        self.leave(cut as u32);
    }

    fn leave(&mut self, state: u32) {
        if self.stores_states {
            let place = self.own_entry(offset_of!(Frame, states), 4);
            self.save(Operand::constant(Type::U32, state.into()), place);
        }
        self.b.ins().jump(self.next_thread, &[]);
    }

    /// This thread's element of an array in the frame, whose elements have this size.
    pub(super) fn own_entry(&mut self, array: usize, size: u32) -> Place {
        let before = self.b.ins().imul_imm_u(self.thread, i64::from(size));
        (self.b.ins().iadd(self.frame, before), array as i32)
    }

    /// Where this thread keeps a variable while it waits.
    pub(super) fn spill(&mut self, reg: Reg) -> Place {
        let start = self.plan.layout.spills[self.plan.registers.spill(reg)];
        self.own_entry(start as usize, spill_size(self.type_of(reg)))
    }

    pub(super) fn type_of(&self, operand: impl Into<Operand>) -> Type {
        self.plan.kernel.type_of(operand.into())
    }

    pub(super) fn get(&mut self, operand: Operand) -> Value {
        let reg = match operand {
            Operand::Const(value) => {
                return super::arithmetic::constant(self.b, value.ty, value.bits);
            }
            Operand::Reg(reg) => reg,
        };
        match self.plan.registers.class(reg) {
            Class::Variable => {
                let variable = self.variable(reg);
                self.b.use_var(variable)
            }
            Class::Rematerialized(op) if !self.values.contains_key(&reg) => {
                let value = self.compute(op, reg);
                self.values.insert(reg, value);
                value
            }
            Class::Rematerialized(_) | Class::Temporary => self.values[&reg],
        }
    }

    pub(super) fn get_as(&mut self, operand: Operand, to: Type) -> Value {
        let (from, value) = (self.type_of(operand), self.get(operand));
        cast(self.b, from, to, value)
    }

    pub(super) fn set(&mut self, reg: Reg, value: Value) {
        if let Class::Variable = self.plan.registers.class(reg) {
            let variable = self.variable(reg);
            self.b.def_var(variable, value);
        } else {
            self.values.insert(reg, value);
        }
    }

    fn variable(&mut self, reg: Reg) -> Variable {
        let ty = machine_type(self.type_of(reg));
        *self.variables.entry(reg).or_insert_with(|| self.b.declare_var(ty))
    }
}

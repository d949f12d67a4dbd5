//! Turns instructions into steps.

use std::{hash::Hash, sync::Arc};

use rustc_hash::FxHashMap;
use warpsafe_core::{
    AccessKind, Result,
    ir::{
        self, Address, ArrayId, AtomicOp, CheckKind, Combine, Inst, Kernel, MemoryOrder, Op,
        Operand, Reg, Scope, SiteId, Space, Storage, Terminator, Type,
    },
};

use super::{
    Access, Action, Atomic, Check, Code, Collective, Compute, Function, Meeting, Pc, Point,
    Register, Source, Spread, Step, Usage,
    allocation::{self, Allocation},
    control,
};
use crate::{lanes::WARP, memory::Memory};

pub(super) const NOTHING: Operand = Operand::constant(Type::U64, 0);
pub(super) const SWAP: Combine = Combine::Op(AtomicOp::Swap);

/// Numbers distinct values in the order of their first use.
struct Table<T> {
    items: Vec<T>,
    ids: FxHashMap<T, u32>,
}

impl<T: Copy + Eq + Hash> Table<T> {
    fn new() -> Self {
        Self { items: Vec::new(), ids: FxHashMap::default() }
    }

    fn id(&mut self, item: T) -> u32 {
        *self.ids.entry(item).or_insert_with(|| {
            self.items.push(item);
            self.items.len() as u32 - 1
        })
    }
}

pub(super) struct Decoder<'a> {
    pub(super) kernel: &'a Kernel,
    allocation: Allocation,
    constants: Table<u64>,
    points: Table<Point>,
    ordered: bool,
    schedule_dependent: bool,
    /// Whether the kernel has numbered barriers, which a plain one may then have to meet.
    numbered: bool,
    /// The arrays in which the order of atomic writes decides which value stays.
    replaced: Vec<ArrayId>,
    refusal: Option<warpsafe_core::Error>,
}

impl Code {
    pub(crate) fn new(kernel: Arc<Kernel>) -> Result<Self> {
        let foreign = || kernel.insts().filter_map(|inst| inst.op.foreign());
        let numbered = foreign().any(|op| matches!(op, ir::Foreign::Barrier { .. }));
        let partial = foreign().any(|op| {
            matches!(op, ir::Foreign::Barrier { threads, waits, .. } if threads.is_some() || !waits)
        });
        let control = control::find(&kernel);
        let mut decoder = Decoder {
            kernel: &kernel,
            allocation: allocation::assign(&kernel, &control.registers),
            constants: Table::new(),
            points: Table::new(),
            ordered: false,
            schedule_dependent: false,
            numbered,
            replaced: Vec::new(),
            refusal: None,
        };
        let lengths = kernel.blocks.iter().map(|block| block.insts.len() as Pc + 1);
        let starts: Vec<Pc> =
            lengths.scan(0, |next, length| Some(std::mem::replace(next, *next + length))).collect();
        let (mut steps, mut sites) = (Vec::new(), Vec::new());
        for block in &kernel.blocks {
            for (position, inst) in block.insts.iter().enumerate() {
                steps.push(decoder.step(inst, &block.insts[position + 1..]));
                sites.push(inst.site);
            }
            steps.push(match block.terminator {
                Terminator::Jump(to) => Step::Jump(starts[to.0 as usize]),
                Terminator::Branch { condition, yes, no } => Step::Branch {
                    condition: decoder.source(condition),
                    yes: starts[yes.0 as usize],
                    no: starts[no.0 as usize],
                },
                Terminator::Exit => Step::Exit,
            });
            sites.push(block.site);
        }

        let Decoder {
            allocation,
            constants,
            points,
            ordered,
            schedule_dependent,
            replaced,
            refusal,
            ..
        } = decoder;
        refusal.map_or(Ok(()), Err)?;
        let mut points = points.items;
        let global = |point: &Point| kernel.array(point.array).storage.space() == Space::Global;
        if points.iter().any(|point| global(point) && point.scope == Some(Scope::Block)) {
            // Where some atomics tell blocks apart, an update cannot stand for other blocks' ones.
            points.iter_mut().for_each(|point| point.observes &= !global(point));
        }
        let unused = |&controls| Usage { written: false, atomic: false, controls, narrowest: 4 };
        let mut usage: Vec<_> = control.arrays.iter().map(unused).collect();
        for point in &points {
            let usage = &mut usage[point.array.0 as usize];
            usage.written |= point.writes();
            usage.atomic |= point.scope.is_some();
            usage.narrowest = usage.narrowest.min(point.size);
        }
        let mut tables = FxHashMap::default();
        for (id, array) in kernel.arrays.iter().enumerate() {
            if let Storage::Constant(bytes) = &array.storage {
                let memory = Memory::new(bytes.len())?;
                memory.write(0, bytes);
                tables.insert(id, Arc::new(memory));
            }
        }
        let ordered = ordered && usage.iter().any(|usage| usage.atomic);
        // Even if its result is ignored, what an atomic read finds decides what it acquires.
        let reads = |point: &Point| point.scope.is_some() && !point.stores();
        let schedule_dependent = schedule_dependent
            // Which warps fill a barrier's count may depend on their order.
            || partial
            || ordered && points.iter().any(reads)
            || replaced.iter().any(|array| usage[array.0 as usize].controls);
        Ok(Self {
            steps,
            sites,
            constants: constants.items.iter().map(|&bits| [bits; WARP]).collect(),
            tables,
            usage,
            controls: allocation.controls,
            unset: allocation.unset,
            ordered: ordered || partial,
            schedule_dependent,
            points,
            kernel,
        })
    }
}

fn access_kind(op: &Op) -> AccessKind {
    match op {
        Op::Load { .. } => AccessKind::Read,
        Op::Store { .. } => AccessKind::Write,
        Op::AtomicLoad { .. } => AccessKind::AtomicRead,
        Op::AtomicStore { .. } => AccessKind::AtomicWrite,
        Op::Foreign(foreign) => match **foreign {
            ir::Foreign::VolatileLoad { .. } => AccessKind::AtomicRead,
            ir::Foreign::VolatileStore { .. } => AccessKind::AtomicWrite,
            ir::Foreign::AsyncStore { .. } => AccessKind::Write,
            _ => AccessKind::AtomicUpdate,
        },
        _ => AccessKind::AtomicUpdate,
    }
}

/// The access that a check of `index` at `site` is for: the next, if it has that index or site.
fn guarded(site: SiteId, index: Operand, rest: &[Inst]) -> Option<(ArrayId, AccessKind)> {
    const REACH: usize = 16;
    let (inst, at) = rest.iter().take(REACH).find_map(|inst| Some((inst, inst.op.address()?)))?;
    (inst.site == site || at.index == index).then(|| (at.array, access_kind(&inst.op)))
}

impl Decoder<'_> {
    pub(super) fn register(&self, reg: Reg) -> Register {
        self.allocation.of[reg.0 as usize]
    }

    pub(super) fn source(&mut self, operand: Operand) -> Source {
        match operand {
            Operand::Reg(reg) => Source::Register(self.register(reg)),
            Operand::Const(constant) => Source::Constant(self.constants.id(constant.bits)),
        }
    }

    fn step(&mut self, inst: &Inst, rest: &[Inst]) -> Step {
        let kernel = self.kernel;
        let ty = |operand: Operand| kernel.type_of(operand);
        match inst.op {
            Op::Argument { dst, index } => Step::Argument { dst: self.register(dst), index },
            Op::Special { dst, which } => Step::Special { dst: self.register(dst), which },
            Op::Move { dst, src } | Op::Bitcast { dst, src } => {
                self.compute(dst, &[src], Function::copy(), Spread::InPlace)
            }
            Op::Unary { dst, op, src } => {
                self.compute(dst, &[src], Function::unary(op, ty(src)), Spread::of_unary(op))
            }
            Op::Binary { dst, op, lhs, rhs } => {
                let spread = Spread::of_binary(op, ty(lhs));
                self.compute(dst, &[lhs, rhs], Function::binary(op, ty(lhs)), spread)
            }
            Op::MulAdd { dst, a, b, c } => {
                self.compute(dst, &[a, b, c], Function::mul_add(ty(a)), Spread::All)
            }
            Op::Compare { dst, op, lhs, rhs } => self.compute(
                dst,
                &[lhs, rhs],
                Function::compare(op, ty(lhs)),
                Spread::of_comparison(op, ty(lhs)),
            ),
            Op::Select { dst, condition, yes, no } => {
                self.compute(dst, &[condition, yes, no], Function::select(), Spread::Select)
            }
            Op::Cast { dst, src } => {
                let (from, to) = (ty(src), ty(dst.into()));
                let spread =
                    if from.is_float() || to.is_float() { Spread::All } else { Spread::Along };
                self.compute(dst, &[src], Function::cast(from, to), spread)
            }
            Op::Load { ref dsts, at } => {
                let action = Action::Load(dsts.iter().map(|&dst| self.register(dst)).collect());
                self.access(inst, at, ty(dsts[0].into()), action)
            }
            Op::Store { at, ref values } => {
                let action =
                    Action::Store(values.iter().map(|&value| self.source(value)).collect());
                self.access(inst, at, ty(values[0]), action)
            }
            Op::AtomicLoad { dst, at, order, scope } => {
                let action = self.atomic(Some(dst), None, None, order, scope);
                self.access(inst, at, ty(dst.into()), action)
            }
            Op::AtomicStore { at, value, order, scope } => {
                let action = self.atomic(None, Some((SWAP, value)), None, order, scope);
                self.access(inst, at, ty(value), action)
            }
            Op::AtomicUpdate { dst, op, at, value, order, scope } => {
                let action =
                    self.atomic(Some(dst), Some((Combine::Op(op), value)), None, order, scope);
                self.access(inst, at, ty(value), action)
            }
            Op::CompareExchange { dst, at, expected, new, order, scope } => {
                let write = Some((SWAP, new));
                let action = self.atomic(Some(dst), write, Some(expected), order, scope);
                self.access(inst, at, ty(new), action)
            }
            Op::Fence { order, scope } => {
                self.ordered = true;
                Step::Fence { order, scope }
            }
            Op::BlockBarrier if self.numbered => self.barrier_zero(),
            Op::BlockBarrier => Step::Barrier,
            Op::WarpBarrier { mask } => {
                self.collective(Meeting::Barrier, None, [mask, NOTHING, NOTHING])
            }
            Op::Shuffle { dst, mode, mask, value, lane } => {
                self.collective(Meeting::Shuffle(mode), Some(dst), [mask, value, lane])
            }
            Op::Vote { dst, mode, mask, value } => {
                self.collective(Meeting::Vote(mode), Some(dst), [mask, value, NOTHING])
            }
            Op::Match { dst, mask, value } => {
                self.collective(Meeting::Match, Some(dst), [mask, value, NOTHING])
            }
            Op::Sleep { .. } | Op::Prefetch { .. } => Step::Sleep,
            Op::Check { ok, ref kind, values } => Step::Check(Box::new(Check {
                ok: self.source(ok),
                kind: kind.clone(),
                values: values.map(|value| self.source(value)),
                guards: guarded(inst.site, values[0], rest).filter(|_| *kind == CheckKind::Index),
            })),
            Op::Poll => Step::Poll,
            Op::Foreign(ref foreign) => self.foreign(inst, foreign),
            _ => self.refuse(inst),
        }
    }

    /// Notes an instruction that the simulator does not know. The step never runs.
    pub(super) fn refuse(&mut self, inst: &Inst) -> Step {
        self.refusal.get_or_insert_with(|| self.kernel.unsupported(inst));
        Step::Sleep
    }

    pub(super) fn compute(
        &mut self,
        dst: Reg,
        given: &[Operand],
        function: Function,
        spread: Spread,
    ) -> Step {
        let operands = std::array::from_fn(|n| self.source(*given.get(n).unwrap_or(&NOTHING)));
        let ty = self.kernel.type_of(dst.into());
        Step::Compute(Compute { dst: self.register(dst), operands, function, spread, ty })
    }

    pub(super) fn atomic(
        &mut self,
        dst: Option<Reg>,
        write: Option<(Combine, Operand)>,
        expected: Option<Operand>,
        order: MemoryOrder,
        scope: Scope,
    ) -> Action {
        self.ordered |= order != MemoryOrder::Relaxed;
        self.schedule_dependent |= dst.is_some_and(|dst| self.allocation.read[dst.0 as usize]);
        Action::Atomic(Atomic {
            dst: dst.map(|dst| self.register(dst)),
            write: write.map(|(op, value)| (op, self.source(value))),
            expected: expected.map(|expected| self.source(expected)),
            order,
            scope,
        })
    }

    pub(super) fn access(&mut self, inst: &Inst, at: Address, ty: Type, action: Action) -> Step {
        let (count, scope) = match &action {
            Action::Load(dsts) => (dsts.len(), None),
            Action::Store(values) | Action::AsyncStore(values) => (values.len(), None),
            Action::Atomic(atomic) => (1, Some(atomic.scope)),
        };
        let (kind, size) = (access_kind(&inst.op), count * ty.size() as usize);
        if let Action::Atomic(Atomic { write: Some((Combine::Op(AtomicOp::Swap), _)), .. }) = action
        {
            self.replaced.push(at.array);
        }
        // With its result ignored, an update may be PTX's `red`, which observes nothing.
        let observes = kind == AccessKind::AtomicUpdate
            && inst.op.results().iter().any(|dst| self.allocation.read[dst.0 as usize]);
        let (site, array) = (inst.site, at.array);
        let volatile = matches!(
            inst.op.foreign(),
            Some(ir::Foreign::VolatileLoad { .. } | ir::Foreign::VolatileStore { .. })
        );
        let lockstep = volatile && self.kernel.array(array).storage.space() == Space::Shared;
        let point = Point { site, array, kind, scope, size, observes, volatile, lockstep };
        let point = self.points.id(point);
        let (index, stride, offset) = (self.source(at.index), at.stride, at.offset as u64);
        Step::Access(Box::new(Access { point, index, stride, offset, ty, action }))
    }

    pub(super) fn collective(
        &mut self,
        kind: Meeting,
        dst: Option<Reg>,
        operands: [Operand; 3],
    ) -> Step {
        let [mask, value, lane] = operands.map(|operand| self.source(operand));
        let dst = dst.map_or(0, |dst| self.register(dst));
        Step::Collective(Collective { kind, dst, mask, value, lane })
    }
}

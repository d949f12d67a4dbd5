//! Turns instructions into steps.

use std::{hash::Hash, sync::Arc};

use rustc_hash::{FxHashMap, FxHashSet};
use warpsafe_core::{
    AccessKind, Result,
    ir::{
        self, Address, ArrayId, AtomicOp, CheckKind, Combine, Duration, Inst, Kernel, MemoryOrder,
        Op, Operand, Phase, Proxy, Queue, Reg, Scope, SiteId, Space, Storage, Terminator, Type,
        Way,
    },
};

use super::{
    Access, Action, Atomic, Check, Code, Collective, Compute, Function, Meeting, Pc, Point,
    Register, Source, Spread, Step, Unit, Usage,
    allocation::{self, Allocation},
    flow, is_atomic,
    polling::Polling,
    statements::Statements,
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
    has_unpolled_lags: bool,
    usage: Vec<Usage>,
    polling: Polling,
    /// The addresses of the reads that poll.
    polled: FxHashSet<(ArrayId, u64, u64)>,
    statements: Statements<'a>,
    /// The block at hand, and the position in it.
    at: (usize, usize),
    refusal: Option<warpsafe_core::Error>,
}

impl Code {
    pub(crate) fn new(kernel: Arc<Kernel>) -> Result<Self> {
        let foreign = || kernel.insts().filter_map(|inst| inst.op.foreign());
        let numbered = foreign().any(|op| matches!(op, ir::Foreign::Barrier { .. }))
            || kernel.insts().any(|inst| matches!(inst.op, Op::CountingBarrier { .. }));
        let is_pipelined = kernel.cluster_size != [1; 3]
            || foreign().any(|op| {
                matches!(
                    op,
                    ir::Foreign::Bulk(_) | ir::Foreign::Phase { .. } | ir::Foreign::Signal(_)
                )
            });
        let partial = is_pipelined || foreign().any(|op| {
            matches!(op, ir::Foreign::Barrier { threads, waits, .. } if threads.is_some() || !waits)
        });
        let control = flow::control_slice(&kernel);
        let (control, arrays) = control.split_at(kernel.registers.len());
        let unused = |&controls| Usage { controls, narrowest: 4, ..Usage::default() };
        let mut decoder = Decoder {
            kernel: &kernel,
            allocation: allocation::assign(&kernel, control),
            constants: Table::new(),
            points: Table::new(),
            ordered: false,
            schedule_dependent: false,
            numbered,

            has_unpolled_lags: false,
            usage: arrays[..kernel.arrays.len()].iter().map(unused).collect(),
            polling: Polling::new(&kernel),
            polled: FxHashSet::default(),
            statements: Statements::new(&kernel),
            at: (0, 0),
            refusal: None,
        };
        for Inst { op, site } in kernel.insts().filter(|inst| inst.op.reads_memory()) {
            let at = op.address().filter(|at| decoder.polling.polls(*site, at.array));
            decoder.polled.extend(at.map(|at| decoder.statements.key(at)));
        }
        let lengths = kernel.blocks.iter().map(|block| block.insts.len() as Pc + 1);
        let starts: Vec<Pc> =
            lengths.scan(0, |next, length| Some(std::mem::replace(next, *next + length))).collect();
        let (mut steps, mut sites) = (Vec::new(), Vec::new());
        for (id, block) in kernel.blocks.iter().enumerate() {
            for (position, inst) in block.insts.iter().enumerate() {
                decoder.at = (id, position);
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

        let Decoder { allocation, constants, points, ordered, usage, has_unpolled_lags, .. } =
            decoder;
        decoder.refusal.map_or(Ok(()), Err)?;
        let mut points = points.items;
        let global = |point: &Point| kernel.array(point.array).storage.space() == Space::Global;
        let is_narrow = |point: &Point| point.scope.is_some_and(|it| it < Scope::Device);
        if points.iter().any(|point| global(point) && is_narrow(point)) {
            // Where some atomics tell blocks apart, an update cannot stand for other blocks' ones.
            points.iter_mut().for_each(|point| point.observes &= !global(point));
        }
        let reads = |point: &Point| point.scope.is_some() && !point.stores();
        let gathered =
            FxHashSet::from_iter(points.iter().filter(|it| reads(it)).map(|it| it.array));
        points
            .iter_mut()
            .for_each(|it| it.is_gathered = it.scope.is_some() && gathered.contains(&it.array));
        let mut tables = FxHashMap::default();
        for (id, array) in kernel.arrays.iter().enumerate() {
            if let Storage::Constant(bytes) = &array.storage {
                let memory = Memory::new(bytes.len())?;
                memory.write(0, bytes)?;
                tables.insert(id, Arc::new(memory));
            }
        }
        let ordered = ordered && usage.iter().any(|usage| usage.atomic);
        // Even if its result is ignored, what an atomic read finds decides what it acquires.
        let schedule_dependent = decoder.schedule_dependent
            // Which warps fill a barrier's count may depend on their order.
            || partial
            || ordered && points.iter().any(reads);
        let has_active_mask = foreign().any(|op| matches!(op, ir::Foreign::ActiveMask { .. }));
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
            has_active_mask,
            is_pipelined,
            looks_back: kernel.of_toolkit
                && points.iter().any(|it| it.kind == AccessKind::AtomicRead),
            has_unpolled_lags,
            has_tickets: kernel.language == ir::Language::Cuda
                && points.iter().any(|it| it.volatile || it.scope == Some(Scope::Block)),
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
            ir::Foreign::Load { .. } => AccessKind::Read,
            ir::Foreign::Bulk(ir::Bulk { way: Way::Read, .. }) => AccessKind::Read,
            ir::Foreign::AsyncStore { .. }
            | ir::Foreign::Bulk(ir::Bulk { way: Way::Write, .. })
            | ir::Foreign::Phase { action: Phase::Init | Phase::Invalidate { .. }, .. } => {
                AccessKind::Write
            }
            ir::Foreign::Phase { action: Phase::Test { .. }, .. } => AccessKind::AtomicRead,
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
            Op::Compare { dst, op, lhs, rhs } => {
                let retries = self.polling.retries(&inst.op);
                let spread =
                    if retries { Spread::Nowhere } else { Spread::of_comparison(op, ty(lhs)) };
                self.compute(dst, &[lhs, rhs], Function::compare(op, ty(lhs)), spread)
            }
            Op::Select { dst, condition, yes, no } => {
                self.compute(dst, &[condition, yes, no], Function::select(), Spread::Select)
            }
            Op::Cast { dst, src } => {
                let (from, to) = (ty(src), ty(dst.into()));
                let spread =
                    if from.is_integer() && to.is_integer() { Spread::Along } else { Spread::All };
                self.compute(dst, &[src], Function::cast(from, to), spread)
            }
            Op::Load { ref dsts, at } => self.load(inst, at, dsts),
            Op::Store { at, ref values } => {
                let piece = self.statements.piece(self.at.0, self.at.1);
                let sources = values.iter().map(|&value| self.source(value)).collect();
                self.access(inst, at, ty(values[0]), Action::Store(sources, piece))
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
            Op::CountingBarrier { dst } => {
                let (number, yes) =
                    (Operand::constant(Type::U32, 0), Operand::constant(Type::Bool, 1));
                let (threads, count) = (None, Some((dst, yes)));
                let barrier =
                    ir::Foreign::Barrier { number, threads, aligned: true, waits: true, count };
                self.foreign(inst, &barrier)
            }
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
                values: kind.reported(&values).iter().map(|&value| self.source(value)).collect(),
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

    pub(super) fn load(&mut self, inst: &Inst, at: Address, dsts: &[Reg]) -> Step {
        let action = Action::Load(dsts.iter().map(|&dst| self.register(dst)).collect());
        self.access(inst, at, self.kernel.type_of(dsts[0].into()), action)
    }

    pub(super) fn atomic(
        &mut self,
        dst: Option<Reg>,
        write: Option<(Combine, Operand)>,
        expected: Option<Operand>,
        order: MemoryOrder,
        scope: Scope,
    ) -> Action {
        let (insts, position) = (&self.kernel.blocks[self.at.0].insts, self.at.1);
        let Inst { op, site } = &insts[position];
        // The reader takes a vector element by element.
        let is_element = |other: Option<&Inst>| {
            let other = other.filter(|it| it.site == *site && is_atomic(&it.op));
            let pair = other.and_then(|it| it.op.address()).zip(op.address());
            self.kernel.language == ir::Language::Cuda
                && pair.is_some_and(|(a, b)| {
                    (a.array, a.index) == (b.array, b.index) && a.offset.abs_diff(b.offset) <= 8
                })
        };
        let follows = is_element(insts[..position].last());
        let is_used = dst.is_some_and(|dst| self.allocation.read[dst.0 as usize]);
        let is_data = matches!(op.foreign(), Some(ir::Foreign::VolatileLoad { at, .. }) if !self.polling.polls(*site, at.array));
        let lags = is_used
            && write.is_none()
            && !is_data
            && !follows
            && !is_element(insts.get(position + 1));
        self.ordered |= order != MemoryOrder::Relaxed;
        self.schedule_dependent |= is_used;
        Action::Atomic(Atomic {
            dst: dst.map(|dst| self.register(dst)),
            write: write.map(|(op, value)| (op, self.source(value))),
            expected: expected.map(|expected| self.source(expected)),
            retries: self.polling.retries(op),
            order,
            scope,
            lags,
            follows,
        })
    }

    pub(super) fn access(&mut self, inst: &Inst, at: Address, ty: Type, action: Action) -> Step {
        let (Inst { op, site }, array) = (inst, at.array);
        let (kind, is_guess) = (access_kind(op), self.polling.is_guess(op));
        let (count, scope) = match &action {
            Action::Load(dsts) => (dsts.len(), is_guess.then_some(Scope::System)),
            Action::Store(values, _) | Action::AsyncStore(values) => (values.len(), None),
            Action::Atomic(atomic) => (1, Some(atomic.scope)),
            Action::Bulk(_) | Action::Phase(..) => (
                1,
                (!matches!(kind, AccessKind::Read | AccessKind::Write)).then_some(Scope::Device),
            ),
        };
        let mut point = Point {
            site: *site,
            array,
            kind,
            scope,
            size: count * ty.size() as usize,
            // With its result ignored, an update may be PTX's `red`, which observes nothing.
            observes: kind == AccessKind::AtomicUpdate
                && op.results().iter().any(|dst| self.allocation.read[dst.0 as usize]),
            volatile: is_guess,
            polls: op.reads_memory() && is_atomic(op) && self.polling.polls(*site, array),
            is_gathered: false,
            writes_back: false,
            read_only: false,
            asynchronous: false,
            counts_warps: false,
            is_unheard: false,
            unit: Unit::Thread,
            proxy: None,
        };
        match op.foreign() {
            Some(ir::Foreign::VolatileLoad { .. }) => point.volatile = true,
            Some(ir::Foreign::VolatileStore { value, .. }) => {
                let statement = &self.kernel.blocks[self.at.0].insts[..=self.at.1];
                // The thread may have no need to poll it this time.
                (point.volatile, point.polls) =
                    (true, self.polled.contains(&self.statements.key(&at)));
                point.writes_back = value.reg().is_some() && self.statements.writes_back(statement);
            }
            Some(ir::Foreign::Load { constant: Duration::Launch, .. }) => point.read_only = true,
            Some(ir::Foreign::Load { constant: Duration::TensorMap, .. }) => {
                point.proxy = Some(Proxy::TensorMap)
            }
            Some(&ir::Foreign::Phase { action, .. }) => {
                (point.unit, point.observes) = (Unit::Barrier, false);
                point.counts_warps = action == Phase::Invalidate { of_toolkit: true };
                point.is_unheard = matches!(
                    action,
                    Phase::Expect | Phase::Complete | Phase::Arrive { releases: false, .. }
                );
            }
            Some(ir::Foreign::Bulk(bulk)) => {
                let is_shared = self.kernel.space_of(at) == Space::Shared;
                point.proxy = bulk.is_proxied.then_some(if is_shared {
                    Proxy::Shared
                } else {
                    Proxy::Global
                });
                point.unit = match bulk.queue {
                    None => Unit::Attached,
                    Some(Queue::Products) => Unit::Product,
                    Some(_) => Unit::Grouped,
                };
            }
            Some(ir::Foreign::Load { .. } | ir::Foreign::AsyncStore { .. }) => {
                point.asynchronous = true
            }
            _ => {}
        }

        let usage = &mut self.usage[array.0 as usize];
        usage.written |= point.writes();
        usage.stored_sizes |=
            if (kind, point.unit) == (AccessKind::Write, Unit::Thread) { point.size } else { 0 };
        usage.atomic |= scope.is_some() && point.unit != Unit::Barrier;
        usage.order_dependent |= scope.is_some() && point.unit == Unit::Grouped;
        usage.volatile |= point.volatile;
        usage.asynchronous |= point.asynchronous;
        usage.narrowest = usage.narrowest.min(point.size);
        if let Action::Atomic(Atomic { write, lags, .. }) = &action {
            usage.lags |= lags;
            self.has_unpolled_lags |= *lags && !point.polls;
            if let Some((with, _)) = write {
                let commutes =
                    ty.is_integer() && matches!(with, Combine::Op(op) if op.binary().is_some());
                usage.order_dependent |= !commutes;
                // The order of these decides a value that control flow depends on.
                self.schedule_dependent |= usage.controls && *with == SWAP;
            }
        }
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

//! Checks and polls, and how a kernel tells the host of a fault.
//!
//! A thread that fails a check cannot leave, since a barrier needs it. It comes along with no effect.
//! At the end of the piece it sets its launch's bit, and the one thread that found the bit clear fills
//! in the launch's record.

use std::mem::offset_of;

use spirv::Op as Code;
use warpsafe_core::{
    Fault, Finding, Report,
    ir::{BinaryOp, CheckKind, Comparison, Inst, InstBuilder, Kernel, Op, Operand, Type, UnaryOp},
};

use super::{
    Emitter, Module, Variable,
    arguments::{SLOT, STATUS, UPSTREAM},
    long, word,
};

/// One poll in this many reads memory.
const POLL_PERIOD: u32 = 64;

/// In place of a check's number: the driver has cut loops short.
const CUT_SHORT: u32 = u32::MAX;

/// The device's memory that all kernels share.
#[repr(C)]
pub(crate) struct Status {
    /// What a thread that has ended loads, in place of what it must not.
    pub(super) harmless: [u64; 2],
    /// The bit of each slot that has faulted.
    pub(crate) faulted: [u32; 2],
    /// The address of a [`FaultRecord`] for each slot.
    pub(crate) records: u64,
    /// Sequentially consistent fences take their order from updates of this word.
    pub(super) turnstile: u64,
}

/// The first fault of a launch. All zeros say that there was none.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct FaultRecord {
    /// The failed check's place among the kernel's instructions, from 1.
    pub(crate) instruction: u64,
    values: [u64; CheckKind::MOST_VALUES],
}

impl FaultRecord {
    pub(crate) fn report(&self, kernel: &Kernel) -> Option<Report> {
        let (site, fault) = match kernel.insts().nth(self.instruction.checked_sub(1)? as usize) {
            Some(Inst { op: Op::Check { kind, .. }, site }) => {
                (*site, Fault::of_check(kind, self.values))
            }
            _ => {
                let message = "Mesa's software driver ends a warp's loops after 65535 turns in all; \
                               share the work among more threads, or use the CPU backend";
                (kernel.blocks[0].site, Fault::Assertion { message: message.into() })
            }
        };
        let finding = Finding::of_fault(kernel, site, fault);
        Some(Report::new(&kernel.name, vec![finding]))
    }
}

pub(super) struct Faults {
    pub(super) are_possible: bool,
    /// The words of the record, for the last check of this piece that the thread has made alive.
    latest: Vec<Operand>,
    /// Whether the thread was alive before the piece's first check, and after its last.
    alive: Option<[Operand; 2]>,
    polls: Variable,
}

impl Faults {
    pub(super) fn new(module: &mut Module, kernel: &Kernel, may_be_cut: bool) -> Self {
        let are_possible = may_be_cut || kernel.insts().any(|it| matches!(it.op, Op::Check { .. }));
        Self {
            are_possible,
            latest: Vec::new(),
            alive: None,
            polls: Variable::new(module, Type::U32),
        }
    }
}

impl Emitter<'_> {
    /// The address of a field of the [`Status`].
    pub(super) fn status(&mut self, offset: usize) -> Operand {
        let start = self.argument_long(STATUS);
        self.binary(BinaryOp::Add, start, long(offset as u64))
    }

    /// Whether this launch's bit was set. It may be `claimed` too.
    fn own_bit(&mut self, claimed: bool) -> Operand {
        let (slot, first) = (self.argument_word(SLOT), self.status(offset_of!(Status, faulted)));
        let bit = self.binary(BinaryOp::Shl, word(1), slot);
        let is_low = self.compare(Comparison::Lt, slot, word(32));
        let offset = self.select(is_low, long(0), long(4));
        let at = self.binary(BinaryOp::Add, first, offset);
        let old = match claimed {
            true => self.relaxed(Code::AtomicOr, at, &[bit]),
            false => self.relaxed(Code::AtomicLoad, at, &[]),
        };
        let own = self.binary(BinaryOp::And, old, bit);
        self.compare(Comparison::Ne, own, word(0))
    }

    /// The launches upstream have ended, so all threads decide alike.
    pub(super) fn return_if_spoiled(&mut self) {
        let upstream = self.argument_long(UPSTREAM);
        let has_any = self.compare(Comparison::Ne, upstream, long(0));
        let faulted = self.or_zero(has_any, |it| {
            let halves = [0, 4].map(|half| {
                let at = it.status(offset_of!(Status, faulted) + half);
                it.relaxed(Code::AtomicLoad, at, &[])
            });
            it.join(&halves, Type::U64)
        });
        let spoiled = self.binary(BinaryOp::And, faulted, upstream);
        let is_spoiled = self.compare(Comparison::Ne, spoiled, long(0));
        let (is_spoiled, yes, merge) = (self.id(is_spoiled), self.module.id(), self.module.id());
        self.module.effect(Code::SelectionMerge, &[merge, 0]);
        self.module.effect(Code::BranchConditional, &[is_spoiled, yes, merge]);
        self.module.label(yes);
        self.module.effect(Code::Return, &[]);
        self.module.label(merge);
    }

    pub(super) fn check(&mut self, ok: Operand, values: &[Operand], number: u32) {
        for (at, &value) in [word(number)].iter().chain(values).enumerate() {
            let value = if value.reg().is_some() { self.copy(value) } else { value };
            match self.faults.latest.get(at) {
                Some(&old) if old == value => {}
                Some(&old) => self.faults.latest[at] = self.select(self.alive, value, old),
                None => self.faults.latest.push(value),
            }
        }
        let before = self.faults.alive.map_or(self.alive, |[before, _]| before);
        self.alive = self.binary(BinaryOp::And, self.alive, ok);
        self.faults.alive = Some([before, self.alive]);
    }

    pub(super) fn poll(&mut self) {
        if !self.faults.are_possible {
            return;
        }
        let phase = self.count_turn(self.faults.polls, POLL_PERIOD);
        let is_due = self.compare(Comparison::Eq, phase, word(0));
        let has_faulted = self.or_zero(is_due, |it| it.own_bit(false));
        let goes_on = self.unary(UnaryOp::Not, has_faulted);
        self.alive = self.binary(BinaryOp::And, self.alive, goes_on);
    }

    /// Ends a piece.
    pub(super) fn claim_fault(&mut self) {
        let Some([before, after]) = self.faults.alive.take() else { return };
        let latest = std::mem::take(&mut self.faults.latest);
        let has_failed = self.binary(BinaryOp::Xor, before, after);
        self.when(has_failed, |it| {
            let is_late = it.own_bit(true);
            let is_first = it.unary(UnaryOp::Not, is_late);
            it.when(is_first, |it| it.write_record(&latest));
        });
    }

    /// Once a driver has cut one loop short it cuts all, so a last loop finds out.
    pub(super) fn check_loops(&mut self) {
        const TURNS: u32 = 4;
        let [turns, seen] = [(); 2].map(|()| Variable::new(&mut self.module, Type::U32));
        let unknown = self.unknown_zero();
        self.repeat(|it| {
            let (turn, before) = (it.count_turn(turns, TURNS), it.read(seen));
            let bit = it.binary(BinaryOp::Shl, word(1), turn);
            let now = it.binary(BinaryOp::Or, before, bit);
            it.write(seen, now);
            it.compare(Comparison::Ne, turn, unknown)
        });
        let seen = self.read(seen);
        let is_whole = self.compare(Comparison::Eq, seen, word((1 << TURNS) - 1));
        self.check(is_whole, &[], CUT_SHORT);
        self.claim_fault();
    }

    /// The host trusts the record only after the launch, so these stores need no order.
    fn write_record(&mut self, words: &[Operand]) {
        let (records, slot) = (self.status(offset_of!(Status, records)), self.argument_word(SLOT));
        let (records, slot) =
            (self.load_global(records, Type::U64, 1, false)[0], self.cast(slot, Type::U64));
        let before = self.binary(BinaryOp::Mul, slot, long(size_of::<FaultRecord>() as u64));
        let record = self.binary(BinaryOp::Add, records, before);
        for (at, &value) in (0..).step_by(8).zip(words) {
            let (at, value) =
                (self.binary(BinaryOp::Add, record, long(at)), self.cast(value, Type::U64));
            self.store_global(at, &[value]);
        }
    }
}

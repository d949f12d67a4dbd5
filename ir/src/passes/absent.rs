//! Makes it a fault to use what a shuffle gave for a lane that took no part.
//!
//! To discard such a value is no bug, and many kernels do. So each register that may hold one gets a
//! `Bool` beside it, its *poison*, which follows the value through arithmetic and further shuffles,
//! and is checked where the value decides a branch or an address, or is stored.

use rustc_hash::FxHashSet;

use super::{
    Expansion,
    narrow::{source_lane, thread_number, word},
};
use crate::{
    BinaryOp, CheckKind, Comparison, Inst, InstBuilder, Kernel, Op, Operand, Reg, ShuffleMode,
    SiteId, Type, UnaryOp, VoteMode, analysis,
};

const CLEAN: Operand = Operand::constant(Type::Bool, 0);

/// Guards the shuffles at these sites, unless all `lanes` of a warp are sure to take part in them.
pub fn guard_shuffles(kernel: &mut Kernel, sites: &[SiteId], lanes: u32) {
    let sites = FxHashSet::from_iter(sites);
    let is_guarded =
        |inst: &Inst| matches!(inst.op, Op::Shuffle { .. }) && sites.contains(&inst.site);
    if sites.is_empty() || all_take_part(kernel, lanes, is_guarded) {
        return;
    }
    let results = kernel.insts().filter(|inst| is_guarded(inst)).map(|inst| inst.op.results()[0]);
    let suspect = analysis::computed_from(&kernel.blocks, kernel.registers.len(), results);
    let (code, poisons) = (Expansion::new(&mut kernel.registers), Vec::new());
    let mut guard = Guard { code, poisons, lane: CLEAN, lanes };
    guard.start(&suspect, kernel.block_size);
    for block in &mut kernel.blocks {
        for inst in std::mem::take(&mut block.insts) {
            let poison = match inst.op {
                Op::Shuffle { mode, mask, value, lane, .. } if is_guarded(&inst) => {
                    guard.shuffle(mode, mask, value, lane)
                }
                _ => guard.before(&inst.op),
            };
            for dst in inst.op.results().iter().filter_map(|it| guard.poisons[it.0 as usize]) {
                guard.code.emit(Op::Move { dst, src: poison });
            }
            guard.code.emit(inst.op);
            block.insts.extend(guard.code.take(inst.site));
        }
        block.condition().into_iter().for_each(|condition| guard.require(condition.into()));
        block.insts.extend(guard.code.take(block.site));
    }
    super::simplify(kernel);
    super::compact::run(kernel);
}

/// Whether every lane of a whole warp comes to each of these shuffles at once, with a full mask.
fn all_take_part(kernel: &Kernel, lanes: u32, is_guarded: impl Fn(&Inst) -> bool) -> bool {
    analysis::whole_warps(kernel, lanes).is_some_and(|warps| {
        kernel.blocks.iter().zip(warps.is_whole).all(|(block, is_whole)| {
            let mut guarded = block.insts.iter().filter(|inst| is_guarded(inst));
            guarded.all(|inst| is_whole && inst.op.operands()[0] == word(u32::MAX))
        })
    })
}

struct Guard<'a> {
    code: Expansion<'a>,
    poisons: Vec<Option<Reg>>,
    lane: Operand,
    lanes: u32,
}

impl Guard<'_> {
    fn start(&mut self, suspect: &[bool], block_size: [u32; 3]) {
        let code = &mut self.code;
        self.poisons.extend(suspect.iter().map(|&is| is.then(|| code.copy(CLEAN).reg())?));
        let thread = thread_number(code, block_size);
        self.lane = code.binary(BinaryOp::And, thread, word(self.lanes - 1));
    }

    fn poison(&self, operand: Operand) -> Operand {
        operand.reg().and_then(|reg| self.poisons[reg.0 as usize]).map_or(CLEAN, Operand::from)
    }

    fn require(&mut self, operand: Operand) {
        if self.poison(operand) != CLEAN {
            let ok = self.code.unary(UnaryOp::Not, self.poison(operand));
            let values = [Operand::constant(Type::U64, 0); 2];
            self.code.emit(Op::Check { ok, kind: CheckKind::AbsentLane, values });
        }
    }

    /// Checks what an instruction uses, and gives the poison of its result.
    fn before(&mut self, op: &Op) -> Operand {
        let (mut any, mut operands) = (CLEAN, Vec::new());
        op.visit_reads(|reg| {
            operands.extend(self.poisons[reg.0 as usize].map(|_| Operand::from(reg)))
        });
        match *op {
            _ if operands.is_empty() => {}
            Op::Check { ok, .. } => self.require(ok),
            Op::Prefetch { .. } => {}
            _ if !op.is_pure() => operands.into_iter().for_each(|it| self.require(it)),
            Op::Select { condition, yes, no, .. } => {
                let chosen = self.code.select(condition, self.poison(yes), self.poison(no));
                any = self.code.binary(BinaryOp::Or, chosen, self.poison(condition));
            }
            _ => {
                for operand in operands {
                    any = self.code.binary(BinaryOp::Or, any, self.poison(operand));
                }
                if let Op::Binary { op, lhs, rhs, .. } = *op {
                    any = self.unless_deciding(any, op, lhs);
                    any = self.unless_deciding(any, op, rhs);
                }
            }
        }
        any
    }

    /// A result is clean if a clean operand decides it alone, as a zero does a product of integers.
    fn unless_deciding(&mut self, poison: Operand, op: BinaryOp, operand: Operand) -> Operand {
        let ty = self.code.type_of(operand);
        let deciding = match op {
            BinaryOp::And | BinaryOp::Mul if !ty.is_float() => 0,
            BinaryOp::Or => u64::MAX,
            _ => return poison,
        };
        let bits = self.code.cast(operand, ty.unsigned());
        let deciding = Operand::constant(ty.unsigned(), deciding & ty.mask());
        let differs = self.code.compare(Comparison::Ne, bits, deciding);
        let is_open = self.code.binary(BinaryOp::Or, differs, self.poison(operand));
        self.code.binary(BinaryOp::And, poison, is_open)
    }

    /// One vote says which lanes both take part and have a clean value.
    fn shuffle(
        &mut self,
        mode: ShuffleMode,
        mask: Operand,
        value: Operand,
        lane: Operand,
    ) -> Operand {
        self.require(mask);
        let (own, of_value, of_lane) = (self.lane, self.poison(value), self.poison(lane));
        let code = &mut self.code;
        let value = code.unary(UnaryOp::Not, of_value);
        let clean =
            code.compute(Type::U32, |dst| Op::Vote { dst, mode: VoteMode::Ballot, mask, value });
        let n = code.binary(BinaryOp::And, lane, word(self.lanes - 1));
        let source = source_lane(code, mode, [own, n], self.lanes);
        let bit = code.binary(BinaryOp::Shl, word(1), source);
        let found = code.binary(BinaryOp::And, clean, bit);
        let is_absent = code.compare(Comparison::Eq, found, word(0));
        code.binary(BinaryOp::Or, is_absent, of_lane)
    }
}

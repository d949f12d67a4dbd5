//! Replaces short branches by selects.
//!
//! Lanes cannot part at a select, data cannot make a processor mispredict it, and SIMD is found
//! only within a block.

use rustc_hash::FxHashMap;
use warpsafe_core::ir::{
    BinaryOp, Block, BlockId, Inst, Kernel, Op, Operand, Reg, Terminator, UnaryOp,
};

use super::graph::visit_reads;

/// The most instructions of both arms together, which will now always run.
const MAX_INSTS: usize = 16;

/// Gives a kernel that computes the same bits. The blocks that went are left unreachable.
pub(crate) fn flatten(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    let mut edges_to = vec![0; kernel.blocks.len()];
    for next in kernel.blocks.iter().flat_map(|block| block.terminator.successors()) {
        edges_to[next.0 as usize] += 1;
    }
    let escapes = escaping(&kernel);
    let mut flattener = Flattener { kernel: &mut kernel, edges_to, escapes };
    // Backwards, so that inner branches go first.
    for head in (0..flattener.kernel.blocks.len()).rev() {
        flattener.select_in(head);
    }
    for head in 0..flattener.kernel.blocks.len() {
        while flattener.absorb_next(head) {}
    }
    kernel
}

/// For each register, whether some block reads it before writing it.
fn escaping(kernel: &Kernel) -> Vec<bool> {
    let count = kernel.registers.len();
    let (mut escapes, mut written_in) = (vec![false; count], vec![usize::MAX; count]);
    for (index, block) in kernel.blocks.iter().enumerate() {
        for inst in &block.insts {
            visit_reads(&inst.op, |Reg(reg)| {
                escapes[reg as usize] |= written_in[reg as usize] != index;
            });
            inst.op.results().iter().for_each(|reg| written_in[reg.0 as usize] = index);
        }
        if let Terminator::Branch { condition: Operand::Reg(Reg(reg)), .. } = block.terminator {
            escapes[reg as usize] |= written_in[reg as usize] != index;
        }
    }
    escapes
}

struct Flattener<'k> {
    kernel: &'k mut Kernel,
    edges_to: Vec<u32>,
    /// The registers that are added here have no entry, and never escape.
    escapes: Vec<bool>,
}

impl Flattener<'_> {
    fn select_in(&mut self, head: usize) -> Option<()> {
        let Terminator::Branch { condition, yes, no } = self.kernel.blocks[head].terminator else {
            return None;
        };
        let (join, arms) = match [yes, no].map(|arm| self.after_arm(head, arm)) {
            [Some(one), Some(other)] if one == other => (one, [Some(yes), Some(no)]),
            [Some(join), _] if join == no => (no, [Some(yes), None]),
            [_, Some(join)] if join == yes => (yes, [None, Some(no)]),
            _ => return None,
        };
        let insts = arms.iter().flatten().flat_map(|arm| &self.kernel.blocks[arm.0 as usize].insts);
        // The selects follow each other, so none may write the condition.
        if insts.clone().count() > MAX_INSTS
            || insts.clone().any(|inst| Some(inst.op.results()[0]) == condition.reg())
        {
            return None;
        }

        let names = arms.map(|arm| arm.map(|arm| self.hoist(arm, head)).unwrap_or_default());
        let mut written: Vec<Reg> = names.iter().flat_map(|names| names.keys().copied()).collect();
        written.retain(|reg| self.escapes.get(reg.0 as usize) == Some(&true));
        written.sort_unstable();
        written.dedup();
        let block = &mut self.kernel.blocks[head];
        for dst in written {
            let [yes, no] = names.each_ref().map(|names| (*names.get(&dst).unwrap_or(&dst)).into());
            block.insts.push(Inst { op: Op::Select { dst, condition, yes, no }, site: block.site });
        }
        block.terminator = Terminator::Jump(join);
        self.edges_to[join.0 as usize] -= 1;
        Some(())
    }

    /// Where a block goes on, if only `head` leads to it and it may run when it need not.
    fn after_arm(&mut self, head: usize, BlockId(arm): BlockId) -> Option<BlockId> {
        let arm = arm as usize;
        if arm <= head || self.edges_to[arm] != 1 {
            return None;
        }
        while self.kernel.blocks[arm].insts.len() <= MAX_INSTS && self.absorb_next(arm) {}
        let block = &self.kernel.blocks[arm];
        let Terminator::Jump(next) = block.terminator else { return None };
        (next.0 as usize > arm && block.insts.iter().all(|inst| is_cheap(&inst.op))).then_some(next)
    }

    /// Moves an arm to the end of `head`, where it writes new registers. Gives those by the old.
    fn hoist(&mut self, BlockId(arm): BlockId, head: usize) -> FxHashMap<Reg, Reg> {
        let mut names = FxHashMap::<Reg, Reg>::default();
        for mut inst in self.take(arm as usize).insts {
            inst.op.visit_operands_mut(|operand| {
                if let Some(&name) = operand.reg().and_then(|reg| names.get(&reg)) {
                    *operand = name.into();
                }
            });
            let (dst, registers) = (&mut inst.op.results_mut()[0], &mut self.kernel.registers);
            let old = std::mem::replace(dst, Reg(registers.len() as u32));
            registers.push(registers[old.0 as usize]);
            names.insert(old, *dst);
            self.kernel.blocks[head].insts.push(inst);
        }
        names
    }

    /// Appends the block that `head` jumps to, if nothing else leads there. Each edge keeps its
    /// direction, since that is what marks a loop.
    fn absorb_next(&mut self, head: usize) -> bool {
        let Terminator::Jump(BlockId(next)) = self.kernel.blocks[head].terminator else {
            return false;
        };
        let next = next as usize;
        let turns_round = |to: &BlockId| (head + 1..=next).contains(&(to.0 as usize));
        if next <= head
            || self.edges_to[next] != 1
            || self.kernel.blocks[next].terminator.successors().iter().any(turns_round)
        {
            return false;
        }
        let Block { insts, terminator, site } = self.take(next);
        let block = &mut self.kernel.blocks[head];
        block.insts.extend(insts);
        (block.terminator, block.site) = (terminator, site);
        true
    }

    fn take(&mut self, index: usize) -> Block {
        let block = &mut self.kernel.blocks[index];
        let empty = Block { insts: Vec::new(), terminator: Terminator::Exit, site: block.site };
        std::mem::replace(block, empty)
    }
}

fn is_cheap(op: &Op) -> bool {
    use {
        BinaryOp::{Div, Rem},
        UnaryOp::Sqrt,
    };
    op.is_pure() && !matches!(op, Op::Binary { op: Div | Rem, .. } | Op::Unary { op: Sqrt, .. })
}

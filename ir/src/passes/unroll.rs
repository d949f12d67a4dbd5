//! Unrolls the short `for` loops that the user did not ask to have unrolled.
//!
//! How long a body is, is known only once it has been traced. So this copies the blocks of the
//! finished loop, with the counter a constant in each copy, and leaves the folding to the passes.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::{Block, BlockId, Kernel, Op, Operand, Reg, Terminator};

/// A loop with more turns stays a loop.
pub const MOST_TURNS: u64 = 32;

/// So does one whose copies would have more instructions than this, moves aside.
const MOST_INSTRUCTIONS: usize = 512;

/// A loop whose counter takes the values `0, step, ...`, at most `turns` of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShortLoop {
    /// The first block.
    pub header: BlockId,
    /// The last block, and the only one that jumps back.
    pub latch: BlockId,
    /// Read only before its one write in a turn.
    pub counter: Reg,
    /// What a turn adds to the counter.
    pub step: u64,
    /// The most turns.
    pub turns: u64,
}

impl ShortLoop {
    fn blocks(&self) -> RangeInclusive<usize> {
        self.header.0 as usize..=self.latch.0 as usize
    }

    /// Copies of a barrier or of a warp operation would be other places for threads to meet at.
    fn is_worth_unrolling(&self, kernel: &Kernel) -> bool {
        let ops = || kernel.blocks[self.blocks()].iter().flat_map(|it| &it.insts).map(|it| &it.op);
        let is_plain = |op: &Op| {
            op.is_pure() || matches!(op, Op::Load { .. } | Op::Store { .. } | Op::Check { .. })
        };
        let holds_a_loop = (self.header.0..self.latch.0).any(|id| {
            kernel.blocks[id as usize].terminator.successors().iter().any(|to| to.0 <= id)
        });
        let size = ops().filter(|op| !matches!(op, Op::Move { .. })).count();
        !holds_a_loop && ops().all(is_plain) && size * self.turns as usize <= MOST_INSTRUCTIONS
    }

    /// Appends one turn, whose blocks already have the ids of the first. Those that are `local`
    /// to the loop become new registers, so that each still has one write.
    fn copy_turn(
        &self,
        turn: u64,
        body: &[Block],
        is_local: impl Fn(Reg) -> bool,
        kernel: &mut Kernel,
    ) {
        let (header, len) = (self.header.0, body.len() as u32);
        let counter = Operand::constant(kernel.type_of(self.counter.into()), turn * self.step);
        let (registers, mut names) = (&mut kernel.registers, FxHashMap::default());
        let mut rename = |reg: &mut Reg| {
            if is_local(*reg) {
                let ty = registers[reg.0 as usize];
                *reg = *names.entry(*reg).or_insert_with(|| super::new_register(registers, ty));
            }
        };
        for mut block in body.iter().cloned() {
            block.insts.iter_mut().flat_map(|inst| inst.op.results_mut()).for_each(&mut rename);
            let mut read = |operand: &mut Operand| match operand {
                Operand::Reg(reg) if *reg == self.counter => *operand = counter,
                Operand::Reg(reg) => rename(reg),
                Operand::Const(_) => {}
            };
            block.insts.iter_mut().for_each(|inst| inst.op.visit_operands_mut(&mut read));
            if let Terminator::Branch { condition, .. } = &mut block.terminator {
                read(condition);
            }
            block.terminator.retarget(|to| match to.0 - header {
                0 => BlockId(header + (turn as u32 + 1) * len),
                ahead if ahead < len => BlockId(to.0 + turn as u32 * len),
                _ => to,
            });
            kernel.blocks.push(block);
        }
    }
}

/// Inner loops go first, after which the loops around them may be short enough too.
pub fn unroll(kernel: &mut Kernel, mut loops: Vec<ShortLoop>) {
    loops.sort_by_key(|short| short.header);
    loop {
        let chosen: Vec<_> = loops.extract_if(.., |it| it.is_worth_unrolling(kernel)).collect();
        if chosen.is_empty() {
            return;
        }
        let new_ids = unroll_apart(kernel, &chosen);
        for ShortLoop { header, latch, .. } in &mut loops {
            (*header, *latch) = (new_ids[header.0 as usize], new_ids[latch.0 as usize]);
        }
    }
}

/// Unrolls loops that lie apart and in order, and gives the new id of each block's first copy.
fn unroll_apart(kernel: &mut Kernel, loops: &[ShortLoop]) -> Vec<BlockId> {
    let mut new_ids = Vec::new();
    let (mut added, mut ahead) = (0, loops.iter().peekable());
    for id in 0..kernel.blocks.len() as u32 {
        new_ids.push(BlockId(id + added));
        if let Some(short) = ahead.next_if(|short| short.latch.0 == id) {
            added += (short.turns as u32 - 1) * short.blocks().count() as u32;
        }
    }
    let spans = spans(kernel);
    let mut old = std::mem::take(&mut kernel.blocks).into_iter().map(|mut block| {
        block.terminator.retarget(|to| new_ids[to.0 as usize]);
        block
    });
    for short in loops {
        let (blocks, header) = (short.blocks(), new_ids[short.header.0 as usize]);
        kernel.blocks.extend(old.by_ref().take(header.0 as usize - kernel.blocks.len()));
        let body: Vec<_> = old.by_ref().take(short.blocks().count()).collect();
        let is_local = |reg: Reg| spans[reg.0 as usize].iter().all(|id| blocks.contains(id));
        for turn in 0..short.turns {
            ShortLoop { header, ..*short }.copy_turn(turn, &body, is_local, kernel);
        }
        // The test of the counter lets no thread into the last turn's latch.
        if let Some(latch) = kernel.blocks.last_mut() {
            latch.terminator = Terminator::Exit;
        }
    }
    kernel.blocks.extend(old);
    new_ids
}

/// The first and the last block that name each register. A variable that outlives a turn is
/// declared before the loop or read after it.
fn spans(kernel: &Kernel) -> Vec<[usize; 2]> {
    let mut spans = vec![[usize::MAX, 0]; kernel.registers.len()];
    for (id, block) in kernel.blocks.iter().enumerate() {
        block.visit_registers(|Reg(reg), _| {
            spans[reg as usize] = [spans[reg as usize][0].min(id), id];
        });
    }
    spans
}

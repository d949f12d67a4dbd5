//! Unrolls the short `for` loops that the user did not ask to have unrolled.
//!
//! How long a body is, is known only once it has been traced. So this copies the blocks of the
//! finished loop, with the counter a constant in each copy, and leaves the folding to the passes.
//! A loop of many or unknown turns can get a second one before it, which takes several at once.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::Expansion;
use crate::{
    BinaryOp, Block, BlockId, Comparison, InstBuilder, Kernel, Op, Operand, Reg, Terminator, Type,
};

/// A loop with more turns stays a loop.
const MOST_TURNS: u64 = 32;

/// So does one whose copies would have more instructions than this, moves aside.
const MOST_INSTRUCTIONS: usize = 512;

/// The turns that a loop takes at once, if its body has at most so many instructions.
const BATCH: u64 = 4;
const MOST_BATCHED: usize = 64;

/// Whether only the loop names a register.
type IsLocal<'a> = &'a dyn Fn(Reg) -> bool;

/// A loop whose counter takes the values `0, step, ...` up to `last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShortLoop {
    /// The first block.
    pub header: BlockId,
    /// The last block, and the only one that jumps back. The one before it tests the counter.
    pub latch: BlockId,
    /// Read only before its one write in a turn.
    pub counter: Reg,
    /// What a turn adds to the counter, as a `U64` that the loop does not write.
    pub step: Operand,
    /// The same for the counter's bound.
    pub last: Operand,
}

impl ShortLoop {
    fn blocks(&self) -> RangeInclusive<usize> {
        self.header.0 as usize..=self.latch.0 as usize
    }

    fn turns(&self) -> Option<u64> {
        self.last.bits()?.checked_div(self.step.bits()?)?.checked_add(1)
    }

    /// The instructions of its body, unless it must not be copied. Copies of a barrier or of a warp
    /// operation would be other places for threads to meet at.
    fn size(&self, kernel: &Kernel) -> Option<usize> {
        let ops = || kernel.blocks[self.blocks()].iter().flat_map(|it| &it.insts).map(|it| &it.op);
        let is_plain = |op: &Op| {
            op.is_pure()
                || matches!(op, Op::Load { .. } | Op::Store { .. } | Op::Check { .. } | Op::Poll)
        };
        let holds_a_loop = (self.header.0..self.latch.0).any(|id| {
            kernel.blocks[id as usize].terminator.successors().iter().any(|to| to.0 <= id)
        });
        let size = ops().filter(|op| !matches!(op, Op::Move { .. })).count();
        (!holds_a_loop && ops().all(is_plain)).then_some(size)
    }

    fn is_short(&self, kernel: &Kernel) -> bool {
        let turns = self.turns().filter(|&turns| turns <= MOST_TURNS);
        turns.is_some_and(|turns| {
            self.size(kernel).is_some_and(|size| size * turns as usize <= MOST_INSTRUCTIONS)
        })
    }

    /// Appends every turn.
    fn write_out(&self, body: &[Block], is_local: IsLocal, kernel: &mut Kernel) {
        let (ty, step) = (kernel.type_of(self.counter.into()), self.step.bits().unwrap_or(0));
        for turn in 0..self.turns().unwrap_or(0) {
            self.copy_turn(Operand::constant(ty, turn * step), body, is_local, kernel);
        }
        // The test of the counter lets no thread into the last turn's latch.
        kernel.blocks.last_mut().into_iter().for_each(|latch| latch.terminator = Terminator::Exit);
    }

    /// Appends a test whether a batch of turns is left, those turns, and the loop for the rest.
    fn batch(&self, body: &[Block], is_local: IsLocal, kernel: &mut Kernel) {
        let mut code = Expansion::new(&mut kernel.registers);
        let ty = code.type_of(self.counter.into());
        let [last, step] = [self.last, self.step].map(|it| code.cast(it, ty));
        let left = code.binary(BinaryOp::Sub, last, self.counter.into());
        let reach = self.step.bits().and_then(|step| step.checked_mul(BATCH - 1));
        let condition = match reach.filter(|&reach| reach <= ty.mask()) {
            _ if self.turns().is_some_and(|turns| turns % BATCH == 0) => {
                Operand::constant(Type::Bool, 1)
            }
            Some(reach) => code.compare(Comparison::Ge, left, Operand::constant(ty, reach)),
            None => {
                let share = code.binary(
                    BinaryOp::Shr,
                    left,
                    Operand::constant(Type::U32, BATCH.ilog2().into()),
                );
                code.compare(Comparison::Ge, share, step)
            }
        };
        // Across the branches of a body, only a register with one write lets the turns share an address.
        let step = self.step.bits().filter(|_| ty == Type::U64 && body.len() > 2);
        let start = step.map(|step| (code.copy(self.counter.into()), step));
        let (yes, site) = (BlockId(self.header.0 + 1), body[0].site);
        let no = BlockId(yes.0 + BATCH as u32 * body.len() as u32);
        let (insts, terminator) =
            (code.take(site).collect(), Terminator::Branch { condition, yes, no });
        kernel.blocks.push(Block { insts, terminator, site });

        for turn in 0..=BATCH {
            let (first, mut code) = (kernel.blocks.len(), Expansion::new(&mut kernel.registers));
            let counter =
                start.filter(|_| turn < BATCH).map_or(self.counter.into(), |(start, step)| {
                    code.binary(
                        BinaryOp::Add,
                        start,
                        Operand::constant(ty, turn.wrapping_mul(step)),
                    )
                });
            let lead = Vec::from_iter(code.take(site));
            self.copy_turn(counter, body, is_local, kernel);
            kernel.blocks[first].insts.splice(0..0, lead);
            let latch_id = BlockId(kernel.blocks.len() as u32 - 1);
            let [.., test, latch] = &mut kernel.blocks[..] else { return };
            if turn < BATCH - 1 {
                test.terminator = Terminator::Jump(latch_id);
                latch.insts.retain(|inst| inst.op != Op::Poll);
            } else {
                latch.terminator = Terminator::Jump(if turn < BATCH { self.header } else { no });
            }
        }
    }

    /// Appends one turn, which goes on into what follows it. Registers that are `local` to the loop
    /// become new ones, so that each still has one write.
    fn copy_turn(&self, counter: Operand, body: &[Block], is_local: IsLocal, kernel: &mut Kernel) {
        let first = kernel.blocks.len() as u32;
        let (header, len) = (self.header.0, body.len() as u32);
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
                0 => BlockId(first + len),
                ahead if ahead < len => BlockId(first + ahead),
                _ => to,
            });
            kernel.blocks.push(block);
        }
    }
}

/// Inner loops go first, after which the loops around them may be short enough too. If it `batches`,
/// the innermost of the rest take several turns at once, which lets a GPU overlap their loads.
pub fn unroll(kernel: &mut Kernel, mut loops: Vec<ShortLoop>, batches: bool) {
    loops.sort_by_key(|short| short.header);
    loop {
        let chosen: Vec<_> = loops.extract_if(.., |it| it.is_short(kernel)).collect();
        if chosen.is_empty() {
            break;
        }
        let count = |it: &ShortLoop| it.turns().unwrap_or(1) as usize * it.blocks().count();
        let new_ids = replace(kernel, &chosen, count, ShortLoop::write_out);
        for ShortLoop { header, latch, .. } in &mut loops {
            (*header, *latch) = (new_ids[header.0 as usize], new_ids[latch.0 as usize]);
        }
    }
    loops.retain(|it| batches && it.size(kernel).is_some_and(|size| size <= MOST_BATCHED));
    if !loops.is_empty() {
        replace(
            kernel,
            &loops,
            |it| 1 + (BATCH as usize + 1) * it.blocks().count(),
            ShortLoop::batch,
        );
    }
}

/// Lets `write` put `count` blocks in the place of each of these loops, which lie apart and in order.
/// It gives the new id of each block outside them, and of their headers.
fn replace(
    kernel: &mut Kernel,
    loops: &[ShortLoop],
    count: impl Fn(&ShortLoop) -> usize,
    write: fn(&ShortLoop, &[Block], IsLocal, &mut Kernel),
) -> Vec<BlockId> {
    let mut new_ids = Vec::new();
    let (mut added, mut ahead) = (0, loops.iter().peekable());
    for id in 0..kernel.blocks.len() as u32 {
        new_ids.push(BlockId(id + added));
        if let Some(short) = ahead.next_if(|short| short.latch.0 == id) {
            added += (count(short) - short.blocks().count()) as u32;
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
        write(&ShortLoop { header, ..*short }, &body, &is_local, kernel);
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

//! Runs warps of fewer lanes as the parts of warps of 32, each of which has a mask of its own.

use super::Expansion;
use crate::{
    Axis, BinaryOp, Comparison, InstBuilder, Kernel, Op, Operand, ShuffleMode, Special, Type,
    VoteMode, WARP_SIZE,
};

pub(super) const fn word(value: u32) -> Operand {
    Operand::constant(Type::U32, value as u64)
}

/// The thread's place in its block, in row-major order.
pub(super) fn thread_number(code: &mut Expansion<'_>, block_size: [u32; 3]) -> Operand {
    [Axis::Z, Axis::Y, Axis::X].into_iter().fold(word(0), |rows, axis| {
        let own =
            code.compute(Type::U32, |dst| Op::Special { dst, which: Special::ThreadIndex(axis) });
        let before = code.binary(BinaryOp::Mul, rows, word(block_size[axis as usize]));
        code.binary(BinaryOp::Add, before, own)
    })
}

/// Makes a kernel for warps of so many `lanes` one for warps of 32 that does the same.
pub fn pack_narrow_warps(kernel: &mut Kernel, lanes: u32) {
    let mut code = Expansion::new(&mut kernel.registers);
    let thread = thread_number(&mut code, kernel.block_size);
    let [own, first] =
        [lanes - 1, WARP_SIZE - lanes].map(|it| code.binary(BinaryOp::And, thread, word(it)));
    for block in &mut kernel.blocks {
        for mut inst in std::mem::take(&mut block.insts) {
            if let Op::WarpBarrier { mask }
            | Op::Shuffle { mask, .. }
            | Op::Vote { mask, .. }
            | Op::Match { mask, .. } = &mut inst.op
            {
                let present =
                    code.binary(BinaryOp::And, *mask, word(u32::MAX >> (WARP_SIZE - lanes)));
                *mask = code.binary(BinaryOp::Shl, present, first);
            }
            if let Op::Shuffle { mode, lane, .. } = &mut inst.op {
                let n = code.binary(BinaryOp::And, *lane, word(lanes - 1));
                let source = source_lane(&mut code, *mode, [own, n], lanes);
                (*mode, *lane) = (ShuffleMode::Index, code.binary(BinaryOp::Or, first, source));
            }
            code.emit(inst.op.clone());
            if let Op::Vote { dst, mode: VoteMode::Ballot, .. } | Op::Match { dst, .. } = inst.op {
                code.emit(Op::Binary { dst, op: BinaryOp::Shr, lhs: dst.into(), rhs: first });
            }
            block.insts.extend(code.take(inst.site));
        }
        block.insts.extend(code.take(block.site));
    }
}

/// The lane that a shuffle by `n` reads for lane `own`, where both are below `lanes`.
pub fn source_lane(
    code: &mut impl InstBuilder,
    mode: ShuffleMode,
    [own, n]: [Operand; 2],
    lanes: u32,
) -> Operand {
    let source = match mode {
        ShuffleMode::Index => n,
        ShuffleMode::Up => code.binary(BinaryOp::Sub, own, n),
        ShuffleMode::Down => code.binary(BinaryOp::Add, own, n),
        ShuffleMode::Xor => code.binary(BinaryOp::Xor, own, n),
    };
    let exists = code.compare(Comparison::Lt, source, word(lanes));
    code.select(exists, source, own)
}

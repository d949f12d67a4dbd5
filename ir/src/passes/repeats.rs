//! Drops a block's repeats of a check, and of a load from memory that nothing writes.
//!
//! A closure that reads a total as `total[0]` has both in each of its unrolled copies, and they would
//! keep the copies from becoming vectors. One that reads a neighbour loads what the copy before it has.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    ArrayId, Kernel, Op, Operand, Storage,
    analysis::{Definitions, linear::Forms},
};

/// Returns whether a load went, after which arithmetic may repeat too.
pub(super) fn run(kernel: &mut Kernel) -> bool {
    let (definitions, mut found) = (Definitions::new(kernel), false);
    let mut forms = Forms::new(&definitions, kernel.registers.len());
    let is_fixed = |array: ArrayId| {
        matches!(kernel.arrays[array.0 as usize].storage, Storage::Global { read_only: true, .. })
    };
    for (id, block) in kernel.blocks.iter_mut().enumerate() {
        let (mut passed, mut loaded) = (FxHashSet::default(), FxHashMap::default());
        forms.enter(id);
        block.insts.retain_mut(|inst| {
            match inst.op {
                Op::Check { ok: Operand::Reg(ok), .. } if definitions.is_stable(ok) => {
                    return passed.insert(ok);
                }
                Op::Load { ref dsts, at }
                    if let [dst] = dsts[..]
                        && definitions.is_stable(dst)
                        && is_fixed(at.array) =>
                {
                    let (byte, ty) = (forms.byte(&at), kernel.registers[dst.0 as usize]);
                    let first =
                        *loaded.entry((at.array, byte.terms, byte.constant, ty)).or_insert(dst);
                    if first != dst {
                        (inst.op, found) = (Op::Move { dst, src: first.into() }, true);
                    }
                }
                _ => {}
            }
            forms.step(&inst.op, &kernel.registers);
            true
        });
    }
    found
}

//! Drops a block's repeats of a check, and of a load from one place that nothing writes.
//!
//! A closure that reads a total as `total[0]` has both in each of its unrolled copies, and they would
//! keep the copies from becoming vectors.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Kernel, Op, Operand, Storage, analysis::Definitions};

/// Returns whether a load went, after which arithmetic may repeat too.
pub(super) fn run(kernel: &mut Kernel) -> bool {
    let (definitions, mut found) = (Definitions::new(kernel), false);
    let is_constant = |at: &crate::Address| {
        let storage = &kernel.arrays[at.array.0 as usize].storage;
        at.index.bits().is_some() && matches!(storage, Storage::Global { read_only: true, .. })
    };
    for block in &mut kernel.blocks {
        let (mut passed, mut loaded) = (FxHashSet::default(), FxHashMap::default());
        block.insts.retain_mut(|inst| match inst.op {
            Op::Check { ok: Operand::Reg(ok), .. } if definitions.is_stable(ok) => {
                passed.insert(ok)
            }
            Op::Load { ref dsts, at }
                if let [dst] = dsts[..]
                    && definitions.is_stable(dst)
                    && is_constant(&at) =>
            {
                let first = *loaded.entry((at, kernel.registers[dst.0 as usize])).or_insert(dst);
                if first != dst {
                    (inst.op, found) = (Op::Move { dst, src: first.into() }, true);
                }
                true
            }
            _ => true,
        });
    }
    found
}

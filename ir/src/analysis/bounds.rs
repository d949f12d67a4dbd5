//! Index checks that differ only by a constant, as those of a stencil or an unrolled loop do.

use rustc_hash::FxHashMap;

use super::{Definitions, linear::Forms};
use crate::{CheckKind, Comparison, Kernel, Op, Operand};

/// An index check's family and its constant. A check passes if two of its family do whose constants
/// lie on both sides of its own, as no length is within 2^32 of wrapping.
#[derive(Clone, Copy, Debug)]
pub struct Kinship {
    /// The same number for the checks of one block that have one length and one variable part.
    pub family: usize,
    /// What its index has on top.
    pub offset: i32,
}

/// That of each index check which has one, by its block and its place there.
pub fn kinships(kernel: &Kernel, definitions: &Definitions) -> FxHashMap<(usize, usize), Kinship> {
    let mut forms = Forms::new(definitions, kernel.registers.len());
    let (mut families, mut found) = (FxHashMap::default(), FxHashMap::default());
    for (id, block) in kernel.blocks.iter().enumerate() {
        forms.enter(id);
        let mut compared = FxHashMap::default();
        for (place, inst) in block.insts.iter().enumerate() {
            match inst.op {
                Op::Compare { dst, op: Comparison::Lt, lhs, rhs }
                    if definitions.is_stable(dst) && kernel.type_of(lhs).is_unsigned() =>
                {
                    compared.insert(Operand::Reg(dst), [lhs, rhs].map(|it| forms.of(it)));
                }
                Op::Check { ok, kind: CheckKind::Index, .. }
                    if let Some([index, len]) = compared.remove(&ok)
                        && let Ok(offset) = i32::try_from(index.constant as i64) =>
                {
                    let (key, next) = ((id, index.terms, len.terms, len.constant), families.len());
                    found.insert(
                        (id, place),
                        Kinship { family: *families.entry(key).or_insert(next), offset },
                    );
                }
                _ => {}
            }
            forms.step(&inst.op, &kernel.registers);
        }
    }
    found
}

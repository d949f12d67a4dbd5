//! Turns the reads of a closure into prefetches.
//!
//! The closure is traced into blocks that nothing jumps to. What its first block computes from the
//! launch alone is then copied back, with a prefetch for each load.

use rustc_hash::FxHashSet;

use super::{Tracer, tracer::Input};
use crate::ir::{Address, BlockId, InstBuilder, Op, Space};

/// The fields of an element that lie within so many bytes share a prefetch.
const LINE: u64 = 64;

/// A trace that has left one block for another, which never runs.
pub(crate) struct Detour {
    from: BlockId,
    to: BlockId,
}

impl Tracer {
    /// Leaves the open block, if there is one and the backend has a use for prefetches.
    pub(crate) fn detour(&mut self) -> Option<Detour> {
        let from = self.current.filter(|_| self.target.prefetches)?;
        Some(Detour { from, to: self.open_block() })
    }

    /// Goes back, and prefetches what the detour began by reading.
    pub(crate) fn prefetch(&mut self, Detour { from, to }: Detour) {
        if self.error.is_some() {
            return;
        }
        self.current = Some(from);
        let (end, mut unknown, mut last) = (self.label(), FxHashSet::default(), None);
        // What all threads have in common. Their prefetches of one place would queue up at its cache line.
        let arguments = self.code.inputs.iter().filter(|it| matches!(it.0, Input::Argument(_)));
        let mut common = FxHashSet::from_iter(arguments.map(|it| it.1));
        for inst in self.code.blocks[to.0 as usize].insts.clone() {
            let (mut is_known, mut is_common) = (true, true);
            inst.op.visit_reads(|reg| {
                is_known &= !unknown.contains(&reg);
                is_common &= common.contains(&reg);
            });
            for &reg in inst.op.results() {
                _ = if is_common { common.insert(reg) } else { common.remove(&reg) };
            }
            if is_known && inst.op.is_pure() {
                self.emit(inst.op);
                continue;
            }
            unknown.extend(inst.op.results().iter().copied());
            match inst.op {
                // What follows a check may be undefined without it.
                Op::Check { ok, .. } if !(is_known && self.jump_unless(end, ok)) => break,
                Op::Load { at, .. } if is_known && !is_common && self.is_global(at) => {
                    let is_near = |last: Address| {
                        Address { offset: at.offset, ..last } == at
                            && last.offset.abs_diff(at.offset) < LINE
                    };
                    if !last.is_some_and(is_near) {
                        self.emit(Op::Prefetch { at });
                        last = Some(at);
                    }
                }
                _ => {}
            }
        }
        self.arrive(end);
    }

    fn is_global(&self, at: Address) -> bool {
        self.code.arrays[at.array.0 as usize].storage.space() == Space::Global
    }
}

//! Zeroes the local arrays that a thread may read before it writes them.
//!
//! ptxas moves a local array to registers where it can, and a part that nothing wrote then has no
//! one value: ptxas 13.0 checks such an index in one register, and takes the address from another.

use std::collections::BTreeMap;

use warpsafe_core::ir::{ArrayId, Kernel, Op, Storage};

use super::{
    Emitter,
    registers::{Class, Value},
};

/// What one store zeroes. A local array is declared with a multiple of it.
pub(super) const LOCAL_ALIGN: u64 = 16;

/// An array that could fit in registers is zeroed without a loop, which might keep it in memory.
const MOST_UNROLLED_BYTES: u64 = 1024;

/// What a block does first to an array.
#[derive(Clone, Copy)]
enum First {
    Reads,
    Fills,
}

/// The local arrays with a load that some path reaches before one block has written all of them.
pub(super) fn maybe_unwritten(kernel: &Kernel) -> Vec<ArrayId> {
    let mut firsts = BTreeMap::<ArrayId, BTreeMap<usize, First>>::new();
    for (id, block) in kernel.blocks.iter().enumerate() {
        // How many of each array's first bytes the block has written.
        let mut written = BTreeMap::<ArrayId, u64>::new();
        for op in block.insts.iter().map(|inst| &inst.op) {
            let Some(at) = op.address() else { continue };
            let Storage::Local { bytes } = kernel.array(at.array).storage else { continue };
            let first = match (op, at.index.bits()) {
                (Op::Store { values, .. }, Some(index)) => {
                    let start = index.wrapping_mul(at.stride).wrapping_add_signed(at.offset);
                    let size = values.len() as u64 * u64::from(kernel.type_of(values[0]).size());
                    let written = written.entry(at.array).or_default();
                    if start <= *written {
                        *written = (start + size).max(*written);
                    }
                    (*written >= bytes).then_some(First::Fills)
                }
                _ => op.reads_memory().then_some(First::Reads),
            };
            if let Some(first) = first {
                firsts.entry(at.array).or_default().entry(id).or_insert(first);
            }
        }
    }
    firsts.retain(|_, firsts| reads_first(kernel, firsts));
    firsts.into_keys().collect()
}

/// Whether some path gets to a block that reads without passing one that fills.
fn reads_first(kernel: &Kernel, firsts: &BTreeMap<usize, First>) -> bool {
    let (mut seen, mut pending) = (vec![false; kernel.blocks.len()], vec![0]);
    while let Some(id) = pending.pop() {
        match firsts.get(&id) {
            Some(First::Reads) => return true,
            None if !std::mem::replace(&mut seen[id], true) => {
                let next = kernel.blocks[id].terminator.successors();
                pending.extend(next.iter().map(|to| to.0 as usize));
            }
            _ => {}
        }
    }
    false
}

impl Emitter<'_> {
    /// Zeroes the array with this index, which has `bytes` from the address in `base` on.
    pub(super) fn zero_local(&mut self, index: usize, base: Value, bytes: u64) {
        let zero = self.compute(Class::Word, "mov.u32", 0);
        let zeros = format!("{{{zero}, {zero}, {zero}, {zero}}}");
        if bytes <= MOST_UNROLLED_BYTES {
            for offset in (0..bytes).step_by(LOCAL_ALIGN as usize) {
                put!(self, "st.local.v4.u32 [{base}+{offset}], {zeros}");
            }
            return;
        }
        let at = self.compute(Class::Word, "mov.u32", base);
        let end = self.compute(Class::Word, "add.u32", format_args!("{base}, {bytes}"));
        self.label(format_args!("$zero{index}"));
        put!(self, "st.local.v4.u32 [{at}], {zeros}");
        put!(self, "add.u32 {at}, {at}, {LOCAL_ALIGN}");
        let more = self.compute(Class::Predicate, "setp.ne.u32", format_args!("{at}, {end}"));
        put!(self, "@{more} bra $zero{index}");
    }
}

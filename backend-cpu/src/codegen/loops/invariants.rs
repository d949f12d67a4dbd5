//! Gives a loop its own copies of the integers that it only reads.
//!
//! Cranelift's register allocator splits a long-lived value twice, and from then on loads it again at
//! every use. In a kernel of several loops that befalls each base address, even in a loop that has registers to spare.

use cranelift_codegen::ir::{Function, InstBuilder, Value};

use super::Innermost;

/// More copies would only push each other out of the registers.
const MOST_COPIES: usize = 10;

/// What was made for the loop, from the value numbered `made` on, needs no copy.
pub(super) fn copy_into(func: &mut Function, own: &Innermost, made: usize) {
    let insts = own.insts(func);
    let is_invariant =
        |&value: &Value| func.dfg.value_type(value).is_int() && own.is_invariant(func, value);
    let used = insts.iter().flat_map(|&inst| func.dfg.inst_args(inst));
    let mut values =
        Vec::from_iter(used.map(|&it| func.dfg.resolve_aliases(it)).filter(is_invariant));
    values.sort_unstable();
    values.dedup();
    if values.len() > MOST_COPIES {
        return;
    }
    values.retain(|value| (value.as_u32() as usize) < made);
    // Unlike an addition of 0, a rotation by 0 is not folded into an address.
    let mut at = own.entrance(func);
    let copies = Vec::from_iter(values.iter().map(|&value| at.ins().rotl_imm_u(value, 0)));
    for inst in insts {
        for place in 0..func.dfg.inst_args(inst).len() {
            let value = func.dfg.resolve_aliases(func.dfg.inst_args(inst)[place]);
            if let Ok(found) = values.binary_search(&value) {
                func.dfg.inst_args_mut(inst)[place] = copies[found];
            }
        }
    }
}

//! The least and the greatest of two floats.
//!
//! Cranelift's `fmin` and `fmax` let a NaN win, and branch. They stand for ours while vectors are found, and
//! are replaced before Cranelift sees them.

use cranelift_codegen::{
    cursor::{Cursor, FuncCursor},
    ir::{Function, InstBuilder, Opcode, Value, condcodes::FloatCC},
};

use super::{
    clif::{insts, reinterpret, replace},
    piece::VECTOR_BYTES,
};

pub(super) fn lower(func: &mut Function) {
    for inst in insts(func) {
        let (op @ (Opcode::Fmin | Opcode::Fmax), &[x, y]) =
            (func.dfg.insts[inst].opcode(), func.dfg.inst_args(inst))
        else {
            continue;
        };
        let (ty, mut at) = (func.dfg.ctrl_typevar(inst), FuncCursor::new(func).at_inst(inst));
        let found = match ty.by(VECTOR_BYTES / ty.bytes()).filter(|_| !ty.is_vector()) {
            Some(wide) => {
                let [x, y] = [x, y].map(|side| at.ins().scalar_to_vector(wide, side));
                let both = extreme(&mut at, op, x, y);
                at.ins().extractlane(both, 0)
            }
            None => extreme(&mut at, op, x, y),
        };
        replace(func, inst, found);
    }
}

/// Of vectors, in half the instructions of Cranelift's own.
fn extreme(b: &mut FuncCursor, op: Opcode, x: Value, y: Value) -> Value {
    let ty = b.func.dfg.value_type(x);
    let mask = |b: &mut FuncCursor, holds, lhs, rhs| {
        let mask = b.ins().fcmp(holds, lhs, rhs);
        reinterpret(b.ins(), ty, mask)
    };
    let (low, high) = if op == Opcode::Fmin { (y, x) } else { (x, y) };
    let (beats, is_nan) =
        (mask(b, FloatCC::LessThan, low, high), mask(b, FloatCC::Unordered, x, x));
    let better = b.ins().bitselect(beats, y, x);
    let better = b.ins().bitselect(is_nan, y, better);
    // Equal numbers differ at most in the sign of a zero.
    if op == Opcode::Fmin {
        let equal = mask(b, FloatCC::Equal, x, y);
        let sign = b.ins().band(y, equal);
        return b.ins().bor(better, sign);
    }
    let unequal = mask(b, FloatCC::NotEqual, x, y);
    let sign = b.ins().bor(y, unequal);
    b.ins().band(better, sign)
}

//! Arithmetic, bit for bit as [`eval`](warpsafe_core::ir::eval) defines it. Nothing here can trap.

use cranelift_codegen::ir::{
    self as clif, InstBuilder, Value,
    condcodes::{FloatCC, IntCC},
    immediates::{Ieee32, Ieee64},
    types,
};
use cranelift_frontend::FunctionBuilder;
use warpsafe_core::ir::{BinaryOp, Comparison, Type, UnaryOp};

use super::{clif::reinterpret, flow::negated};

/// A `Bool` is a byte that holds 0 or 1.
pub(super) fn machine_type(ty: Type) -> clif::Type {
    match ty {
        Type::Bool | Type::U8 | Type::I8 => types::I8,
        Type::U16 | Type::I16 => types::I16,
        Type::U32 | Type::I32 => types::I32,
        Type::U64 | Type::I64 => types::I64,
        Type::F32 => types::F32,
        Type::F64 => types::F64,
    }
}

pub(super) fn constant(b: &mut FunctionBuilder, ty: Type, bits: u64) -> Value {
    match ty {
        Type::F32 => b.ins().f32const(Ieee32::with_bits(bits as u32)),
        Type::F64 => b.ins().f64const(Ieee64::with_bits(bits)),
        _ => b.ins().iconst(machine_type(ty), (bits & ty.mask()) as i64),
    }
}

pub(super) fn unary(b: &mut FunctionBuilder, op: UnaryOp, ty: Type, a: Value) -> Value {
    match op {
        UnaryOp::Neg if ty.is_float() => b.ins().fneg(a),
        UnaryOp::Neg => b.ins().ineg(a),
        UnaryOp::Not if ty == Type::Bool => negated(b, a),
        UnaryOp::Not => b.ins().bnot(a),
        UnaryOp::Abs => b.ins().fabs(a),
        UnaryOp::Sqrt => b.ins().sqrt(a),
        UnaryOp::Floor => b.ins().floor(a),
        UnaryOp::Ceil => b.ins().ceil(a),
        UnaryOp::Trunc => b.ins().trunc(a),
        UnaryOp::RoundEven => b.ins().nearest(a),
        UnaryOp::CountOnes => b.ins().popcnt(a),
        UnaryOp::LeadingZeros => b.ins().clz(a),
        UnaryOp::TrailingZeros => b.ins().ctz(a),
        UnaryOp::ReverseBits => b.ins().bitrev(a),
    }
}

pub(super) fn binary(b: &mut FunctionBuilder, op: BinaryOp, ty: Type, x: Value, y: Value) -> Value {
    let (float, signed) = (ty.is_float(), ty.is_signed());
    match op {
        BinaryOp::Add if float => b.ins().fadd(x, y),
        BinaryOp::Sub if float => b.ins().fsub(x, y),
        BinaryOp::Mul if float => b.ins().fmul(x, y),
        BinaryOp::Div if float => b.ins().fdiv(x, y),
        // These two stand for ours until `extremes` replaces them.
        BinaryOp::Min if float => b.ins().fmin(x, y),
        BinaryOp::Max if float => b.ins().fmax(x, y),
        BinaryOp::Add => b.ins().iadd(x, y),
        BinaryOp::Sub => b.ins().isub(x, y),
        BinaryOp::Mul => b.ins().imul(x, y),
        BinaryOp::Div | BinaryOp::Rem => divide(b, op, ty, x, y),
        BinaryOp::Min if signed => b.ins().smin(x, y),
        BinaryOp::Min => b.ins().umin(x, y),
        BinaryOp::Max if signed => b.ins().smax(x, y),
        BinaryOp::Max => b.ins().umax(x, y),
        BinaryOp::And => b.ins().band(x, y),
        BinaryOp::Or => b.ins().bor(x, y),
        BinaryOp::Xor => b.ins().bxor(x, y),
        BinaryOp::Shl => b.ins().ishl(x, y),
        BinaryOp::Shr if signed => b.ins().sshr(x, y),
        BinaryOp::Shr => b.ins().ushr(x, y),
    }
}

/// A division with no result divides by 1, so that IR with no check cannot kill the process. The
/// guard folds away for a constant divisor.
fn divide(b: &mut FunctionBuilder, op: BinaryOp, ty: Type, x: Value, y: Value) -> Value {
    let equals = |b: &mut FunctionBuilder, value, bits| {
        let other = constant(b, ty, bits);
        b.ins().icmp(IntCC::Equal, value, other)
    };
    let mut undefined = equals(b, y, 0);
    if ty.is_signed() {
        let (smallest, minus_one) = (equals(b, x, 1 << (ty.bits() - 1)), equals(b, y, !0));
        let overflows = b.ins().band(smallest, minus_one);
        undefined = b.ins().bor(undefined, overflows);
    }
    let one = constant(b, ty, 1);
    let y = b.ins().select(undefined, one, y);
    match (op, ty.is_signed()) {
        (BinaryOp::Div, true) => b.ins().sdiv(x, y),
        (BinaryOp::Div, false) => b.ins().udiv(x, y),
        (_, true) => b.ins().srem(x, y),
        (_, false) => b.ins().urem(x, y),
    }
}

pub(super) fn compare(
    b: &mut FunctionBuilder,
    op: Comparison,
    ty: Type,
    x: Value,
    y: Value,
) -> Value {
    let (float, signed) = match op {
        Comparison::Eq => (FloatCC::Equal, IntCC::Equal),
        Comparison::Ne => (FloatCC::NotEqual, IntCC::NotEqual),
        Comparison::Lt => (FloatCC::LessThan, IntCC::SignedLessThan),
        Comparison::Le => (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual),
        Comparison::Gt => (FloatCC::GreaterThan, IntCC::SignedGreaterThan),
        Comparison::Ge => (FloatCC::GreaterThanOrEqual, IntCC::SignedGreaterThanOrEqual),
    };
    if ty.is_float() {
        return b.ins().fcmp(float, x, y);
    }
    b.ins().icmp(if ty.is_signed() { signed } else { signed.unsigned() }, x, y)
}

pub(super) fn cast(b: &mut FunctionBuilder, from: Type, to: Type, a: Value) -> Value {
    let target = machine_type(to);
    match (from.is_float(), to.is_float()) {
        (true, true) if from == to => a,
        (true, true) if to == Type::F64 => b.ins().fpromote(target, a),
        (true, true) => b.ins().fdemote(target, a),
        // Not every processor converts between floats and narrow integers.
        (true, false) if to.size() < 4 => {
            let largest = to.mask() >> u32::from(to.is_signed());
            let smallest = if to.is_signed() { !largest } else { 0 };
            let [smallest, largest] = [smallest, largest].map(|bits| constant(b, Type::I32, bits));
            let wide = b.ins().fcvt_to_sint_sat(types::I32, a);
            let wide = b.ins().smax(wide, smallest);
            let wide = b.ins().smin(wide, largest);
            b.ins().ireduce(target, wide)
        }
        (false, true) if from.size() < 4 => {
            let wide = cast(b, from, Type::I32, a);
            b.ins().fcvt_from_sint(target, wide)
        }
        (true, false) if to.is_signed() => b.ins().fcvt_to_sint_sat(target, a),
        (true, false) => b.ins().fcvt_to_uint_sat(target, a),
        (false, true) if from.is_signed() => b.ins().fcvt_from_sint(target, a),
        (false, true) if from == Type::U64 => from_word(b, to, a),
        (false, true) => b.ins().fcvt_from_uint(target, a),
        (false, false) if to.size() == from.size() => a,
        (false, false) if to.size() < from.size() => b.ins().ireduce(target, a),
        (false, false) if from.is_signed() => b.ins().sextend(target, a),
        (false, false) => b.ins().uextend(target, a),
    }
}

/// A `u64` as a float, with no branch on its highest bit. Such a number is halved, keeping whether that
/// was exact, and its float then doubled.
fn from_word(b: &mut FunctionBuilder, to: Type, word: Value) -> Value {
    let high = b.ins().ushr_imm_u(word, 63);
    let (half, lost) = (b.ins().ushr(word, high), b.ins().band(word, high));
    let signed = b.ins().bor(half, lost);
    let (factor, float) =
        (b.ins().iadd_imm_u(high, 1), b.ins().fcvt_from_sint(machine_type(to), signed));
    let factor = b.ins().fcvt_from_sint(machine_type(to), factor);
    b.ins().fmul(float, factor)
}

pub(super) fn bitcast(b: &mut FunctionBuilder, to: Type, a: Value) -> Value {
    reinterpret(b.ins(), machine_type(to), a)
}

/// A value as a variable's vector holds it, where a `Bool` is a mask of 32 equal bits.
pub(super) fn as_lane(b: &mut FunctionBuilder, ty: Type, value: Value) -> Value {
    if ty != Type::Bool {
        return value;
    }
    let bit = b.ins().uextend(types::I32, value);
    b.ins().ineg(bit)
}

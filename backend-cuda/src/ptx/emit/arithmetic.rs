//! Arithmetic, bit for bit as [`eval`](warpsafe_core::ir::eval) defines it.
//!
//! Every float operation that rounds says `.rn`, which forbids fusing it with a neighbour. A
//! result may share its register with an operand, so no operand is read after it is written.

use std::fmt;

use warpsafe_core::ir::{Approximation, BinaryOp, Comparison, Operand, Reg, Type, UnaryOp, eval};

use super::{
    Emitter,
    registers::{Class, Value, is_narrow, register_type},
};

pub(super) fn relation(op: Comparison, ty: Type) -> &'static str {
    match op {
        Comparison::Eq => "eq",
        Comparison::Ne if ty.is_float() => "neu",
        Comparison::Ne => "ne",
        Comparison::Lt => "lt",
        Comparison::Le => "le",
        Comparison::Gt => "gt",
        Comparison::Ge => "ge",
    }
}

pub(super) fn opcode(op: BinaryOp, ty: Type) -> impl fmt::Display {
    let name = match (op, ty.is_float()) {
        (BinaryOp::Add, true) => "add.rn",
        (BinaryOp::Sub, true) => "sub.rn",
        (BinaryOp::Mul, true) => "mul.rn",
        (BinaryOp::Div, true) => "div.rn",
        (BinaryOp::Add, false) => "add",
        (BinaryOp::Sub, false) => "sub",
        (BinaryOp::Mul, false) => "mul.lo",
        (BinaryOp::Div, false) => "div",
        // PTX leaves the sign to the machine. nvcc's `%` too relies on the dividend's.
        (BinaryOp::Rem, _) => "rem",
        // For floats, these two ignore a NaN and put -0 below +0.
        (BinaryOp::Min, _) => "min",
        (BinaryOp::Max, _) => "max",
        (BinaryOp::And, _) => "and",
        (BinaryOp::Or, _) => "or",
        (BinaryOp::Xor, _) => "xor",
        (BinaryOp::Shl, _) => "shl",
        (BinaryOp::Shr, _) => "shr",
    };
    fmt::from_fn(move |f| match op {
        BinaryOp::And | BinaryOp::Or | BinaryOp::Xor | BinaryOp::Shl => {
            write!(f, "{name}.{}", Class::of(ty))
        }
        _ => write!(f, "{name}.{}", register_type(ty)),
    })
}

impl Emitter<'_> {
    pub(super) fn copy(&mut self, dst: Reg, src: Operand) {
        let ((ty, dst), src) = (self.result(dst), self.value(src));
        put!(self, "mov.{} {dst}, {src}", Class::of(ty));
    }

    pub(super) fn unary(&mut self, dst: Reg, op: UnaryOp, src: Operand) {
        let ((ty, dst), src) = (self.result(dst), self.register(src));
        let (class, number) = (Class::of(ty), register_type(ty));
        match op {
            UnaryOp::Neg if ty.is_float() => put!(self, "neg.{number} {dst}, {src}"),
            UnaryOp::Neg => {
                put!(self, "neg.s{} {dst}, {src}", ty.bits().max(32));
                self.normalise(ty, dst);
            }
            UnaryOp::Not => {
                put!(self, "not.{class} {dst}, {src}");
                self.normalise(ty, dst);
            }
            // After `abs.f32`, ptxas 13.0 takes `>= 0` to be true, which it is not for a NaN.
            UnaryOp::Abs => put!(self, "and.{class} {dst}, {src}, {}", ty.mask() >> 1),
            UnaryOp::Sqrt => put!(self, "sqrt.rn.{number} {dst}, {src}"),
            UnaryOp::Floor => put!(self, "cvt.rmi.{number}.{number} {dst}, {src}"),
            UnaryOp::Ceil => put!(self, "cvt.rpi.{number}.{number} {dst}, {src}"),
            UnaryOp::Trunc => put!(self, "cvt.rzi.{number}.{number} {dst}, {src}"),
            UnaryOp::RoundEven => put!(self, "cvt.rni.{number}.{number} {dst}, {src}"),
            UnaryOp::CountOnes => {
                let bits = self.zero_extended(ty, src);
                self.count("popc", class, dst, bits);
            }
            UnaryOp::LeadingZeros => {
                let bits = self.zero_extended(ty, src);
                self.count("clz", class, dst, bits);
                if is_narrow(ty) {
                    put!(self, "sub.u32 {dst}, {dst}, {}", 32 - ty.bits());
                }
            }
            UnaryOp::TrailingZeros => {
                // A bit just above a narrow integer stops the count at its width.
                let bits = if is_narrow(ty) {
                    self.compute(class, "or.b32", format_args!("{src}, {}", ty.mask() + 1))
                } else {
                    src
                };
                let reversed = self.compute(class, format_args!("brev.{class}"), bits);
                self.count("clz", class, dst, reversed);
            }
            UnaryOp::ReverseBits => {
                put!(self, "brev.{class} {dst}, {src}");
                if is_narrow(ty) {
                    put!(self, "shr.{number} {dst}, {dst}, {}", 32 - ty.bits());
                }
            }
        }
    }

    fn zero_extended(&mut self, ty: Type, src: Value) -> Value {
        if is_narrow(ty) && ty.is_signed() {
            self.compute(Class::Word, "and.b32", format_args!("{src}, {}", ty.mask()))
        } else {
            src
        }
    }

    /// `popc` or `clz`, which give 32 bits whatever they count in.
    fn count(&mut self, opcode: &str, class: Class, dst: Value, src: Value) {
        if class == Class::Double {
            let count = self.compute(Class::Word, format_args!("{opcode}.b64"), src);
            put!(self, "cvt.u64.u32 {dst}, {count}");
        } else {
            put!(self, "{opcode}.b32 {dst}, {src}");
        }
    }

    pub(super) fn binary(&mut self, dst: Reg, op: BinaryOp, lhs: Operand, rhs: Operand) {
        let (ty, dst) = self.result(dst);
        if op == BinaryOp::Div && ty.is_float() && lhs.bits() == Some(eval::cast(Type::U8, ty, 1)) {
            let rhs = self.register(rhs);
            return put!(self, "rcp.rn.{} {dst}, {rhs}", register_type(ty));
        }
        let lhs = self.value(lhs);
        let rhs = match op {
            // PTX clamps a count where Rust wraps it.
            BinaryOp::Shl | BinaryOp::Shr => self.low_bits(rhs, ty.bits() - 1),
            _ => self.value(rhs),
        };
        put!(self, "{} {dst}, {lhs}, {rhs}", opcode(op, ty));
        if matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl) {
            self.normalise(ty, dst);
        }
    }

    /// The bits of a `U32` that are in `mask`.
    pub(super) fn low_bits(&mut self, operand: Operand, mask: u32) -> Value {
        match self.value(operand) {
            Value::Immediate(bits) => Value::Immediate(bits & i64::from(mask)),
            register => self.compute(Class::Word, "and.b32", format_args!("{register}, {mask}")),
        }
    }

    pub(super) fn mul_add(&mut self, dst: Reg, operands: [Operand; 3]) {
        let (ty, dst) = self.result(dst);
        let [a, b, c] = operands.map(|operand| self.value(operand));
        put!(self, "fma.rn.{} {dst}, {a}, {b}, {c}", register_type(ty));
    }

    pub(super) fn approximate(&mut self, dst: Reg, function: Approximation, src: Operand) {
        let ((_, dst), src) = (self.result(dst), self.register(src));
        let opcode = match function {
            Approximation::Recip => "rcp",
            Approximation::Sqrt => "sqrt",
            Approximation::Rsqrt => "rsqrt",
            Approximation::Exp2 => "ex2",
            Approximation::Log2 => "lg2",
            Approximation::Sin => "sin",
            Approximation::Cos => "cos",
        };
        put!(self, "{opcode}.approx.ftz.f32 {dst}, {src}");
    }

    pub(super) fn compare(&mut self, dst: Reg, op: Comparison, lhs: Operand, rhs: Operand) {
        let ty = self.kernel.type_of(lhs);
        let ((_, dst), lhs, rhs) = (self.result(dst), self.value(lhs), self.value(rhs));
        put!(self, "setp.{}.{} {dst}, {lhs}, {rhs}", relation(op, ty), register_type(ty));
    }

    pub(super) fn select(&mut self, dst: Reg, condition: Operand, yes: Operand, no: Operand) {
        let (ty, dst) = self.result(dst);
        let [condition, yes, no] = [condition, yes, no].map(|operand| self.value(operand));
        match Class::of(ty) {
            class @ Class::Predicate => {
                let otherwise = self.compute(class, "not.pred", condition);
                let yes = self.compute(class, "and.pred", format_args!("{condition}, {yes}"));
                let no = self.compute(class, "and.pred", format_args!("{otherwise}, {no}"));
                put!(self, "or.pred {dst}, {yes}, {no}");
            }
            class => put!(self, "selp.{class} {dst}, {yes}, {no}, {condition}"),
        }
    }
}

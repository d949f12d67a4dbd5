//! Rust's `as`, and reinterpreting bits.

use warpsafe_core::ir::{Operand, Reg, Type};

use super::{
    Emitter,
    registers::{Class, Value, is_narrow, register_type},
};

impl Emitter<'_> {
    pub(super) fn bitcast(&mut self, dst: Reg, src: Operand) {
        let ((ty, dst), src) = (self.result(dst), self.register(src));
        put!(self, "mov.{} {dst}, {src}", Class::of(ty));
        self.normalise(ty, dst);
    }

    pub(super) fn cast(&mut self, dst: Reg, src: Operand) {
        let ((to, dst), (from, src)) = (self.result(dst), self.as_held(src));
        if Class::of(from) == Class::of(to) && from.is_float() == to.is_float() {
            put!(self, "mov.{} {dst}, {src}", Class::of(to));
            return self.normalise(to, dst);
        }
        let (source, target) = (register_type(from), register_type(to));
        match (from, to) {
            (Type::Bool, _) => put!(self, "selp.{} {dst}, 1, 0, {src}", Class::of(to)),
            (Type::F32, Type::F64) => put!(self, "cvt.f64.f32 {dst}, {src}"),
            _ if to.is_float() => put!(self, "cvt.rn.{target}.{source} {dst}, {src}"),
            _ if from.is_float() => self.saturate(to, dst, from, src),
            // The source's sign alone decides how it widens.
            _ if to.bits() == 64 && from.is_signed() => put!(self, "cvt.s64.s32 {dst}, {src}"),
            _ if to.bits() == 64 => put!(self, "cvt.u64.u32 {dst}, {src}"),
            _ => {
                put!(self, "cvt.u32.u64 {dst}, {src}");
                self.normalise(to, dst);
            }
        }
    }

    /// A float to an integer. `cvt` clamps to the range of the register.
    fn saturate(&mut self, to: Type, dst: Value, from: Type, src: Value) {
        let (source, target) = (register_type(from), register_type(to));
        put!(self, "cvt.rzi.{target}.{source} {dst}, {src}");
        // If either side has 64 bits, `cvt` turns a NaN into the top bit rather than 0.
        if from.bits() == 64 || to.bits() == 64 {
            let opcode = format_args!("setp.nan.{source}");
            let nan = self.compute(Class::Predicate, opcode, format_args!("{src}, {src}"));
            put!(self, "selp.{} {dst}, 0, {dst}, {nan}", Class::of(to));
        }
        if is_narrow(to) {
            let max = (to.mask() >> u32::from(to.is_signed())) as i64;
            put!(self, "min.{target} {dst}, {dst}, {max}");
            if to.is_signed() {
                put!(self, "max.s32 {dst}, {dst}, {}", !max);
            }
        }
    }
}

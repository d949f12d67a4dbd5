//! `cvt`.

use warpsafe_core::ir::{BinaryOp, InstBuilder, Operand, Type, UnaryOp, eval};

use super::{
    Form, Lowering, Outcome, Scalar, Term,
    float::{Finish, NEAREST},
    formats::{Floats, Format},
    integer::{extended, saturated},
    refuse, required,
    rounding::direction,
    type_among,
};
use crate::lower::builder::word;

#[derive(Clone, Copy)]
enum Number {
    Integer(Type),
    Float(Floats),
}

impl Number {
    fn named(name: &str) -> Option<Self> {
        let pair = |format| Some(Self::Float(Floats { format, is_packed: true }));
        match name {
            "e4m3x2" => pair(Format::E4M3),
            "e5m2x2" => pair(Format::E5M2),
            _ if name.starts_with(['u', 's']) => Some(Self::Integer(Scalar::named(name)?.0)),
            _ => Floats::named(name).map(Self::Float),
        }
    }
}

/// `.rni`, `.rzi`, `.rmi` or `.rpi`.
fn to_integral(name: &str) -> Option<UnaryOp> {
    Some(match name {
        "rni" => UnaryOp::RoundEven,
        "rzi" => UnaryOp::Trunc,
        "rmi" => UnaryOp::Floor,
        "rpi" => UnaryOp::Ceil,
        _ => return None,
    })
}

impl Lowering<'_> {
    pub(super) fn convert(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        if form.take("pack") {
            return self.pack_saturated(form);
        }
        if form.take("tf32") {
            return self.round_to_tensor_float(form);
        }
        let mut number = || required(form.take_with(Number::named), "two types that are supported");
        match (number()?, number()?) {
            (Number::Integer(to), Number::Integer(from)) => self.resize_integer(form, to, from),
            (Number::Float(to), Number::Float(from)) => self.resize_float(form, to, from),
            (Number::Integer(to), Number::Float(from)) if !from.is_packed => {
                self.float_to_integer(form, to, from.format)
            }
            (Number::Float(to), Number::Integer(from)) if !to.is_packed => {
                self.integer_to_float(form, to.format, from)
            }
            _ => refuse("there is no conversion between these types"),
        }
    }

    fn resize_integer(
        &mut self,
        form: &mut Form<'_, '_>,
        to: Type,
        from: Type,
    ) -> Outcome<Operand> {
        if form.take("sat") {
            let a = self.sources(form, [from.unsigned()])?;
            return Ok(self.call_host("cvt.sat", to, &a, move |it| {
                let value = extended(it[0], from.bits(), from.is_signed());
                saturated(value, to.bits(), to.is_signed()) as u64
            }));
        }
        let [a] =
            self.sources(form, [if to.size() > from.size() { from } else { from.unsigned() }])?;
        // The result's sign matters only to a register that is wider still.
        let register = match form.operands()? {
            [Term::Sink, _] => to,
            [dst, _] => self.destination(dst).map(|dst| self.type_of(dst.into()))?,
        };
        Ok(self.cast(a, if register.size() > to.size() { to } else { to.unsigned() }))
    }

    fn float_to_integer(
        &mut self,
        form: &mut Form<'_, '_>,
        to: Type,
        from: Format,
    ) -> Outcome<Operand> {
        let op = required(form.take_with(to_integral), "a mode of rounding to an integer")?;
        let flushes = from == Format::Single && form.take("ftz");
        // The result saturates with or without it.
        form.take("sat");
        let [a] = self.sources(form, [from.ty()])?;
        let nan = if from == Format::Double || to.size() == 8 { 1 << (to.bits() - 1) } else { 0 };
        if from == Format::Single && !flushes && nan == 0 {
            let integral = if op == UnaryOp::Trunc { a } else { self.unary(op, a) };
            return Ok(self.cast(integral, to));
        }
        Ok(self.call_host("cvt", to, &[a], move |it| {
            match from.value(from.flushed(it[0], flushes)) {
                value if value.is_nan() => nan,
                value => eval::cast(Type::F64, to, eval::unary(op, Type::F64, value.to_bits())),
            }
        }))
    }

    fn integer_to_float(
        &mut self,
        form: &mut Form<'_, '_>,
        to: Format,
        from: Type,
    ) -> Outcome<Operand> {
        let round = required(form.take_with(direction), "a rounding mode")?;
        let flushes = to == Format::Single && form.take("ftz");
        let finish = Finish { flushes, saturates: form.take("sat"), rectifies: false };
        let [a] = self.sources(form, [from])?;
        if to.ty().is_float() && round == NEAREST && !finish.saturates {
            return Ok(self.cast(a, to.ty()));
        }
        Ok(self.call_host("cvt", to.ty(), &[a], move |it| {
            let value = extended(it[0], from.bits(), from.is_signed());
            finish.apply(to, to.rounded_integer(value, round))
        }))
    }

    fn resize_float(
        &mut self,
        form: &mut Form<'_, '_>,
        to: Floats,
        from: Floats,
    ) -> Outcome<Operand> {
        let (target, source) = (to.format, from.format);
        let integral = form.take_with(to_integral);
        let round = form.take_with(direction).unwrap_or(NEAREST);
        let ftz = [target, source].contains(&Format::Single) && form.take("ftz");
        let finish = Finish {
            flushes: ftz && target == Format::Single,
            saturates: form.take("sat"),
            rectifies: form.take("relu"),
        };
        // On its way to an `f16`, a GPU does not flush an operand.
        let flushes = ftz && source == Format::Single && target != Format::Half;
        let stays_finite = form.take("satfinite");
        let is_plain = round == NEAREST && !ftz && !stays_finite && finish == Finish::default();
        let one = |this: &mut Self, a: Operand| {
            if is_plain && target.ty().is_float() && source.ty().is_float() {
                let a = integral.map_or(a, |op| this.unary(op, a));
                return this.cast(a, target.ty());
            }
            let limit = if stays_finite { target.value(target.largest()) } else { f64::INFINITY };
            this.call_host("cvt", target.ty(), &[a], move |it| {
                let value = source.value(source.flushed(it[0], flushes)).to_bits();
                let value = integral.map_or(value, |op| eval::unary(op, Type::F64, value));
                let value = f64::from_bits(value).clamp(-limit, limit);
                finish.apply(target, target.rounded(value, round))
            })
        };
        let parts = match (to.is_packed, from.is_packed) {
            (false, false) => return self.sources(form, [from.ty()]).map(|[a]| one(self, a)),
            (false, true) => return refuse("there is no conversion between these types"),
            (true, false) => self.sources(form, [from.ty(); 2]).map(|[high, low]| [low, high])?,
            (true, true) => {
                let [both] = self.sources(form, [from.ty()])?;
                [0, 1].map(|index| self.part(both, index, source.ty()))
            }
        };
        let parts = parts.map(|part| one(self, part));
        Ok(self.join(&parts, to.ty()))
    }

    /// A `tf32` is an `f32` whose low 13 bits are zero.
    fn round_to_tensor_float(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        const PLACE: u64 = 1 << 13;
        let (ty, format) = (type_among(form, &["f32"])?, Format::Single);
        let mode = required(form.take_any(&["rna", "rn", "rz"]), "a rounding mode")?;
        let increment: fn(u64) -> u64 = match mode {
            "rna" => |_| PLACE / 2,
            "rn" => |bits| PLACE / 2 - 1 + bits / PLACE % 2,
            _ => |_| 0,
        };
        let finish = Finish { rectifies: mode != "rna" && form.take("relu"), ..Finish::default() };
        let (stays_finite, keeps_nan) = (form.take("satfinite"), mode != "rna");
        let a = self.sources(form, [ty])?;
        Ok(self.call_host("cvt.tf32", Type::U32, &a, move |it| {
            // `.rna` cuts a NaN's payload off, even where that leaves an infinity.
            let bits = if keeps_nan { finish.apply(format, it[0]) } else { it[0] };
            let is_finite = |bits| format.value(bits).is_finite();
            let rounded = (bits + if is_finite(bits) { increment(bits) } else { 0 }) & !(PLACE - 1);
            let overflows = stays_finite && format.value(rounded).is_infinite();
            if overflows { rounded - PLACE } else { rounded }
        }))
    }

    fn pack_saturated(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        required(form.take_any(&["sat"]), "`.sat`")?;
        let part = form.take_with(|name| {
            let at = ["u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"]
                .iter()
                .position(|&it| it == name)?;
            Some((2 << (at / 2), at % 2 == 1))
        });
        let (width, is_signed): (u32, _) = required(part, "a type that is supported")?;
        type_among(form, &["s32"])?;
        let has_rest = width < 16 && type_among(form, &["b32"]).map(|_| true)?;
        let operands = self.alike(form, 2 + usize::from(has_rest), Type::U32)?;
        let mut packed = operands.get(2).copied().unwrap_or(word(0));
        for &operand in &operands[..2] {
            let part = self.call_host("cvt.pack", Type::U32, &[operand], move |it| {
                saturated(extended(it[0], 32, true), width, is_signed) as u64 & ((1 << width) - 1)
            });
            let raised = self.shifted(BinaryOp::Shl, packed, word(width));
            packed = self.either(raised, part);
        }
        Ok(packed)
    }
}

//! Floating-point arithmetic.
//!
//! An approximate instruction gives the nearest value, which is within every bound that PTX states.

use warpsafe_core::ir::{BinaryOp, InstBuilder, Op, Operand, Type, UnaryOp, eval};

use super::{
    Form, Lowering, Outcome,
    formats::{Floats, Format},
    required,
    rounding::{Round, direction},
    type_among, unsupported,
};

pub(super) const NEAREST: Round = Round::NearestTiesToEven;

#[derive(Clone, Copy)]
enum Operation {
    Binary(BinaryOp, Round),
    MulAdd(Round),
    Reciprocal(Round),
    Root(Round),
    /// `Neg` or `Abs`.
    Sign(UnaryOp),
    /// `Min` or `Max`, with `.NaN` and `.xorsign.abs`.
    Extreme {
        op: BinaryOp,
        keeps_nan: bool,
        by_magnitude: bool,
    },
    /// `div.approx`, which multiplies by a reciprocal that is never subnormal.
    QuickQuotient,
    Approximate(fn(f64) -> f64),
    /// A function of an `f64` that reads and gives only the high word.
    Coarse(fn(f64) -> f64),
}

impl Operation {
    /// `flushes` is whether it has `.ftz`.
    fn take(form: &mut Form<'_, '_>, format: Format, flushes: bool) -> Outcome<Self> {
        let (is_single, is_double) = (format == Format::Single, format == Format::Double);
        let is_wide = is_single || is_double;
        let rounding = |form: &mut Form<'_, '_>| {
            let mode = |name| direction(name).filter(|&round| is_wide || round == NEAREST);
            required(form.take_with(mode), "a rounding mode that is supported")
        };
        let binary =
            |form: &mut Form<'_, '_>, op| Self::Binary(op, rounding(form).unwrap_or(NEAREST));
        let is_approximate = matches!(
            (form.opcode, format),
            ("ex2" | "tanh", Format::Half | Format::Brain)
                | ("rcp" | "rsqrt", Format::Single | Format::Double)
                | ("div" | "sqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh", Format::Single)
        ) && form.take("approx");
        let inverse_root: fn(f64) -> f64 = |it| it.sqrt().recip();
        Ok(match (form.opcode, is_approximate) {
            ("add", _) => binary(form, BinaryOp::Add),
            ("sub", _) => binary(form, BinaryOp::Sub),
            ("mul", _) => binary(form, BinaryOp::Mul),
            ("fma" | "mad", _) => Self::MulAdd(rounding(form)?),
            ("neg", _) => Self::Sign(UnaryOp::Neg),
            ("abs", _) => Self::Sign(UnaryOp::Abs),
            ("min" | "max", _) => Self::Extreme {
                op: if form.opcode == "min" { BinaryOp::Min } else { BinaryOp::Max },
                keeps_nan: form.take("NaN"),
                by_magnitude: form.take("xorsign")
                    && required(form.take_any(&["abs"]), "`.abs`").map(|_| true)?,
            },
            ("div", true) => Self::QuickQuotient,
            ("div", _) if is_single && form.take("full") => Self::Binary(BinaryOp::Div, NEAREST),
            ("div", _) if is_wide => Self::Binary(BinaryOp::Div, rounding(form)?),
            ("rcp", true) if is_double && flushes => Self::Coarse(f64::recip),
            ("rcp", true) => Self::Reciprocal(NEAREST),
            ("rcp", _) if is_wide => Self::Reciprocal(rounding(form)?),
            ("sqrt", true) => Self::Root(NEAREST),
            ("sqrt", _) if is_wide => Self::Root(rounding(form)?),
            ("rsqrt", true) if is_double && flushes => Self::Coarse(inverse_root),
            ("rsqrt", true) => Self::Approximate(inverse_root),
            ("sin", true) => Self::Approximate(f64::sin),
            ("cos", true) => Self::Approximate(f64::cos),
            ("lg2", true) => Self::Approximate(f64::log2),
            ("ex2", true) => Self::Approximate(f64::exp2),
            ("tanh", true) => Self::Approximate(f64::tanh),
            _ => return unsupported(),
        })
    }

    fn operands(self) -> usize {
        match self {
            Self::MulAdd(_) => 3,
            Self::Binary(..) | Self::Extreme { .. } | Self::QuickQuotient => 2,
            _ => 1,
        }
    }

    /// Whether a result is normal only because it was rounded as coarsely as a subnormal number.
    /// `.ftz` flushes it all the same. Twice the result is rounded at full precision, and tells.
    fn is_tiny(self, format: Format, [a, b, c]: [u64; 3], result: u64) -> bool {
        let (magnitude, least) = (!format.sign(), 1 << format.fraction_bits());
        let twice = |bits| format.binary(BinaryOp::Add, bits, bits, NEAREST);
        matches!(self, Self::Binary(BinaryOp::Mul | BinaryOp::Div, _) | Self::MulAdd(_))
            && result & magnitude == least
            && self.apply(format, [twice(a), b, twice(c)]) & magnitude < 2 * least
    }

    fn apply(self, format: Format, [a, b, c]: [u64; 3]) -> u64 {
        let (ty, sign) = (format.ty(), format.sign());
        match self {
            Self::Binary(op, NEAREST) if ty.is_float() => eval::binary(op, ty, a, b),
            Self::Binary(op, round) => format.binary(op, a, b, round),
            Self::MulAdd(NEAREST) if ty.is_float() => eval::mul_add(ty, a, b, c),
            Self::MulAdd(round) => format.mul_add([a, b, c], round),
            Self::Reciprocal(round) => {
                Self::Binary(BinaryOp::Div, round).apply(format, [format.one(), a, 0])
            }
            Self::Root(round) => format.square_root(a, round),
            Self::Sign(UnaryOp::Neg) => a ^ sign,
            Self::Sign(_) => a & !sign,
            Self::Extreme { op, keeps_nan, by_magnitude } => {
                let ignored = if by_magnitude { sign } else { 0 };
                let [x, y] = [a, b].map(|it| format.value(it & !ignored));
                if (x.is_nan() && y.is_nan()) || (keeps_nan && (x.is_nan() || y.is_nan())) {
                    return format.nan();
                }
                let takes_a = eval::binary(op, Type::F64, x.to_bits(), y.to_bits()) == x.to_bits();
                (if takes_a { a } else { b }) & !ignored | (a ^ b) & ignored
            }
            Self::QuickQuotient => {
                let reciprocal = Self::Reciprocal(NEAREST).apply(format, [b, 0, 0]);
                match format.flushed(reciprocal, true) {
                    zero if zero != reciprocal => eval::binary(BinaryOp::Mul, ty, a, zero),
                    _ => eval::binary(BinaryOp::Div, ty, a, b),
                }
            }
            Self::Approximate(function) => format.rounded(function(format.value(a)), NEAREST),
            Self::Coarse(function) => {
                const HIGH: u64 = u64::MAX << 32;
                let result = function(f64::from_bits(a & HIGH));
                (if result.is_nan() { format.nan() } else { result.to_bits() + (1 << 31) }) & HIGH
            }
        }
    }
}

/// What happens to a result once it is rounded.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Finish {
    /// `.ftz`.
    pub(super) flushes: bool,
    /// `.sat`, which clamps to 0..=1.
    pub(super) saturates: bool,
    /// `.relu`.
    pub(super) rectifies: bool,
}

impl Finish {
    pub(super) fn apply(self, format: Format, bits: u64) -> u64 {
        let (bits, is_nan) = (format.flushed(bits, self.flushes), format.value(bits).is_nan());
        match bits {
            _ if is_nan && self.saturates => 0,
            _ if is_nan && format != Format::Double => format.nan(),
            _ if (self.saturates || self.rectifies) && bits & format.sign() != 0 => 0,
            _ if self.saturates => bits.min(format.one()),
            _ => bits,
        }
    }
}

impl Lowering<'_> {
    pub(super) fn float(&mut self, form: &mut Form<'_, '_>, floats: Floats) -> Outcome<Operand> {
        let ty = floats.ty();
        let (name, format, flushes) = (form.opcode, floats.format, form.take("ftz"));
        let operation = Operation::take(form, format, flushes)?;
        // A correctly rounded `f64` keeps its subnormals even with `.ftz`.
        let flushes =
            flushes && (format != Format::Double || matches!(operation, Operation::Coarse(_)));
        let finish = Finish {
            flushes,
            saturates: matches!(name, "add" | "sub" | "mul" | "fma" | "mad") && form.take("sat"),
            rectifies: name == "fma" && form.take("relu"),
        };
        let operands = self.alike(form, operation.operands(), ty)?;
        let one = |this: &mut Self, operands: &[Operand]| {
            let is_plain = format.ty().is_float() && finish == Finish::default();
            let native = is_plain.then(|| this.native_float(operation, format, operands));
            native.flatten().unwrap_or_else(|| {
                this.call_host(name, format.ty(), operands, move |bits| {
                    let operand = |at| bits.get(at).map_or(0, |&it| format.flushed(it, flushes));
                    let operands = [0, 1, 2].map(operand);
                    let result = operation.apply(format, operands);
                    let is_tiny = flushes && operation.is_tiny(format, operands, result);
                    finish.apply(format, if is_tiny { result & format.sign() } else { result })
                })
            })
        };
        Ok(match floats.is_packed {
            true if ty == Type::U64 => {
                let halves = [0, 1].map(|index| {
                    let parts = Vec::from_iter(operands.iter().map(|&whole| {
                        let bits = self.part(whole, index, Type::U32);
                        self.bitcast(bits, Type::F32)
                    }));
                    let result = one(self, &parts);
                    self.bitcast(result, Type::U32)
                });
                self.join(&halves, ty)
            }
            true => self.each_half(&operands, Type::U16, one),
            false => one(self, &operands),
        })
    }

    /// The operation as one of the IR's, if it is one.
    fn native_float(
        &mut self,
        operation: Operation,
        format: Format,
        operands: &[Operand],
    ) -> Option<Operand> {
        Some(match (operation, operands) {
            (Operation::Binary(op, NEAREST), &[a, b])
            | (Operation::Extreme { op, keeps_nan: false, by_magnitude: false }, &[a, b]) => {
                self.binary(op, a, b)
            }
            (Operation::MulAdd(NEAREST), &[a, b, c]) => {
                self.compute(format.ty(), |dst| Op::MulAdd { dst, a, b, c })
            }
            (Operation::Reciprocal(NEAREST), &[a]) => {
                self.binary(BinaryOp::Div, Operand::constant(format.ty(), format.one()), a)
            }
            (Operation::Root(NEAREST), &[a]) => self.unary(UnaryOp::Sqrt, a),
            (Operation::Sign(op), &[a]) => self.unary(op, a),
            _ => return None,
        })
    }

    pub(super) fn copy_sign(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        let ty = type_among(form, &["f32", "f64"])?;
        let [sign, magnitude] =
            self.sources(form, [ty; 2])?.map(|it| self.bitcast(it, ty.unsigned()));
        let sign = self.with_constant(BinaryOp::And, sign, !(ty.mask() >> 1));
        let magnitude = self.with_constant(BinaryOp::And, magnitude, ty.mask() >> 1);
        Ok(self.binary(BinaryOp::Or, sign, magnitude))
    }
}

//! Arithmetic with the IR's meaning, where SPIR-V leaves much undefined.

use spirv::{Decoration, GlslStd450Op as Glsl, Op as Code};
use warpsafe_core::ir::{BinaryOp, Comparison, InstBuilder, Op, Operand, Type, UnaryOp, eval};

use super::{Emitter, Id, exact, module::GLSL, word};

impl Emitter<'_> {
    /// Translates an instruction that only computes, if this is one.
    pub(super) fn pure(&mut self, op: &Op) -> Option<()> {
        let &dst = op.results().first()?;
        let ty = self.type_of(dst.into());
        let result = match *op {
            _ if let Some(result) = self.in_words(op) => result,
            Op::Move { src, .. } | Op::Bitcast { src, .. } => src,
            Op::Unary { op, src, .. } if ty.is_float() => self.float_unary(op, ty, src)?,
            Op::Unary { op, src, .. } => self.integer_unary(op, ty, src)?,
            Op::Binary { op, lhs, rhs, .. } if ty.is_float() => {
                self.float_binary(op, ty, lhs, rhs)?
            }
            Op::Binary { op, lhs, rhs, .. } => self.integer_binary(op, ty, lhs, rhs),
            Op::MulAdd { a, b, c, .. } => match self.target.floats(ty).fuses {
                true => self.on_floats(Code::ExtInst, &[GLSL, Glsl::Fma as u32], ty, &[a, b, c]),
                false => exact::mul_add(self, [a, b, c]),
            },
            Op::Approximate { function, src, .. } => match function {
                warpsafe_core::ir::Approximation::Recip => {
                    let one = Operand::constant(ty, 1f32.to_bits().into());
                    self.on_floats(Code::FDiv, &[], ty, &[one, src])
                }
                warpsafe_core::ir::Approximation::Sqrt => self.glsl(Glsl::Sqrt, ty, src),
                _ => return None,
            },
            Op::Compare { op, lhs, rhs, .. } => self.comparison(op, lhs, rhs),
            Op::Select { condition, yes, no, .. } => {
                self.apply(Code::Select, ty, &[condition, yes, no])
            }
            Op::Cast { src, .. } => self.conversion(src, ty),
            _ => return None,
        };
        self.set(dst, result);
        Some(())
    }

    /// A number's bits as parts of an unsigned type, the lowest first, or as one that is wider.
    pub(super) fn split(&mut self, value: Operand, part: Type) -> Vec<Operand> {
        let ty = self.type_of(value).unsigned();
        let bits = self.bitcast(value, ty);
        let part_at = |bit| {
            let low = self.binary(BinaryOp::Shr, bits, word(bit));
            self.cast(low, part)
        };
        (0..ty.bits()).step_by(part.bits() as usize).map(part_at).collect()
    }

    pub(super) fn join(&mut self, parts: &[Operand], ty: Type) -> Operand {
        let step = self.type_of(parts[0]).bits();
        (0..).zip(parts).fold(Operand::constant(ty, 0), |all, (number, &part)| {
            let wide = self.cast(part, ty);
            let placed = self.binary(BinaryOp::Shl, wide, word(number * step));
            self.binary(BinaryOp::Or, all, placed)
        })
    }

    fn as_float(&mut self, value: Operand) -> Id {
        let (ty, bits) = (self.module.float(self.type_of(value)), self.id(value));
        self.module.value(Code::Bitcast, ty, &[bits])
    }

    /// An instruction that gives a float, and that the driver may neither fuse nor reorder.
    fn on_floats(&mut self, code: Code, first: &[u32], ty: Type, floats: &[Operand]) -> Operand {
        let mut operands = first.to_vec();
        operands.extend(floats.iter().map(|&it| self.as_float(it)));
        let float = self.module.float(ty);
        let result = self.module.value(code, float, &operands);
        self.module.decorate(result, Decoration::NoContraction, &[]);
        let bits = self.raw(Code::Bitcast, ty, &[result]);
        // It clears the sign of what it knows to be an `f64` with an addition, which leaves a NaN's.
        if ty == Type::F64 { self.hidden_from_nvidia(bits) } else { bits }
    }

    /// The same value, whose origin that driver cannot see. Its top word is enough for that.
    pub(super) fn hidden_from_nvidia(&mut self, value: Operand) -> Operand {
        if !self.target.is_nvidia {
            return value;
        }
        let (ty, zero) = (self.type_of(value), self.unknown_zero());
        let zero = self.unary(UnaryOp::Neg, zero);
        if ty == Type::Bool {
            let never = self.compare(Comparison::Eq, zero, word(1));
            return self.apply(Code::LogicalNotEqual, ty, &[value, never]);
        }
        let zero = match ty.size() {
            8 => self.join(&[word(0), zero], Type::U64),
            _ => self.cast(zero, ty),
        };
        self.apply(Code::BitwiseXor, ty, &[value, zero])
    }

    fn glsl(&mut self, function: Glsl, ty: Type, src: Operand) -> Operand {
        self.on_floats(Code::ExtInst, &[GLSL, function as u32], ty, &[src])
    }

    fn float_unary(&mut self, op: UnaryOp, ty: Type, src: Operand) -> Option<Operand> {
        let magnitude = ty.mask() >> 1;
        Some(match op {
            UnaryOp::Neg => {
                self.apply(Code::BitwiseXor, ty, &[src, Operand::constant(ty, !magnitude)])
            }
            UnaryOp::Abs => {
                self.apply(Code::BitwiseAnd, ty, &[src, Operand::constant(ty, magnitude)])
            }
            UnaryOp::Sqrt => exact::sqrt(self, src),
            _ if ty == Type::F64 && self.target.is_lavapipe => self.whole_double(op, src),
            UnaryOp::Floor => self.glsl(Glsl::Floor, ty, src),
            UnaryOp::Ceil => self.glsl(Glsl::Ceil, ty, src),
            UnaryOp::Trunc => self.glsl(Glsl::Trunc, ty, src),
            UnaryOp::RoundEven => self.glsl(Glsl::RoundEven, ty, src),
            _ => return None,
        })
    }

    /// Mesa's software driver rounds an `f64` wrongly. From 2^52 on none has a fraction, so a sum that
    /// large rounds it away.
    fn whole_double(&mut self, op: UnaryOp, src: Operand) -> Operand {
        let [one, large] =
            [1.0, 2f64.powi(52)].map(|it| Operand::constant(Type::F64, it.to_bits()));
        let size = self.unary(UnaryOp::Abs, src);
        let sign = self.apply(Code::BitwiseXor, Type::U64, &[src, size]);
        let sum = self.binary(BinaryOp::Add, size, large);
        let near = self.binary(BinaryOp::Sub, sum, large);
        let [down, up] = [(Comparison::Gt, BinaryOp::Sub), (Comparison::Lt, BinaryOp::Add)].map(
            |(past, back)| {
                let (is_past, next) =
                    (self.compare(past, near, size), self.binary(back, near, one));
                self.select(is_past, next, near)
            },
        );
        let is_negative = self.compare(Comparison::Ne, sign, super::long(0));
        let whole = match op {
            UnaryOp::Floor => self.select(is_negative, up, down),
            UnaryOp::Ceil => self.select(is_negative, down, up),
            UnaryOp::Trunc => down,
            _ => near,
        };
        let whole = self.apply(Code::BitwiseOr, Type::F64, &[whole, sign]);
        let has_fraction = self.compare(Comparison::Lt, size, large);
        self.select(has_fraction, whole, src)
    }

    fn float_binary(&mut self, op: BinaryOp, ty: Type, a: Operand, b: Operand) -> Option<Operand> {
        let code = match op {
            BinaryOp::Add => Code::FAdd,
            BinaryOp::Sub => Code::FSub,
            BinaryOp::Mul => Code::FMul,
            BinaryOp::Div => return Some(exact::div(self, a, b)),
            BinaryOp::Min | BinaryOp::Max => {
                let is_min = op == BinaryOp::Min;
                let beats =
                    self.compare(if is_min { Comparison::Lt } else { Comparison::Gt }, b, a);
                let is_nan = self.compare(Comparison::Ne, a, a);
                let wins = self.binary(BinaryOp::Or, is_nan, beats);
                let unequal = self.select(wins, b, a);
                // Equal numbers differ at most in the sign of a zero.
                let tied = self.apply(
                    if is_min { Code::BitwiseOr } else { Code::BitwiseAnd },
                    ty,
                    &[a, b],
                );
                let is_tie = self.compare(Comparison::Eq, a, b);
                return Some(self.select(is_tie, tied, unequal));
            }
            _ => return None,
        };
        Some(self.on_floats(code, &[], ty, &[a, b]))
    }

    /// Vulkan counts and reverses the bits only of words.
    fn integer_unary(&mut self, op: UnaryOp, ty: Type, src: Operand) -> Option<Operand> {
        let result = match op {
            UnaryOp::Not if ty == Type::Bool => {
                return Some(self.apply(Code::LogicalNot, ty, &[src]));
            }
            UnaryOp::Not => return Some(self.apply(Code::Not, ty, &[src])),
            UnaryOp::Neg => return Some(self.apply(Code::SNegate, ty, &[src])),
            UnaryOp::ReverseBits => {
                let words = self.split(src, Type::U32).into_iter().rev();
                let words =
                    Vec::from_iter(words.map(|it| self.apply(Code::BitReverse, Type::U32, &[it])));
                let all = self.join(&words, if words.len() == 1 { Type::U32 } else { Type::U64 });
                self.binary(BinaryOp::Shr, all, word(32u32.saturating_sub(ty.bits())))
            }
            UnaryOp::CountOnes => {
                self.split(src, Type::U32).into_iter().fold(word(0), |sum, part| {
                    let count = self.apply(Code::BitCount, Type::U32, &[part]);
                    self.binary(BinaryOp::Add, sum, count)
                })
            }
            UnaryOp::LeadingZeros | UnaryOp::TrailingZeros => {
                let (words, leads) = (self.split(src, Type::U32), op == UnaryOp::LeadingZeros);
                (0..).zip(words).fold(word(ty.bits()), |fewest, (number, part)| {
                    let (find, id) =
                        (if leads { Glsl::FindUMsb } else { Glsl::FindILsb }, self.id(part));
                    let bit = self.raw(Code::ExtInst, Type::U32, &[GLSL, find as u32, id]);
                    let zeros = match leads {
                        true => self.binary(BinaryOp::Sub, word(ty.bits() - 1 - 32 * number), bit),
                        false => self.binary(BinaryOp::Add, word(32 * number), bit),
                    };
                    let is_empty = self.compare(Comparison::Eq, part, word(0));
                    let zeros = self.select(is_empty, fewest, zeros);
                    self.binary(BinaryOp::Min, fewest, zeros)
                })
            }
            _ => return None,
        };
        Some(self.cast(result, ty.unsigned()))
    }

    fn integer_binary(&mut self, op: BinaryOp, ty: Type, a: Operand, mut b: Operand) -> Operand {
        use BinaryOp::*;
        match op {
            Shl | Shr => b = self.binary(And, b, word(ty.bits() - 1)),
            Sub if ty.size() == 8 => return self.by_words(op, a, b),
            // A thread that has failed the check still comes here.
            Div | Rem if b.bits().is_none_or(|it| it == 0 || it == ty.mask()) => {
                b = self.select(self.alive, b, Operand::constant(ty, 1));
            }
            _ => {}
        }
        let code = match (op, ty.is_signed()) {
            (And, _) if ty == Type::Bool => Code::LogicalAnd,
            (Or, _) if ty == Type::Bool => Code::LogicalOr,
            (_, _) if ty == Type::Bool => Code::LogicalNotEqual,
            (Add, _) => Code::IAdd,
            (Sub, _) => Code::ISub,
            (Mul, _) => Code::IMul,
            (Div, true) => Code::SDiv,
            (Div, false) => Code::UDiv,
            // Vulkan leaves the remainder of a negative number undefined.
            (Rem, true) => {
                let quotient = self.apply(Code::SDiv, ty, &[a, b]);
                b = self.binary(Mul, quotient, b);
                Code::ISub
            }
            (Rem, false) => Code::UMod,
            (And, _) => Code::BitwiseAnd,
            (Or, _) => Code::BitwiseOr,
            (Xor, _) => Code::BitwiseXor,
            (Shl, _) => Code::ShiftLeftLogical,
            (Shr, true) => Code::ShiftRightArithmetic,
            (Shr, false) => Code::ShiftRightLogical,
            (Min | Max, is_signed) => {
                let functions = [[Glsl::UMin, Glsl::SMin], [Glsl::UMax, Glsl::SMax]];
                let function = functions[usize::from(op == Max)][usize::from(is_signed)];
                let operands = [GLSL, function as u32, self.id(a), self.id(b)];
                return self.raw(Code::ExtInst, ty, &operands);
            }
        };
        self.apply(code, ty, &[a, b])
    }

    fn comparison(&mut self, op: Comparison, a: Operand, b: Operand) -> Operand {
        use Code::*;
        let ty = self.type_of(a);
        let [unsigned, signed, float] = match op {
            Comparison::Eq => [IEqual, IEqual, FOrdEqual],
            Comparison::Ne => [INotEqual, INotEqual, FUnordNotEqual],
            Comparison::Lt => [ULessThan, SLessThan, FOrdLessThan],
            Comparison::Le => [ULessThanEqual, SLessThanEqual, FOrdLessThanEqual],
            Comparison::Gt => [UGreaterThan, SGreaterThan, FOrdGreaterThan],
            Comparison::Ge => [UGreaterThanEqual, SGreaterThanEqual, FOrdGreaterThanEqual],
        };
        // A sort must find one order whichever way it goes.
        if ty.is_float() && !self.target.floats(ty).keeps_subnormals {
            return exact::compare(self, op, a, b);
        } else if ty.is_float() {
            let floats = [a, b].map(|it| self.as_float(it));
            return self.raw(float, Type::Bool, &floats);
        }
        self.apply(if ty.is_signed() { signed } else { unsigned }, Type::Bool, &[a, b])
    }

    fn conversion(&mut self, src: Operand, to: Type) -> Operand {
        let from = self.type_of(src);
        let code = |signed, unsigned| if from.is_signed() { signed } else { unsigned };
        match (from.is_float(), to.is_float()) {
            _ if from == to => src,
            _ if from == Type::Bool => {
                self.select(src, Operand::constant(to, 1), Operand::constant(to, 0))
            }
            (false, false) if from.size() == to.size() => src,
            (false, false) => self.apply(code(Code::SConvert, Code::UConvert), to, &[src]),
            (false, true) => {
                let id = self.id(src);
                self.on_floats(code(Code::ConvertSToF, Code::ConvertUToF), &[id], to, &[])
            }
            (true, true) => self.on_floats(Code::FConvert, &[], to, &[src]),
            (true, false) => self.saturated(src, from, to),
        }
    }

    /// A float that is out of range converts to anything, so it is replaced first.
    fn saturated(&mut self, src: Operand, from: Type, to: Type) -> Operand {
        let most = to.mask() >> u32::from(to.is_signed());
        let float = |it: f64| Operand::constant(from, eval::cast(Type::F64, from, it.to_bits()));
        let end = 2f64.powi(most.count_ones() as i32);
        let is_above = self.compare(Comparison::Ge, src, float(end));
        let is_below =
            self.compare(Comparison::Le, src, float(if to.is_signed() { -end } else { 0.0 }));
        let is_nan = self.compare(Comparison::Ne, src, src);
        let is_outside = self.binary(BinaryOp::Or, is_above, is_below);
        let is_odd = self.binary(BinaryOp::Or, is_outside, is_nan);
        let inside = self.select(is_odd, float(0.0), src);
        let (inside, wide) =
            (self.as_float(inside), if to.size() == 8 { Type::U64 } else { Type::U32 });
        let whole = self.raw(
            if to.is_signed() { Code::ConvertFToS } else { Code::ConvertFToU },
            wide,
            &[inside],
        );
        let whole = self.cast(whole, to);
        let capped = self.select(is_above, Operand::constant(to, most), whole);
        self.select(is_below, Operand::constant(to, !most), capped)
    }
}

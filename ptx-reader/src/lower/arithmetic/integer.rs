//! Integer arithmetic.

use warpsafe_core::ir::{BinaryOp, Comparison, Foreign, InstBuilder, Operand, Type, UnaryOp, eval};

use super::{Form, Lowering, Outcome, refuse, required, type_among, unsupported};

const INTEGERS: &[&str] = &["u16", "u32", "u64", "s16", "s32", "s64"];
const WORDS: &[&str] = &["u32", "s32"];

impl Lowering<'_> {
    pub(super) fn integer(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        match form.opcode {
            "add" | "addc" => self.sum(form, BinaryOp::Add),
            "sub" | "subc" => self.sum(form, BinaryOp::Sub),
            "mul" | "mad" | "madc" | "mul24" | "mad24" => self.product(form),
            "div" => self.quotient(form, BinaryOp::Div),
            "rem" => self.quotient(form, BinaryOp::Rem),
            "min" => self.extreme(form, BinaryOp::Min),
            "max" => self.extreme(form, BinaryOp::Max),
            "neg" | "abs" => self.change_sign(form),
            "sad" => self.add_distance(form),
            "dp4a" | "dp2a" => self.dot_product(form),
            _ => unsupported(),
        }
    }

    fn sum(&mut self, form: &mut Form<'_, '_>, op: BinaryOp) -> Outcome<Operand> {
        if form.opcode == "add" && form.take_any(&["u16x2", "s16x2"]).is_some() {
            let words = self.sources(form, [Type::U32; 2])?;
            return Ok(self.each_half(&words, Type::U16, |this, it| this.binary(op, it[0], it[1])));
        }
        let ty = type_among(form, INTEGERS)?;
        let [a, b] = self.sources(form, [ty.unsigned(); 2])?;
        Ok(self.accumulate(form, op, ty, a, b))
    }

    /// Adds or subtracts, with the instruction's saturation or carries.
    fn accumulate(
        &mut self,
        form: &mut Form<'_, '_>,
        op: BinaryOp,
        ty: Type,
        a: Operand,
        b: Operand,
    ) -> Operand {
        let carries_in = matches!(form.opcode, "addc" | "subc" | "madc");
        if ty == Type::I32 && !carries_in && form.take("sat") {
            let exact = if op == BinaryOp::Add { i32::saturating_add } else { i32::saturating_sub };
            return self.call_host("saturate", Type::U32, &[a, b], move |it| {
                exact(it[0] as i32, it[1] as i32) as u64
            });
        }
        let wrapped = if op == BinaryOp::Add { Comparison::Lt } else { Comparison::Gt };
        let first = self.binary(op, a, b);
        let mut result = first;
        if carries_in {
            let carry = self.borrow_or_carry(op, self.carry.into());
            let carry = self.cast(carry, ty.unsigned());
            result = self.binary(op, first, carry);
        }
        if form.take("cc") {
            let mut carry = self.compare(wrapped, first, a);
            if carries_in {
                let again = self.compare(wrapped, result, first);
                carry = self.binary(BinaryOp::Or, carry, again);
            }
            let flag = self.borrow_or_carry(op, carry);
            self.assign(self.carry, flag);
        }
        result
    }

    /// A GPU subtracts by adding the complement, so its flag is set when nothing is borrowed. PTX's
    /// manual says the opposite, but nvcc's 128-bit division reads a `sub.cc` with an `addc`.
    fn borrow_or_carry(&mut self, op: BinaryOp, flag: Operand) -> Operand {
        if op == BinaryOp::Sub { self.unary(UnaryOp::Not, flag) } else { flag }
    }

    fn product(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        let (adds, is_short) = (form.opcode.starts_with("mad"), form.opcode.ends_with("24"));
        let ty = type_among(form, if is_short { WORDS } else { INTEGERS })?;
        let part = required(form.take_any(&["lo", "hi", "wide"]), "`.lo`, `.hi` or `.wide`")?;
        let ([_, a, b], addend) = form.operands_and_up_to(adds.into())?;
        let (plain, double) = (ty.unsigned(), if ty.size() == 2 { Type::U32 } else { Type::U64 });
        let (a, b) = (self.read(a, plain)?, self.read(b, plain)?);
        let product = match part {
            "wide" if is_short || ty.size() == 8 => return refuse("`.wide` does not fit its type"),
            "lo" if !is_short => self.binary(BinaryOp::Mul, a, b),
            "wide" => {
                let [a, b] = [a, b].map(|factor| {
                    let factor = self.bitcast(factor, ty);
                    self.cast(factor, double)
                });
                self.binary(BinaryOp::Mul, a, b)
            }
            _ => {
                let (width, dropped) = match (is_short, part) {
                    (true, "lo") => (24, 0),
                    (true, _) => (24, 16),
                    (false, _) => (ty.bits(), ty.bits()),
                };
                self.call_host("multiply", plain, &[a, b], move |it| {
                    let [a, b] = [it[0], it[1]].map(|it| extended(it, width, ty.is_signed()));
                    (a.wrapping_mul(b) >> dropped) as u64
                })
            }
        };
        if !adds {
            return Ok(product);
        }
        // Only a high part may saturate, and `accumulate` lets only signed words do so.
        let ty = if part == "hi" { ty } else { self.type_of(product) };
        let addend = self.read(required(addend.first(), "an operand to add")?, ty.unsigned())?;
        Ok(self.accumulate(form, BinaryOp::Add, ty, product, addend))
    }

    fn quotient(&mut self, form: &mut Form<'_, '_>, op: BinaryOp) -> Outcome<Operand> {
        let ty = type_among(form, INTEGERS)?;
        let [a, b] = self.sources(form, [ty.unsigned(); 2])?;
        // `MIN / -1` wraps, which the IR's division does not promise.
        let divide = if op == BinaryOp::Div { i64::wrapping_div } else { i64::wrapping_rem };
        let src = match ty.is_signed() {
            false => self.binary(op, a, b),
            true => self.call_host(form.opcode, ty.unsigned(), &[a, b], move |it| match it[1] {
                0 => 0,
                b => divide(eval::signed(ty, it[0]), eval::signed(ty, b)) as u64,
            }),
        };
        let is_safe = b.bits().is_some_and(|bits| bits != 0);
        let checked = |dst| Foreign::Quotient { dst, src, divisor: b }.into();
        Ok(if is_safe { src } else { self.compute(ty.unsigned(), checked) })
    }

    fn extreme(&mut self, form: &mut Form<'_, '_>, op: BinaryOp) -> Outcome<Operand> {
        let packed = form.take_any(&["u16x2", "s16x2"]);
        let ty = match packed {
            Some("u16x2") => Type::U16,
            Some(_) => Type::I16,
            None => type_among(form, INTEGERS)?,
        };
        let relu = ty.is_signed() && form.take("relu");
        let operation = |this: &mut Self, it: &[Operand]| {
            let best = this.binary(op, it[0], it[1]);
            let best = if relu { this.with_constant(BinaryOp::Max, best, 0) } else { best };
            this.bitcast(best, ty.unsigned())
        };
        let operands = self.sources(form, [packed.map_or(ty, |_| Type::U32); 2])?;
        Ok(match packed {
            Some(_) => self.each_half(&operands, ty, operation),
            None => operation(self, &operands),
        })
    }

    fn change_sign(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        let (ty, negates) = (type_among(form, &INTEGERS[3..])?, form.opcode == "neg");
        let [a] = self.sources(form, [if negates { ty.unsigned() } else { ty }])?;
        let negated = self.unary(UnaryOp::Neg, a);
        Ok(if negates { negated } else { self.binary(BinaryOp::Max, a, negated) })
    }

    fn add_distance(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        let ty = type_among(form, INTEGERS)?;
        let [a, b, c] = self.sources(form, [ty; 3])?;
        let [high, low] = [BinaryOp::Max, BinaryOp::Min].map(|op| self.binary(op, a, b));
        let distance = self.binary(BinaryOp::Sub, high, low);
        Ok(self.binary(BinaryOp::Add, distance, c))
    }

    /// Term by term, so that a byte which is unused or multiplied by zero may be undefined.
    fn dot_product(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        let (left, right) = (type_among(form, WORDS)?, type_among(form, WORDS)?);
        let byte = |ty: Type| if ty.is_signed() { Type::I8 } else { Type::U8 };
        let (left, first) = match form.opcode {
            "dp4a" => (byte(left), 0),
            _ => {
                let half = required(form.take_any(&["lo", "hi"]), "`.lo` or `.hi`")?;
                (if left.is_signed() { Type::I16 } else { Type::U16 }, 2 * u32::from(half == "hi"))
            }
        };
        let [a, b, mut sum] = self.sources(form, [Type::U32; 3])?;
        for index in 0..4 / left.size() {
            let factors = [self.part(a, index, left), self.part(b, first + index, byte(right))];
            let [a, b] = factors.map(|factor| self.cast(factor, Type::U32));
            let term = self.binary(BinaryOp::Mul, a, b);
            sum = self.binary(BinaryOp::Add, sum, term);
        }
        Ok(sum)
    }
}

/// The number in the low `width` bits.
pub(super) fn extended(bits: u64, width: u32, is_signed: bool) -> i128 {
    let raised = u128::from(bits) << (128 - width);
    if is_signed { raised as i128 >> (128 - width) } else { (raised >> (128 - width)) as i128 }
}

/// The nearest number that `width` bits hold.
pub(super) fn saturated(value: i128, width: u32, is_signed: bool) -> i128 {
    let max = (1 << (width - u32::from(is_signed))) - 1;
    value.clamp(if is_signed { !max } else { 0 }, max)
}

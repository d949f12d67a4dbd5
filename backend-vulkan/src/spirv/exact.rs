//! Correctly rounded division, square root and fused multiply-add, and comparisons, in integers.
//!
//! Vulkan lets a quotient or a root be off by some units, and lets `Fma` round twice. Here the
//! device's own `f32` only guesses a few digits at a time, and exact remainders correct them.

use std::{
    cell::RefCell,
    ops::{Add, BitAnd, BitOr, BitXor, Mul, Not, Shl, Shr, Sub},
};

use warpsafe_core::ir::{
    Approximation, BinaryOp, Comparison, InstBuilder, Op, Operand, Type, UnaryOp,
};

/// A value, whose operators add instructions.
struct V<'a, B>(Operand, &'a RefCell<&'a mut B>);

impl<B> Clone for V<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B> Copy for V<'_, B> {}

/// The other operand of an operator: a value, or a constant of the first one's type.
trait Other {
    fn of(self, ty: Type) -> Operand;
}

impl<B> Other for V<'_, B> {
    fn of(self, _: Type) -> Operand {
        self.0
    }
}

impl Other for i64 {
    fn of(self, ty: Type) -> Operand {
        Operand::constant(ty, self as u64)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<B: InstBuilder, O: Other> $trait<O> for V<'_, B> {
            type Output = Self;

            fn $method(self, other: O) -> Self {
                self.binary(BinaryOp::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitOr bitor Or);
operators!(BitXor bitxor Xor, Shl shl Shl, Shr shr Shr);

impl<B: InstBuilder> Not for V<'_, B> {
    type Output = Self;

    fn not(self) -> Self {
        self.with(|it| it.unary(UnaryOp::Not, self.0))
    }
}

impl<B: InstBuilder> V<'_, B> {
    fn with(self, code: impl FnOnce(&mut B) -> Operand) -> Self {
        Self(code(&mut self.1.borrow_mut()), self.1)
    }

    fn ty(self) -> Type {
        self.1.borrow().type_of(self.0)
    }

    fn constant(self, value: i64) -> Self {
        Self(value.of(self.ty()), self.1)
    }

    fn binary(self, op: BinaryOp, other: impl Other) -> Self {
        let other = other.of(self.ty());
        self.with(|it| {
            let is_shift = matches!(op, BinaryOp::Shl | BinaryOp::Shr);
            let other = if is_shift { it.cast(other, Type::U32) } else { other };
            it.binary(op, self.0, other)
        })
    }

    fn is(self, op: Comparison, other: impl Other) -> Self {
        let other = other.of(self.ty());
        self.with(|it| it.compare(op, self.0, other))
    }

    /// `yes` if this holds, and else `no`.
    fn pick(self, yes: impl Other, no: Self) -> Self {
        let yes = yes.of(no.ty());
        self.with(|it| it.select(self.0, yes, no.0))
    }

    fn cast(self, to: Type) -> Self {
        self.with(|it| it.cast(self.0, to))
    }

    fn bitcast(self, to: Type) -> Self {
        self.with(|it| it.bitcast(self.0, to))
    }

    fn zeros(self) -> Self {
        self.with(|it| it.unary(UnaryOp::LeadingZeros, self.0))
    }

    /// 1 if this holds, in the type of `like`.
    fn bit(self, like: Self) -> Self {
        self.cast(like.ty())
    }

    /// A shift that brings in zeros.
    fn lower(self, count: impl Other) -> Self {
        (self.bitcast(self.ty().unsigned()) >> count).bitcast(self.ty())
    }

    fn is_below(self, other: Self) -> Self {
        self.bitcast(self.ty().unsigned()).is(Comparison::Lt, other.bitcast(self.ty().unsigned()))
    }

    fn about(self, function: Approximation) -> Self {
        self.with(|it| {
            it.arithmetic(Type::F32, |dst| Op::Approximate { dst, function, src: self.0 })
        })
    }

    /// About this integer times an `f32` and a power of two.
    fn scaled(self, factor: Self, power: i64) -> Self {
        (self.cast(Type::F32) * factor * ((127 + power) << 23)).cast(Type::I32).cast(self.ty())
    }
}

/// A float, as signed integers of its size. A finite one is `digits * 2^(exponent - bias - fraction)`.
struct Parts<'a, B> {
    sign: V<'a, B>,
    exponent: V<'a, B>,
    /// Their highest bit is bit `fraction`, in a subnormal too.
    digits: V<'a, B>,
    is_zero: V<'a, B>,
    is_finite: V<'a, B>,
    is_nan: V<'a, B>,
}

#[derive(Clone, Copy)]
struct Format {
    float: Type,
    integer: Type,
    bits: i64,
    fraction: i64,
    bias: i64,
}

use Comparison::{Eq, Ge, Gt, Lt, Ne};

impl Format {
    fn of(float: Type) -> Self {
        match float {
            Type::F32 => Self { float, integer: Type::I32, bits: 32, fraction: 23, bias: 127 },
            _ => Self { float, integer: Type::I64, bits: 64, fraction: 52, bias: 1023 },
        }
    }

    fn infinity(self) -> i64 {
        (2 * self.bias + 1) << self.fraction
    }

    fn nan(self) -> i64 {
        self.infinity() | 1 << (self.fraction - 1)
    }

    fn unpack<B: InstBuilder>(self, value: V<'_, B>) -> Parts<'_, B> {
        let all = value.bitcast(self.integer);
        let size = all & (i64::MAX >> (64 - self.bits));
        let exponent = (size >> self.fraction).binary(BinaryOp::Max, 1);
        let digits = size - ((exponent - 1) << self.fraction);
        let lacking = digits.zeros() - (self.bits - 1 - self.fraction);
        let (is_finite, is_nan) = (size.is(Lt, self.infinity()), size.is(Gt, self.infinity()));
        let (exponent, digits) = (exponent - lacking, digits << lacking);
        Parts { sign: all ^ size, exponent, digits, is_zero: size.is(Eq, 0), is_finite, is_nan }
    }

    /// Rounds positive digits to a magnitude. Bit `top` of them has this exponent, and they have at
    /// least two bits to spare, the lowest of which is set if anything was lost below it.
    fn round<'a, B: InstBuilder>(self, digits: V<'a, B>, top: i64, exponent: V<'a, B>) -> V<'a, B> {
        let lacking = digits.zeros() - 1;
        let (digits, exponent) = (digits << lacking, exponent + (self.bits - 2 - top) - lacking);
        let kept = exponent.binary(BinaryOp::Max, 1);
        // All but one of the bits that go.
        let lost = kept - exponent + (self.bits - 3 - self.fraction);
        let halves = lost.is(Ge, self.bits - 1).pick(0, digits >> lost);
        let is_inexact = (halves << lost).is(Ne, digits).bit(digits);
        let rounded = (halves >> 1) + (halves & (is_inexact | halves >> 1) & 1);
        exponent
            .is(Gt, 2 * self.bias)
            .pick(self.infinity(), ((kept - 1) << self.fraction) + rounded)
    }
}

/// A comparison that takes no subnormal for a zero.
pub(super) fn compare(
    builder: &mut impl InstBuilder,
    op: Comparison,
    a: Operand,
    b: Operand,
) -> Operand {
    let (format, builder) = (Format::of(builder.type_of(a)), RefCell::new(builder));
    let [(a, a_size), (b, b_size)] = [a, b].map(|it| {
        let all = V(it, &builder).bitcast(format.integer);
        let size = all & (i64::MAX >> (64 - format.bits));
        (all.is(Lt, 0).pick(size.constant(0) - size, size), size)
    });
    let has_nan = a_size.binary(BinaryOp::Max, b_size).is(Gt, format.infinity());
    if op == Ne { a.is(op, b) | has_nan } else { a.is(op, b) & !has_nan }.0
}

/// The bits that one guess adds. Any `f32` that Vulkan allows is far better than that.
const STEP: i64 = 14;

pub(super) fn div(builder: &mut impl InstBuilder, a: Operand, b: Operand) -> Operand {
    let (format, builder) = (Format::of(builder.type_of(a)), RefCell::new(builder));
    let [a, b] = [a, b].map(|it| format.unpack(V(it, &builder)));
    let (steps, divisor) = ((format.fraction + 3 + STEP) / STEP, b.digits | 1 << format.fraction);
    let reciprocal = divisor.cast(Type::F32).about(Approximation::Recip);
    let (mut quotient, mut rest) = (divisor.constant(0), a.digits);
    for _ in 0..steps {
        let digit = rest.scaled(reciprocal, STEP);
        (quotient, rest) = ((quotient << STEP) + digit, (rest << STEP) - digit * divisor);
    }
    // The rest lies within a little more than one divisor of zero.
    let is_exact = rest.is(Eq, 0) | rest.is(Eq, divisor) | (rest + divisor).is(Eq, 0);
    let too_many = rest.is(Lt, 0).bit(rest) + (rest + divisor).is(Lt, 0).bit(rest);
    let digits = (quotient + rest.is(Ge, divisor).bit(rest) - too_many) | (!is_exact).bit(rest);
    let size = format.round(digits, steps * STEP, a.exponent - b.exponent + format.bias);

    let (is_zero, is_infinite) = (a.is_zero | !b.is_finite, b.is_zero | !a.is_finite);
    let size = is_zero.pick(0, is_infinite.pick(format.infinity(), size));
    let is_nan = a.is_nan | b.is_nan | (is_zero & is_infinite);
    is_nan.pick(format.nan(), size | (a.sign ^ b.sign)).bitcast(format.float).0
}

/// That of two `U64`. Each guess is a little too small, so the rest never falls below zero.
pub(super) fn quotient(builder: &mut impl InstBuilder, a: Operand, b: Operand) -> Operand {
    let builder = RefCell::new(builder);
    let (mut rest, divisor) = (V(a, &builder), V(b, &builder));
    let nearly_one = (1.0 - 0.5f32.powi(18)).to_bits();
    let reciprocal = divisor.cast(Type::F32).about(Approximation::Recip) * i64::from(nearly_one);
    let mut quotient = rest.constant(0);
    // Each adds 17 bits.
    for _ in 0..4 {
        let digits = (rest.cast(Type::F32) * reciprocal).cast(Type::U64);
        (quotient, rest) = (quotient + digits, rest - digits * divisor);
    }
    (quotient + rest.is(Ge, divisor).bit(rest)).0
}

pub(super) fn sqrt(builder: &mut impl InstBuilder, value: Operand) -> Operand {
    let (format, builder) = (Format::of(builder.type_of(value)), RefCell::new(builder));
    let (value, Format { fraction, .. }) = (V(value, &builder), format);
    let x = format.unpack(value);
    let exponent = x.exponent + format.bias;
    let digits = (x.digits | 1 << fraction) << (exponent & 1);
    // The low bits of the number whose root has its highest bit at `top`.
    let square = |top: i64| match 2 * top - fraction {
        shift @ ..0 => digits >> -shift,
        shift => digits << shift,
    };
    let mut top = STEP + 3;
    let guess = digits.cast(Type::F32) * ((127 + 2 * top - fraction) << 23);
    let mut root = guess.about(Approximation::Sqrt).cast(Type::I32).cast(format.integer);
    while top < fraction + 2 {
        let step = (STEP - 2).min(fraction + 2 - top);
        let reciprocal = root.cast(Type::F32).about(Approximation::Recip);
        root = (root << step) + (square(top) - root * root).scaled(reciprocal, step - 1);
        top += step;
    }
    // It is within a little more than one of the root. These are the rests of its neighbours.
    let own = square(top) - root * root;
    let (below, above) = (own + root + root - 1, own - root - root - 1);
    let is_exact = below.is(Eq, 0) | own.is(Eq, 0) | above.is(Eq, 0);
    let root = root + above.is(Ge, 0).bit(own) - own.is(Lt, 0).bit(own) - below.is(Lt, 0).bit(own);
    let size = format.round(root | (!is_exact).bit(own), top, exponent >> 1);

    let size = (x.is_zero | !x.is_finite).pick(value.bitcast(format.integer), size);
    (x.sign.is(Ne, 0) & !x.is_zero).pick(format.nan(), size).bitcast(format.float).0
}

/// An integer of twice the size, as its high and low halves.
type Double<'a, B> = [V<'a, B>; 2];

fn product<'a, B: InstBuilder>(a: V<'a, B>, b: V<'a, B>, half: i64) -> Double<'a, B> {
    let [[a1, a0], [b1, b0]] = [a, b].map(|it| [it >> half, it & ((1 << half) - 1)]);
    // The high halves are short, so this does not overflow.
    let middle = a1 * b0 + a0 * b1 + (a0 * b0).lower(half);
    [a1 * b1 + middle.lower(half), a * b]
}

fn pick<'a, B: InstBuilder>(
    holds: V<'a, B>,
    yes: Double<'a, B>,
    no: Double<'a, B>,
) -> Double<'a, B> {
    [0, 1].map(|half| holds.pick(yes[half], no[half]))
}

fn negated_if<'a, B: InstBuilder>(holds: V<'a, B>, [high, low]: Double<'a, B>) -> Double<'a, B> {
    pick(holds, [!high + low.is(Eq, 0).bit(high), !low + 1], [high, low])
}

pub(super) fn mul_add(builder: &mut impl InstBuilder, operands: [Operand; 3]) -> Operand {
    let (format, builder) = (Format::of(builder.type_of(operands[0])), RefCell::new(builder));
    let (floats, Format { bits, fraction, .. }) = (operands.map(|it| V(it, &builder)), format);
    let [a, b, c] = floats.map(|it| format.unpack(it));
    // Both terms have their unit at bit `2 * top - bits` of the high half.
    let (top, zero) = (bits - 3, a.digits.constant(0));
    let first = product(a.digits << (top - fraction), b.digits << (top - fraction), bits / 2);
    let second = [c.digits << (2 * top - bits - fraction), zero];
    let exponent = a.exponent + b.exponent - format.bias;
    let lead = c.is_zero.pick(0, exponent - c.exponent);
    let is_second = lead.is(Lt, 0);
    let (large, [high, low]) = (pick(is_second, second, first), pick(is_second, first, second));

    let shift = lead.binary(BinaryOp::Max, zero - lead).binary(BinaryOp::Min, 2 * bits - 1);
    let is_far = shift.is(Ge, bits);
    let lost = is_far.pick(low, zero);
    let [high, low] = pick(is_far, [zero, high], [high, low]);
    // A count is taken modulo the width, so this is a shift by `bits - shift`, which may be all.
    let [carried, dropped] = [high, low].map(|it| it << 1 << !shift);
    let small = [high >> shift, carried | low.lower(shift) | (lost | dropped).is(Ne, 0).bit(low)];

    let sign = a.sign ^ b.sign;
    let small = negated_if(sign.is(Ne, c.sign), small);
    let low = large[1] + small[1];
    let high = large[0] + small[0] + low.is_below(large[1]).bit(low);
    let sign = is_second.pick(c.sign, sign) ^ (high & -1 << (bits - 1));
    let [high, low] = negated_if(high.is(Lt, 0), [high, low]);

    // What is left after a cancellation moves up, to the second bit of the high half.
    let is_tiny = high.is(Eq, 0);
    let [high, low] = pick(is_tiny, [low.lower(1), low << (bits - 1)], [high, low]);
    let lacking = high.zeros() - 1;
    let digits =
        high << lacking | low.lower(1).lower(!lacking) | (low << lacking).is(Ne, 0).bit(low);
    let exponent = is_second.pick(c.exponent, exponent) - lacking - is_tiny.pick(bits - 1, zero);
    let sum = digits.is(Eq, 0).pick(0, format.round(digits, 2 * top - bits, exponent) | sign);

    let has_product = a.is_finite & b.is_finite;
    let sum = c.is_finite.pick(sum.bitcast(format.float), floats[2]);
    // A product that is zero or not finite is exact.
    (a.is_zero | b.is_zero | !has_product).pick(floats[0] * floats[1] + floats[2], sum).0
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::SmallRng};
    use warpsafe_core::ir::{Reg, eval};

    use super::*;

    /// Folds constants. Its guesses are off by so many units in the last place.
    struct Sloppy(i32);

    impl InstBuilder for Sloppy {
        fn register(&mut self, _: Type) -> Reg {
            unreachable!("everything folds")
        }

        fn type_of(&self, operand: Operand) -> Type {
            operand.ty(&[])
        }

        fn emit(&mut self, _: Op) {}

        fn arithmetic(&mut self, ty: Type, op: impl Fn(Reg) -> Op) -> Operand {
            let Op::Approximate { function, src, .. } = op(Reg(0)) else {
                return self.folded(ty, op);
            };
            let x = f32::from_bits(src.bits().unwrap() as u32);
            let exact = if function == Approximation::Sqrt { x.sqrt() } else { x.recip() };
            Operand::constant(ty, exact.to_bits().wrapping_add_signed(self.0).into())
        }
    }

    #[test]
    fn a_quotient_of_integers_is_exact_whatever_the_guesses() {
        let mut random = SmallRng::seed_from_u64(1);
        for _ in 0..20_000 {
            let [a, b] = [(); 2].map(|()| {
                let digits = [random.random(), u64::MAX, 1 << 63][random.random_range(0..3)];
                (digits >> random.random_range(-20..64).max(0)).max(1)
            });
            let sloppy = &mut Sloppy(random.random_range(-6..=6));
            for a in [a, a / b * b, (a / b * b).wrapping_sub(1)] {
                let found = quotient(sloppy, super::super::long(a), super::super::long(b));
                assert_eq!(found.bits(), Some(a / b), "{a} / {b}");
            }
        }
    }

    #[test]
    fn each_gives_the_hosts_bits_whatever_the_guesses() {
        let mut random = SmallRng::seed_from_u64(1);
        for ty in [Type::F32, Type::F64].repeat(15_000) {
            let Format { fraction, bias, bits, .. } = Format::of(ty);
            let [a, b, mut c] = [(); 3].map(|()| {
                let exponent = match random.random_range(0..8) {
                    0 => [0, 1, 2 * bias, 2 * bias + 1][random.random_range(0..4)],
                    1..4 => random.random_range(0..=2 * bias),
                    _ => bias + random.random_range(-fraction..fraction),
                };
                let ones = ty.mask() >> (bits - fraction);
                let digits =
                    [random.random(), random.random(), u64::MAX, 0][random.random_range(0..4)];
                let digits = (digits << (random.random_range(-fraction..fraction).max(0))) & ones;
                u64::from(random.random::<bool>()) << (bits - 1)
                    | (exponent as u64) << fraction
                    | digits
            });
            let times = |a, b| eval::binary(BinaryOp::Mul, ty, a, b);
            if random.random() {
                c = (eval::unary(UnaryOp::Neg, ty, times(a, b)) ^ random.random_range(0..3))
                    & ty.mask();
            }
            let (sloppy, of) =
                (&mut Sloppy(random.random_range(-6..=6)), |it| Operand::constant(ty, it));
            for (name, found, expected) in [
                ("a / b", div(sloppy, of(a), of(b)), eval::binary(BinaryOp::Div, ty, a, b)),
                (
                    "ab / b",
                    div(sloppy, of(times(a, b)), of(b)),
                    eval::binary(BinaryOp::Div, ty, times(a, b), b),
                ),
                ("sqrt a", sqrt(sloppy, of(a)), eval::unary(UnaryOp::Sqrt, ty, a)),
                (
                    "sqrt aa",
                    sqrt(sloppy, of(times(a, a))),
                    eval::unary(UnaryOp::Sqrt, ty, times(a, a)),
                ),
                ("a b + c", mul_add(sloppy, [a, b, c].map(of)), eval::mul_add(ty, a, b, c)),
            ] {
                let number = |it| (!eval::compare(Ne, ty, it, it)).then_some(it);
                assert_eq!(
                    number(found.bits().unwrap()),
                    number(expected),
                    "{name}: {a:x} {b:x} {c:x}"
                );
            }
        }
    }
}

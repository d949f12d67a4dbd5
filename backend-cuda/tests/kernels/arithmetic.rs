//! Every arithmetic instruction on every type that it takes.

use warpsafe_core::ir::{BinaryOp::*, Comparison::*, UnaryOp::*, *};

use super::{NUMBERS, Testing, builder, element};

/// The bits of 16 values at which arithmetic tends to go wrong.
pub(crate) fn edges(ty: Type) -> [u64; 16] {
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    let floats = [
        0.0, -0.0, 0.1, 2.5, -1.5, 3.0, 300.7, -4e4, 3e9, -1e19, 1e30, 1e-40, 5e-324, inf, -inf,
        nan,
    ];
    let (top, mixed) = (ty.mask() ^ (ty.mask() >> 1), 0x9e37_79b9_7f4a_7c15);
    let integers =
        [0, 1, 2, 7, 8, 31, 33, 64, 200, top - 1, top, top + 1, mixed, !mixed, !6, u64::MAX];
    match ty {
        Type::F32 => floats.map(|x| (x as f32).to_bits().into()),
        Type::F64 => floats.map(f64::to_bits),
        _ => integers.map(|bits| bits & ty.mask()),
    }
}

/// A kernel of one block with a thread for each pair of [`edges`].
///
/// Thread `t` reads two 8-byte cells at byte `16 * t` of the first buffer. It computes on them as
/// registers, as constants and mixed, and stores result `n`, widened to 64 bits to show any stray
/// bit in its register, in cell `256 * n + t` of the second.
pub(crate) fn arithmetic(ty: Type) -> Kernel {
    let mut k = builder(&format!("arithmetic::<{ty:?}>"), 256);
    let (input, output, thread) = (k.buffer(true), k.buffer(false), k.thread());
    let [a, b] = [0, 8].map(|offset| {
        let at = Address { offset, ..element(input, thread, 16) };
        if ty != Type::Bool {
            return k.load_number(ty, at);
        }
        let (lhs, rhs) = (k.load_number(Type::U8, at), Operand::constant(Type::U8, 0));
        k.compute(ty, |dst| Op::Compare { dst, op: Ne, lhs, rhs })
    });
    let constant = |index: usize| Operand::constant(ty, edges(ty)[index]);
    let pairs = [(a, b), (a, constant(14)), (constant(10), b), (constant(15), constant(4))];

    let results: Vec<_> = pairs.into_iter().flat_map(|(a, b)| results(&mut k, ty, a, b)).collect();
    for (n, src) in (0..).zip(results) {
        let wide = match k.kernel.type_of(src) {
            Type::F32 | Type::F64 => src,
            _ => k.compute(Type::U64, |dst| Op::Cast { dst, src }),
        };
        k.store_number(Address { offset: n * 256 * 8, ..element(output, thread, 8) }, wide);
    }
    k.kernel
}

fn results(k: &mut Builder, ty: Type, a: Operand, b: Operand) -> Vec<Operand> {
    let (unary, binary): (&[_], &[_]) = match ty {
        Type::Bool => (&[Not], &[And, Or, Xor]),
        Type::F32 | Type::F64 => {
            (&[Neg, Abs, Sqrt, Floor, Ceil, Trunc, RoundEven], &[Add, Sub, Mul, Div, Min, Max])
        }
        _ => (
            &[Neg, Not, CountOnes, LeadingZeros, TrailingZeros, ReverseBits],
            &[Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Xor, Shl, Shr],
        ),
    };
    let mut all = vec![k.compute(ty, |dst| Op::Move { dst, src: a })];
    all.extend(unary.iter().map(|&op| k.compute(ty, |dst| Op::Unary { dst, op, src: a })));
    for &op in binary {
        let rhs = match (op, b.bits()) {
            (Shl | Shr, Some(bits)) => Operand::constant(Type::U32, bits),
            (Shl | Shr, None) => k.compute(Type::U32, |dst| Op::Cast { dst, src: b }),
            (Div | Rem, None) if ty.is_integer() => divisor(k, ty, b),
            _ => b,
        };
        all.push(k.compute(ty, |dst| Op::Binary { dst, op, lhs: a, rhs }));
    }

    let mut condition = b;
    if ty != Type::Bool {
        for op in [Eq, Ne, Le, Gt, Ge, Lt] {
            condition = k.compute(Type::Bool, |dst| Op::Compare { dst, op, lhs: a, rhs: b });
            all.push(condition);
        }
    }
    all.push(k.compute(ty, |dst| Op::Select { dst, condition, yes: a, no: all[1] }));
    if ty.is_float() {
        all.push(k.compute(ty, |dst| Op::MulAdd { dst, a, b, c: a }));
        // The same again, which must round twice.
        let lhs = k.compute(ty, |dst| Op::Binary { dst, op: Mul, lhs: a, rhs: b });
        all.push(k.compute(ty, |dst| Op::Binary { dst, op: Add, lhs, rhs: a }));
    }
    for to in NUMBERS {
        if ty != Type::Bool || to.is_integer() {
            all.push(k.compute(to, |dst| Op::Cast { dst, src: a }));
        }
        if to.bits() == ty.bits() && to != ty {
            all.push(k.compute(to, |dst| Op::Bitcast { dst, src: a }));
        }
    }
    all
}

/// `value`, or 3 in place of 0 and -1.
fn divisor(k: &mut Builder, ty: Type, value: Operand) -> Operand {
    [0, u64::MAX].into_iter().fold(value, |no, bits| {
        let (rhs, yes) = (Operand::constant(ty, bits), Operand::constant(ty, 3));
        let condition = k.compute(Type::Bool, |dst| Op::Compare { dst, op: Eq, lhs: no, rhs });
        k.compute(ty, |dst| Op::Select { dst, condition, yes, no })
    })
}

//! Instructions whose result varies: in vectors where processors have the operation, and otherwise
//! lane by lane.

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC};
use cranelift_frontend::FunctionBuilder;
use smallvec::SmallVec;
use warpsafe_core::ir::{BinaryOp, Op, Operand, Type, UnaryOp};

use super::{
    Group, casts,
    lanes::{Lanes, Values, vector_type},
};
use crate::codegen::{
    arithmetic::{binary, compare, unary},
    clif::{product_of_bytes, reinterpret},
};

pub(super) type Operands = SmallVec<[(Lanes, Type); 3]>;

impl Group<'_, '_> {
    pub(super) fn each_lane(&mut self, op: &Op, ty: Type, mut operands: Operands) -> Lanes {
        if let Op::Move { .. } = op {
            return operands.remove(0).0;
        }
        if is_for_vectors(op, ty, &operands) {
            return Lanes::Vectors(match *op {
                Op::Cast { .. } => {
                    let (lanes, from) = operands.remove(0);
                    self.cast(lanes, from, ty)
                }
                Op::Binary { op: op @ (BinaryOp::Div | BinaryOp::Rem), .. } if ty.is_integer() => {
                    self.divide(op, ty, [0, 1].map(|side| operands[side].0.clone()))
                }
                _ => self.in_vectors(op, ty, operands),
            });
        }
        self.lone_steps += 1;
        let operands: Vec<_> = operands.into_iter().map(|(it, ty)| self.scalars(it, ty)).collect();
        let lane = |lane: usize| {
            let operands: Values = operands.iter().map(|values| values[lane]).collect();
            self.e.apply(op, ty, &operands)
        };
        Lanes::Scalars((0..self.width).map(lane).collect())
    }

    fn in_vectors(&mut self, op: &Op, ty: Type, operands: Operands) -> Values {
        let sizes = operands.iter().filter_map(|(lanes, _)| match lanes {
            Lanes::Vectors(vectors) => Some(self.lane_size(vectors)),
            _ => None,
        });
        // Masks take the size of the numbers that they choose between, or else of the narrowest.
        let size = if ty == Type::Bool { sizes.min().unwrap_or(4) } else { ty.size() };
        let (from, shifts, mut parts) = (operands[0].1, is_shift(op), Vec::new());
        for (index, (lanes, ty)) in operands.into_iter().enumerate() {
            parts.push(match lanes {
                Lanes::Linear(count, _) if shifts && index == 1 => {
                    Values::from_elem(count, self.width)
                }
                lanes if ty == Type::Bool => self.masks(lanes, size),
                lanes => self.vectors(lanes, ty),
            });
        }
        let part = |index: usize| {
            let operands: Values = parts.iter().map(|vectors| vectors[index]).collect();
            apply(self.e.b, op, from, ty, &operands)
        };
        (0..parts[0].len()).map(part).collect()
    }

    /// Divides narrow integers as floats, whose rounding is too fine to reach the next integer.
    fn divide(&mut self, op: BinaryOp, ty: Type, sides: [Lanes; 2]) -> Values {
        let [x, mut y] = sides.map(|side| self.vectors(side, ty));
        // As for one thread, a division with no result is by 1.
        let zero = self.e.get(Operand::constant(ty, 0));
        let zeros = self.e.b.ins().splat(vector_type(ty), zero);
        for divisor in &mut y {
            let is_zero = self.e.b.ins().icmp(IntCC::Equal, *divisor, zeros);
            *divisor = self.e.b.ins().isub(*divisor, is_zero);
        }
        let [above, below] =
            [&x, &y].map(|side| self.cast(Lanes::Vectors(side.clone()), ty, Type::F32));
        let exact = above.into_iter().zip(below).map(|(x, y)| self.e.b.ins().fdiv(x, y)).collect();
        let whole = self.cast(Lanes::Vectors(exact), Type::F32, Type::I32);
        let quotients = self.cast(Lanes::Vectors(whole), Type::I32, ty);
        if op == BinaryOp::Div {
            return quotients;
        }
        let rest = |(quotient, (x, y))| {
            let taken = multiply(self.e.b, ty, quotient, y);
            self.e.b.ins().isub(x, taken)
        };
        quotients.into_iter().zip(x.into_iter().zip(y)).map(rest).collect()
    }
}

fn is_shift(op: &Op) -> bool {
    matches!(op, Op::Binary { op: BinaryOp::Shl | BinaryOp::Shr, .. })
}

fn is_for_vectors(op: &Op, ty: Type, operands: &Operands) -> bool {
    use {BinaryOp::*, UnaryOp::*};
    let from = operands[0].1;
    let is_long = |ty: Type| ty.is_integer() && ty.size() == 8;
    // Long integers are mostly indices, which would have to come out of their vectors again. Narrow ones
    // take too long to go in.
    let is_packed = operands.iter().any(|(lanes, _)| matches!(lanes, Lanes::Vectors(_)));
    if !is_packed && [from, ty].iter().any(|it| it.is_integer() && it.size() != 4) {
        return false;
    }
    match *op {
        Op::Unary { op, .. } => {
            !matches!(op, CountOnes | LeadingZeros | TrailingZeros | ReverseBits)
        }
        Op::Binary { op: Shl | Shr, .. } => matches!(operands[1].0, Lanes::Linear(_, 0)),
        Op::Binary { op: Div | Rem, .. } => ty.is_float() || ty.size() < 4,
        Op::Binary { op: Mul | Min | Max, .. } => !is_long(ty),
        Op::Cast { .. } => casts::is_for_vectors(from, ty),
        _ => true,
    }
}

/// One vector of the result. `from` is the type of the first operand.
fn apply(b: &mut FunctionBuilder, op: &Op, from: Type, ty: Type, operands: &[Value]) -> Value {
    match (op, operands) {
        (Op::Unary { .. }, &[mask]) if ty == Type::Bool => b.ins().bnot(mask),
        (&Op::Unary { op, .. }, &[a]) => unary(b, op, ty, a),
        (Op::Binary { op: BinaryOp::Mul, .. }, &[x, y]) => multiply(b, ty, x, y),
        (&Op::Binary { op, .. }, &[x, y]) => binary(b, op, ty, x, y),
        (Op::MulAdd { .. }, &[x, y, z]) => b.ins().fma(x, y, z),
        (&Op::Compare { op, .. }, &[x, y]) => compare(b, op, from, x, y),
        (Op::Select { .. }, &[mask, yes, no]) => {
            let wide = b.func.dfg.value_type(yes);
            let mask = reinterpret(b.ins(), wide, mask);
            b.ins().bitselect(mask, yes, no)
        }
        (Op::Bitcast { .. }, &[a]) => reinterpret(b.ins(), vector_type(ty), a),
        _ => unreachable!("{op:?} has no vector form"),
    }
}

fn multiply(b: &mut FunctionBuilder, ty: Type, x: Value, y: Value) -> Value {
    match ty.size() {
        1 => product_of_bytes(&mut b.cursor(), [x, y]),
        _ => binary(b, BinaryOp::Mul, ty, x, y),
    }
}

//! Instructions whose result varies: in vectors where processors have the operation, and otherwise
//! lane by lane.

use cranelift_codegen::ir::{InstBuilder, Value, types};
use cranelift_frontend::FunctionBuilder;
use smallvec::SmallVec;
use warpsafe_core::ir::{BinaryOp, Op, Type, UnaryOp};

use super::{
    Group,
    lanes::{Lanes, Values, vector_type},
};
use crate::codegen::{
    arithmetic::{binary, compare, unary},
    clif::{reinterpret, shuffle},
};

pub(super) type Operands = SmallVec<[(Lanes, Type); 3]>;

impl Group<'_, '_> {
    pub(super) fn each_lane(&mut self, op: &Op, ty: Type, mut operands: Operands) -> Lanes {
        if let Op::Move { .. } = op {
            return operands.remove(0).0;
        }
        if is_for_vectors(op, ty, &operands) {
            return Lanes::Vectors(self.in_vectors(op, ty, operands));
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
        let (from, shifts) = (operands[0].1, is_shift(op));
        let mut parts = Vec::new();
        for (index, (lanes, ty)) in operands.into_iter().enumerate() {
            parts.push(match lanes {
                Lanes::Linear(count, _) if shifts && index == 1 => {
                    Values::from_elem(count, self.width)
                }
                lanes => self.vectors(lanes, ty),
            });
        }
        let b = &mut *self.e.b;
        if matches!(op, Op::Select { .. }) && ty.size() == 8 {
            let halves = |&mask: &Value| [b.ins().swiden_low(mask), b.ins().swiden_high(mask)];
            parts[0] = parts[0].iter().flat_map(halves).collect();
        }
        let part = |index: usize| {
            let operands: Values = parts.iter().map(|vectors| vectors[index]).collect();
            apply(b, op, from, ty, &operands)
        };
        let results: Values = (0..parts[0].len()).map(part).collect();
        if matches!(op, Op::Compare { .. }) && from.size() == 8 {
            return results.chunks(2).map(|masks| narrow(b, masks[0], masks[1])).collect();
        }
        results
    }
}

fn is_shift(op: &Op) -> bool {
    matches!(op, Op::Binary { op: BinaryOp::Shl | BinaryOp::Shr, .. })
}

fn is_for_vectors(op: &Op, ty: Type, operands: &Operands) -> bool {
    use {BinaryOp::*, UnaryOp::*};
    let from = operands[0].1;
    let is_long = |ty: Type| ty.is_integer() && ty.size() == 8;
    // Long integers are mostly indices, which would have to come out of their vectors again.
    let is_packed = operands.iter().any(|(lanes, _)| matches!(lanes, Lanes::Vectors(_)));
    if vector_type(ty).and(vector_type(from)).is_none() || (is_long(ty) && !is_packed) {
        return false;
    }
    match *op {
        Op::Unary { op, .. } => {
            !matches!(op, CountOnes | LeadingZeros | TrailingZeros | ReverseBits)
        }
        Op::Binary { op: Shl | Shr, .. } => matches!(operands[1].0, Lanes::Linear(_, 0)),
        Op::Binary { op: Div | Rem, .. } => ty.is_float(),
        Op::Binary { op: Mul | Min | Max, .. } => !is_long(ty),
        Op::Compare { .. } => !is_long(from) || is_packed,
        Op::Cast { .. } => ty.size() == 4 && (from.size() == 4 || from == Type::Bool),
        _ => true,
    }
}

/// One vector of the result. `from` is the type of the first operand.
fn apply(b: &mut FunctionBuilder, op: &Op, from: Type, ty: Type, operands: &[Value]) -> Value {
    let wide = vector_type(ty).expect("only wide types become vectors");
    match (op, operands) {
        (Op::Unary { .. }, &[mask]) if ty == Type::Bool => b.ins().bnot(mask),
        (&Op::Unary { op, .. }, &[a]) => unary(b, op, ty, a),
        (&Op::Binary { op, .. }, &[x, y]) => binary(b, op, ty, x, y),
        (Op::MulAdd { .. }, &[x, y, z]) => b.ins().fma(x, y, z),
        (&Op::Compare { op, .. }, &[x, y]) => compare(b, op, from, x, y),
        (Op::Select { .. }, &[mask, yes, no]) => {
            let mask = reinterpret(b.ins(), wide, mask);
            b.ins().bitselect(mask, yes, no)
        }
        (Op::Cast { .. }, &[a]) => match (from, ty) {
            (Type::Bool, _) => b.ins().ineg(a),
            (Type::F32, Type::I32) => b.ins().fcvt_to_sint_sat(wide, a),
            (Type::F32, Type::U32) => b.ins().fcvt_to_uint_sat(wide, a),
            (Type::I32, Type::F32) => b.ins().fcvt_from_sint(wide, a),
            (Type::U32, Type::F32) => b.ins().fcvt_from_uint(wide, a),
            _ => a,
        },
        (Op::Bitcast { .. }, &[a]) => reinterpret(b.ins(), wide, a),
        _ => unreachable!("{op:?} has no vector form"),
    }
}

/// Two masks of 64-bit lanes as one of 32-bit lanes.
fn narrow(b: &mut FunctionBuilder, low: Value, high: Value) -> Value {
    let masks = [low, high].map(|mask| reinterpret(b.ins(), types::I8X16, mask));
    let bytes = shuffle(b.ins(), masks, [0, 2, 4, 6]);
    reinterpret(b.ins(), types::I32X4, bytes)
}

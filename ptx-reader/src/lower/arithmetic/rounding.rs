//! Correctly rounded arithmetic, in every format and direction.

pub(in crate::lower) use rustc_apfloat::Round;
use rustc_apfloat::{
    Float, FloatConvert,
    ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Quad, Single},
};
use warpsafe_core::ir::BinaryOp;

use super::formats::Format;

/// `.rn`, `.rz`, `.rm` or `.rp`.
pub(super) fn direction(name: &str) -> Option<Round> {
    Some(match name {
        "rn" => Round::NearestTiesToEven,
        "rz" => Round::TowardZero,
        "rm" => Round::TowardNegative,
        "rp" => Round::TowardPositive,
        _ => return None,
    })
}

/// The bits of an expression, in which `$F` is the format's software type.
macro_rules! in_software {
    ($format:expr, $F:ident => $result:expr) => {
        in_software!($format, $F => $result, E4M3 Float8E4M3FN, E5M2 Float8E5M2, Half Half,
            Brain BFloat, Single Single, Double Double)
    };
    ($format:expr, $F:ident => $result:expr, $($name:ident $ty:ty),+) => {
        match $format {
            $(Format::$name => {
                type $F = $ty;
                $F::to_bits($result.value) as u64
            })+
        }
    };
}

impl Format {
    pub(in crate::lower) fn rounded(self, value: f64, round: Round) -> u64 {
        match (self, round) {
            (Self::Double, _) => value.to_bits(),
            _ if value.is_nan() => self.nan(),
            (Self::Single, Round::NearestTiesToEven) => (value as f32).to_bits().into(),
            _ => in_software!(self, F => double(value).convert_r(round, &mut false)),
        }
    }

    pub(super) fn rounded_integer(self, value: i128, round: Round) -> u64 {
        in_software!(self, F => F::from_i128_r(value, round))
    }

    /// `op` is `Add`, `Sub`, `Mul` or `Div`.
    pub(super) fn binary(self, op: BinaryOp, a: u64, b: u64, round: Round) -> u64 {
        in_software!(self, F => {
            let [a, b] = [a, b].map(|bits| F::from_bits(bits.into()));
            match op {
                BinaryOp::Add => a.add_r(b, round),
                BinaryOp::Sub => a.sub_r(b, round),
                BinaryOp::Mul => a.mul_r(b, round),
                _ => a.div_r(b, round),
            }
        })
    }

    pub(super) fn mul_add(self, operands: [u64; 3], round: Round) -> u64 {
        in_software!(self, F => {
            let [a, b, c] = operands.map(|bits| F::from_bits(bits.into()));
            a.mul_add_r(b, c, round)
        })
    }

    /// The nearest root, moved by one place if its exact square shows it on the wrong side.
    pub(super) fn square_root(self, bits: u64, round: Round) -> u64 {
        let square = self.value(bits);
        let nearest = self.rounded(square.sqrt(), Round::NearestTiesToEven);
        if round == Round::NearestTiesToEven {
            return nearest;
        }
        let [root, square]: [Quad; 2] =
            [self.value(nearest), square].map(|it| double(it).convert(&mut false).value);
        match round {
            Round::TowardPositive => nearest + u64::from((root * root).value < square),
            _ => nearest - u64::from((root * root).value > square),
        }
    }
}

fn double(value: f64) -> Double {
    Double::from_bits(value.to_bits().into())
}

//! Every operator, cast and method of every number type, at its edges, against `std`.

#![allow(clippy::cast_abs_to_unsigned, clippy::bool_comparison, reason = "each is under test")]

use std::fmt::Debug;

use warpsafe::{Result, prelude::*};

use super::bits;
use crate::Subject;

const EDGES: usize = 12;

/// Checks expressions of `a` and `b` for each pair of edges. Each is computed four times, with
/// each operand as a run-time value and as a constant, which the tracer folds and simplifies.
///
/// The host evaluates the same expression, or the one after `=>` where Rust would panic.
macro_rules! table {
    ($device:expr, $ty:ty, $edges:expr, |$a:ident, $b:ident| $($expr:expr $(=> $oracle:expr)?),* $(,)?) => {{
        const NAMES: &[&str] = &[$(stringify!($expr)),*];
        type Row = [u64; NAMES.len()];

        #[device_fn]
        fn row($a: $ty, $b: $ty) -> Row {
            [$($expr as u64),*]
        }

        #[kernel]
        fn rows(t: Thread, values: &[$ty], Const((edges, first)): Const<([$ty; EDGES], usize)>, out: &mut [[Row; 4]]) {
            let (i, j) = (t.block_index(), t.index());
            let (a, b, out) = (values[i], values[j], &mut out[i * EDGES + j]);
            out[0] = row(a, b);
            // Only the edges from the `first` on are tried as constants.
            if first > 0 {
                *out = [out[0]; 4];
            }
            #[unroll]
            for k in first..EDGES {
                if k == j {
                    out[1] = row(a, edges[k]);
                }
                if k == i {
                    out[2] = row(edges[k], b);
                    #[unroll]
                    for l in first..EDGES {
                        if l == j {
                            out[3] = row(edges[k], edges[l]);
                        }
                    }
                }
            }
        }

        let (edges, mut out) = ($edges, $device.scratch::<[Row; 4]>(EDGES * EDGES)?);
        let first = if $device.compiles_slowly { EDGES - 1 } else { 0 };
        rows(&$device.upload(&edges)?, Const((edges, first)), &mut out).launch($device, Grid::new(EDGES, EDGES))?;
        let oracle = |$a: $ty, $b: $ty| vec![$(last!($expr $(, $oracle)?) as u64),*];
        compare(edges, NAMES, out.to_vec()?.as_flattened().as_flattened(), oracle);
    }};
}

macro_rules! last {
    ($only:expr) => {
        $only
    };
    ($first:expr, $second:expr) => {
        $second
    };
}

fn compare<T: Copy + Debug>(
    edges: [T; EDGES],
    names: &[&str],
    found: &[u64],
    oracle: fn(T, T) -> Vec<u64>,
) {
    const CONSTANT: [&str; 4] = ["neither", "`b`", "`a`", "each"];
    let pairs = edges.iter().flat_map(|&a| edges.map(|b| (a, b)));
    for ((a, b), rows) in pairs.zip(found.chunks(4 * names.len())) {
        for (row, constant) in rows.chunks(names.len()).zip(CONSTANT) {
            for ((name, &found), expected) in names.iter().zip(row).zip(oracle(a, b)) {
                assert_eq!(found, expected, "`{name}` of {a:?}, {b:?} with {constant} a constant");
            }
        }
    }
}

#[device_fn]
fn pair<T: Integer>((value, flag): (T, bool)) -> u64 {
    value.cast::<u64>().rotate_left(1) ^ flag as u64
}

#[device_fn]
fn option<T: Integer>(value: Option<T>) -> u64 {
    pair((value.unwrap_or(T::ZERO), value.is_none()))
}

#[device_fn]
fn divides<T: Integer>(a: T, b: T) -> bool {
    b != T::ZERO && !(T::IS_SIGNED && a == T::MIN && b == !T::ZERO)
}

fn integer_edges<T: Integer>() -> [T; EDGES] {
    let (bits, top) = (u64::from(T::BITS), 1u64 << (T::BITS - 1));
    let mixed = 0x9e37_79b9_7f4a_7c95;
    [0, 1, 2, 7, bits - 1, bits, top - 1, top, top + 1, !1, !0, mixed].map(Number::cast)
}

macro_rules! integer {
    ($test:ident, $ty:ident, |$a:ident, $b:ident| $($own:tt)*) => {
        fn $test<B: Backend>(device: &Subject<B>) -> Result<()> {
            table!(device, $ty, integer_edges::<$ty>(), |$a, $b|
                $a + $b => $a.wrapping_add($b),
                $a - $b => $a.wrapping_sub($b),
                $a * $b => $a.wrapping_mul($b),
                $a << $b => $a.wrapping_shl($b as u32),
                $a >> $b => $a.wrapping_shr($b as u32),
                if divides($a, $b) { $a / $b } else { 0 },
                if divides($a, $b) { $a % $b } else { 0 },
                if divides($a, $b) { $a.div_euclid($b) } else { 0 },
                if divides($a, $b) { $a.rem_euclid($b) } else { 0 },
                $a & $b, $a | $b, $a ^ $b, !$a,
                $a == $b, $a != $b, $a < $b, $a <= $b, $a > $b, $a >= $b,
                $a as u8, $a as i8, $a as u16, $a as i16, $a as u32, $a as i32, $a as i64,
                bits($a as f32), bits($a as f64),
                $a.min($b), $a.max($b), $a.clamp($b.min(7), $b.max(7)),
                $a.wrapping_add($b), $a.wrapping_sub($b), $a.wrapping_mul($b), $a.wrapping_neg(),
                $a.wrapping_shl($b as u32), $a.wrapping_shr($b as u32),
                $a.saturating_add($b), $a.saturating_sub($b), $a.saturating_mul($b),
                pair($a.overflowing_add($b)), pair($a.overflowing_sub($b)),
                pair($a.overflowing_mul($b)),
                $a.count_ones(), $a.count_zeros(), $a.leading_zeros(), $a.trailing_zeros(),
                $a.leading_ones(), $a.trailing_ones(), $a.reverse_bits(), $a.swap_bytes(),
                $a.rotate_left($b as u32), $a.rotate_right($b as u32),
                $a.pow($b as u32 % 8) => $a.wrapping_pow($b as u32 % 8),
                $a.wrapping_pow($b as u32), $a.abs_diff($b), $a.midpoint($b),
                option($a.checked_add($b)), option($a.checked_sub($b)), option($a.checked_mul($b)),
                option($a.checked_div($b)), option($a.checked_rem_euclid($b)), option($a.checked_neg()),
                option($a.checked_shl($b as u32)), option($a.checked_pow($b as u32 % 8)),
                option($a.checked_ilog2()), option(i8::try_from($a).ok()), $a.cmp(&$b),
                $a.max(1).ilog2(), if $a > 0 { $a.isqrt() } else { 0 },
                $a.to_le_bytes()[0], $a.to_be_bytes()[0], <$ty>::from_be_bytes($a.to_le_bytes()),
                $($own)*
            );
            Ok(())
        }
    };
}

macro_rules! unsigned {
    ($($test:ident $ty:ident),*) => {$(
        integer!($test, $ty, |a, b|
            a.div_ceil(b.max(1)), a.is_multiple_of(b), a.is_power_of_two(),
            a.next_multiple_of(b.max(1)) => a.div_ceil(b.max(1)).wrapping_mul(b.max(1)),
            a.next_power_of_two() => a.checked_next_power_of_two().unwrap_or(0),
        );
    )*};
}

macro_rules! signed {
    ($($test:ident $ty:ident),*) => {$(
        integer!($test, $ty, |a, b|
            -a => a.wrapping_neg(), a.abs() => a.wrapping_abs(), a.wrapping_abs(),
            a.unsigned_abs(), a.signum(), a.is_negative(), a.is_positive(),
        );
    )*};
}

unsigned!(u8s u8, u16s u16, u32s u32, u64s u64);
signed!(i8s i8, i16s i16, i32s i32, i64s i64);

/// Rust leaves the order of the two zeros open; a kernel puts the negative one below.
fn extreme<T: Float>(a: T, b: T, from_std: T, negative: bool) -> u64 {
    bits(if a == b && a.is_sign_negative() == negative {
        a
    } else if a == b {
        b
    } else {
        from_std
    })
}

macro_rules! float {
    ($($test:ident $ty:ident),*) => {$(
        fn $test<B: Backend>(device: &Subject<B>) -> Result<()> {
            let tiny = if device.keeps_subnormals() { <$ty>::from_bits(3) } else { 1e-10 };
            let (max, infinity, nan) = (<$ty>::MAX, <$ty>::INFINITY, <$ty>::NAN);
            let special = [0.0, -0.0, 1.0, -1.0, 0.1, 3.0, tiny, max, -max, infinity, -infinity, nan];
            let below_half = <$ty>::from_bits(<$ty>::to_bits(0.5) - 1);
            let rounded = [
                below_half, 0.5, -0.5, 1.5, -2.5, 127.9, -129.0, 256.0, 65536.5, 2147483648.0, -3e9, 1e19,
            ];
            for edges in [special, rounded] {
                table!(device, $ty, edges, |a, b|
                    bits(a + b), bits(a - b), bits(a * b), bits(a / b), bits(a % b), bits(-a),
                    bits(a * b + a), bits(a.mul_add(b, a)),
                    a == b, a != b, a < b, a <= b, a > b, a >= b,
                    a.abs() >= 0.0, a.abs() > -1.0, -a.abs() <= 0.0, a.max(-a) >= 0.0, a * a >= 0.0,
                    a as u8, a as i8, a as u16, a as i16, a as u32, a as i32, a as u64, a as i64,
                    bits(a as f32), bits(a as f64), bits(<$ty>::from_bits(a.to_bits() ^ 1)),
                    bits(a.min(b)) => extreme(a, b, a.min(b), true),
                    bits(a.max(b)) => extreme(a, b, a.max(b), false),
                    bits(a.clamp(-1.0, 2.0)), bits(a.abs()), bits(a.signum()), bits(a.copysign(b)),
                    bits(a.floor()), bits(a.ceil()), bits(a.trunc()), bits(a.fract()),
                    bits(a.round()), bits(a.round_ties_even()), bits(a.sqrt()), bits(a.recip()),
                    bits(a.div_euclid(b)), bits(a.rem_euclid(b)),
                    bits(a.powi(3)) => bits(a * a * a), bits(a.powi(-2)) => bits(1.0 / (a * a)),
                    bits(<$ty>::from_le_bytes(a.to_be_bytes())),
                    a.is_nan(), a.is_finite(), a.is_infinite(),
                    a.is_sign_negative(), a.is_sign_positive(), a.total_cmp(&b),
                    a.partial_cmp(&b).map_or(2, |it| it as i8), bits(a.to_degrees()), bits(a.to_radians()),
                );
            }
            Ok(())
        }
    )*};
}

float!(f32s f32, f64s f64);

fn bools<B: Backend>(device: &Subject<B>) -> Result<()> {
    table!(
        device,
        bool,
        std::array::from_fn(|i| i % 2 == 1),
        |a, b| a & b,
        a | b,
        a ^ b,
        !a,
        a && b,
        a || b,
        a == b,
        a != b,
        a < b,
        a <= b,
        a > b,
        a >= b,
        a as i8,
        u32::from(a),
    );
    agree!(device, [false, true], |a: bool| (f32::from(a), f64::from(a)));
    Ok(())
}

fn pointer_sized_integers<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, integer_edges::<usize>(), |x: usize| {
        (x / 3, x as isize / 3, x as isize >> 1, (x as isize).unsigned_abs(), x.count_ones())
    });
    Ok(())
}

fn literals_take_their_type_as_in_rust<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, [0u8, 200], |x: u8| {
        let (wide, default) = (3_000_000_000 + x as u64, 7);
        let floats = (0.1 + x as f32, 0.1 + x as f64, (1.0 / 3.0) as f32);
        (wide, default >> 1, floats, -128i8, x ^ b'a', u64::from(x) << 40, i32::MIN + x as i32)
    });
    Ok(())
}

fn division_by_constants<B: Backend>(device: &Subject<B>) -> Result<()> {
    let edges = (0..64)
        .flat_map(|bits| [1 << bits, (1 << bits) - 1, u64::MAX << bits, u64::MAX / (bits + 1)]);
    agree!(device, edges, |x: u64| {
        let (word, small) = (x as u32, x & 0xffff_ffff);
        (
            [
                x / 3,
                x % 7,
                x / 1_000_000_007,
                x / (u64::MAX - 1),
                x % ((1 << 63) + 1),
                x / u64::MAX,
            ],
            [small / 7, small % 641, small / 0xffff_ffff, small % 0x1_0000_0001],
            [word / 3, word % 7, word / 10, word / 0x8000_0001, word % u32::MAX],
            (x as u16 / 255, x as u16 % 65_535, x as u8 / 7, x as u8 % 129),
        )
    });
    Ok(())
}

/// A driver has got each of these wrong only where it stood in a branch, with others of its kind.
fn saturations_and_quotients_in_branches<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[device_fn]
    fn mixed<T: Integer>(a: T, b: T, turns: u32) -> u64 {
        let (mut all, far, parts) = (0u64, 64u32.cast::<T>(), 33u32.cast::<T>());
        let mut mix = |x: T| all = all.rotate_left(7) ^ x.cast::<u64>();
        #[unroll(1)]
        for turn in 0..turns {
            let (a, b) = (a.wrapping_add(turn.cast()), b ^ turn.cast::<T>());
            mix(b.wrapping_add(a / parts));
            if (a ^ b) & T::ONE == T::ZERO {
                mix(b.wrapping_add(a.wrapping_mul(b) / parts));
                mix(a.saturating_sub(b) >> 1);
                mix(a.saturating_add(b) >> 1);
            } else if b > T::ZERO {
                mix(a.min(b).saturating_sub(far));
                mix(a.saturating_add(far));
                mix(a.max(b).wrapping_sub(b) % b);
            }
        }
        all
    }
    macro_rules! of {
        ($($ty:ty),*) => {$(
            let edges = integer_edges::<$ty>();
            let pairs = edges.into_iter().flat_map(|a| edges.map(|b| (a, b, 2)));
            agree!(device, pairs, |x: ($ty, $ty, u32)| mixed(x.0, x.1, x.2));
        )*};
    }
    of!(u8, i16, u16, u64, i64);
    Ok(())
}

/// A driver keeps such an array in registers, and has picked the wrong ones.
fn quotients_and_remainders_as_indices<B: Backend>(device: &Subject<B>) -> Result<()> {
    let numbers = (0..12).chain([1 << 32, usize::MAX]);
    agree!(device, numbers.flat_map(|i| [(i, 3), (i, 4), (i, 5)]), |x: (usize, usize)| {
        let mut cells = [(x.0 as f32, 4.0f32); 5];
        cells[x.0 % 3].0 += 1.5;
        cells[x.0 % x.1].1 *= 3.0;
        cells[x.0 / x.1 % 5].1 -= 1.0;
        cells
    });
    Ok(())
}

topic!(language::numbers:
    u8s, u16s, u32s, u64s, i8s, i16s, i32s, i64s, f32s, f64s, bools, pointer_sized_integers,
    literals_take_their_type_as_in_rust, division_by_constants, saturations_and_quotients_in_branches,
    quotients_and_remainders_as_indices,
);

//! The error of the elementary functions, in units in the last place (ULP) of the true value.
//!
//! Generic code on the host runs the source that a kernel traces, and the conformance suite checks
//! that each backend gives the host's bits. `WARPSAFE_MATH_SAMPLES` sets the number of `f32` inputs,
//! and `WARPSAFE_MATH_TABLE` names a longer output of `table.py`.

mod derived;

use std::{env, f64::consts::FRAC_PI_2, fs};

use rand::{Rng, SeedableRng, rngs::SmallRng};
use warpsafe_core::{Float, Number, erf};

struct Function {
    name: &'static str,
    /// The largest error allowed, in ULP.
    bound: f64,
    single: fn(f32, f32) -> f32,
    double: fn(f64, f64) -> f64,
    reference: fn(f64, f64) -> f64,
}

macro_rules! function {
    ($name:ident($($y:ident)?), $bound:expr) => {
        function!($name($($y)?), $bound, f64::$name)
    };
    ($name:ident($($y:ident)?), $bound:expr, $reference:path) => {{
        fn ours<T: Float>(x: T, _y: T) -> T {
            x.$name($({ let $y = _y; $y })?)
        }
        let reference = |x, _y| $reference(x $(, { let $y = _y; $y })?);
        Function { name: stringify!($name), bound: $bound, single: ours, double: ours, reference }
    }};
}

fn functions() -> [Function; 14] {
    [
        function!(exp(), 1.0),
        function!(exp2(), 1.0),
        function!(ln(), 1.0),
        function!(log2(), 1.0),
        function!(powf(y), 1.5),
        function!(sin(), 1.0),
        function!(cos(), 1.0),
        function!(tan(), 1.5),
        function!(asin(), 1.0),
        function!(acos(), 1.0),
        function!(atan(), 1.5),
        function!(atan2(y), 2.0),
        function!(tanh(), 1.5),
        // `std` has no stable `erf`, so the reference is ours in `f64`, which the table checks.
        function!(erf(), 1.5, erf),
    ]
}

/// The spacing of `T` at `value`.
fn ulp<T: Float>(value: f64) -> f64 {
    let smallest = T::from_bits(1.cast()).cast::<f64>();
    let binade = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
    (binade * T::EPSILON.cast::<f64>()).max(smallest)
}

/// A wrong sign, NaN or infinity is an infinite error.
fn error<T: Float>(found: T, truth: f64) -> f64 {
    let (found, nearest) = (found.cast::<f64>(), truth.cast::<T>().cast::<f64>());
    if found.is_nan() && truth.is_nan() || found == nearest && found.is_infinite() {
        0.0
    } else if found.is_finite() && truth.is_finite() && found.signum() == truth.signum() {
        (found - truth).abs() / ulp::<T>(truth)
    } else {
        f64::INFINITY
    }
}

/// Prints the worst of each function's errors, and then checks them all.
fn assert_bounds(width: &str, errors: impl Fn(&Function) -> Vec<(f64, f64, f64)>) {
    let mut failed = Vec::new();
    for function in functions() {
        let (name, errors) = (function.name, errors(&function));
        let (worst, x, y) = *errors.iter().max_by(|a, b| a.0.abs().total_cmp(&b.0.abs())).unwrap();
        println!("{width} {name}: {worst:.2} ULP at {x:e}, {y:e}, of {} inputs", errors.len());
        if worst.is_nan() || worst > function.bound {
            failed.push(name);
        }
    }
    assert!(failed.is_empty(), "{failed:?} exceed their bounds");
}

fn draw(rng: &mut SmallRng) -> f32 {
    let size = match rng.random_range(0..6) {
        0 => f32::from_bits(rng.random()),
        1 => rng.random_range(0.0..1.0),
        2 => rng.random_range(0.5..2.0),
        3 => rng.random_range(-24.0..8.0f32).exp2(),
        4 => rng.random_range(0.0..160.0),
        _ => (rng.random_range(0.0..20.0f64).exp2().round() * FRAC_PI_2) as f32,
    };
    if rng.random() { size } else { -size }
}

#[test]
fn f32_errors_are_within_their_bounds() {
    let samples = env::var("WARPSAFE_MATH_SAMPLES").map_or(30_000, |count| count.parse().unwrap());
    assert_bounds("f32", |function| {
        let rng = &mut SmallRng::seed_from_u64(1);
        let sample = |i| {
            let (mut x, mut y) = (draw(rng), draw(rng));
            if function.name == "powf" && i % 2 == 0 {
                // Powers over the whole range of `f32`, which magnify the logarithm's error most.
                (x, y) = (x.abs(), rng.random_range(-105.0..90.0) / x.abs().ln());
            }
            let truth = (function.reference)(x.into(), y.into());
            (error((function.single)(x, y), truth), x.into(), y.into())
        };
        (0..samples).map(sample).collect()
    });
}

#[test]
fn f64_errors_are_within_their_bounds() {
    let table = env::var("WARPSAFE_MATH_TABLE")
        .map_or(include_str!("table.txt").into(), |path| fs::read_to_string(path).unwrap());
    assert_bounds("f64", |function| {
        let measure = |row: &str| {
            let words: Vec<_> = row.split(' ').collect();
            let float = |i: usize| f64::from_bits(u64::from_str_radix(words[i], 16).unwrap());
            let (x, y, nearest) = (float(0), float(words.len() - 3), float(words.len() - 2));
            let above: f64 = words[words.len() - 1].parse().unwrap();
            ((((function.double)(x, y) - nearest) / ulp::<f64>(nearest) - above).abs(), x, y)
        };
        let rows =
            table.lines().filter_map(|row| row.strip_prefix(function.name)?.strip_prefix(' '));
        rows.map(measure).collect()
    });
}

/// Special values, and both sides of each place where a function changes its method.
fn edges<T: Float>() -> Vec<T> {
    let tiny = T::from_bits(1.cast()).cast::<f64>();
    let (normal, huge) = (tiny / T::EPSILON.cast::<f64>(), T::MAX.cast::<f64>());
    let limits = [tiny, normal, huge, 1.0 / T::EPSILON.cast::<f64>()];
    let cuts =
        [0.5, 0.75, 1.0, 2.0, 3.0, 4.0, 6.0, 110.0, 160.0, 760.0, 1100.0, 32768.0, 1073741824.0];
    let sizes = limits.into_iter().flat_map(|x| [x, x.ln().abs(), x.log2().abs()]).chain(cuts);
    let bits = sizes.map(|size| size.cast::<T>().to_bits().cast::<u64>());
    let near =
        bits.flat_map(|bits| [bits - 1, bits, bits + 1]).map(|bits| T::from_bits(bits.cast()));
    near.chain([T::NAN]).flat_map(|x| [x, -x]).collect()
}

fn assert_edges<T: Float>(function: &Function, ours: fn(T, T) -> T) {
    let edges = edges::<T>();
    let seconds =
        if matches!(function.name, "powf" | "atan2" | "hypot") { &edges[..] } else { &edges[..1] };
    // In `f64` the reference has a rounding error of its own.
    let bound = function.bound + if T::BITS == 64 { 1.0 } else { 0.0 };
    for (&x, &y) in edges.iter().flat_map(|x| seconds.iter().map(move |y| (x, y))) {
        let (found, truth) = (ours(x, y), (function.reference)(x.cast(), y.cast()));
        let is_special = |x: T| x == T::ZERO || x.is_infinite();
        let is_exact = is_special(x) || seconds.len() > 1 && is_special(y);
        let allowed = if is_exact { 0.5 } else { bound };
        assert!(
            error(found, truth) <= allowed,
            "{}({x:e}, {y:e}) is {found:?}, not {truth:?}",
            function.name,
            x = x.cast::<f64>(),
            y = y.cast::<f64>()
        );
    }
}

#[test]
fn special_values_and_edges_are_as_in_std() {
    for function in functions() {
        assert_edges(&function, function.single);
        assert_edges(&function, function.double);
    }
}

#[test]
fn erf_has_the_special_values_of_c99() {
    assert!(erf(f64::NAN).is_nan());
    for (x, expected) in [(0.0, 0.0), (5e-324, 5e-324), (f64::MAX, 1.0), (f64::INFINITY, 1.0f64)] {
        assert_eq!([erf(x), erf(-x)].map(f64::to_bits), [expected, -expected].map(f64::to_bits));
    }
}

#[test]
fn whole_powers_and_their_logarithms_are_exact() {
    fn check<T: Float>(exponents: std::ops::Range<i32>) {
        for n in exponents {
            let power = (2f64.powi(n / 2) * 2f64.powi(n - n / 2)).cast::<T>();
            let (n, two) = (n.cast::<T>(), 2.cast::<T>());
            assert_eq!((n.exp2(), two.powf(n), power.log2()), (power, power, n));
        }
        for (base, n) in (-25..=25i32).flat_map(|base| (0..=5).map(move |n| (base, n))) {
            assert_eq!(base.cast::<T>().powf(n.cast()), base.pow(n).cast::<T>());
        }
    }
    check::<f32>(-149..128);
    check::<f64>(-1074..1024);
}

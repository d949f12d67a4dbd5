//! The functions that are made of the others, against the C library in `f64`.

use rand::{SeedableRng, rngs::SmallRng};
use warpsafe_core::Float;

use super::{Function, assert_edges, draw, error};

// `std` has formulas of its own for these, which lose digits and overflow.
unsafe extern "C" {
    safe fn asinh(x: f64) -> f64;
    safe fn acosh(x: f64) -> f64;
    safe fn atanh(x: f64) -> f64;
}

macro_rules! functions {
    ($($name:ident($($y:ident)?) $bound:literal $reference:expr;)*) => {[$({
        fn ours<T: Float>(x: T, _y: T) -> T {
            x.$name($({ let $y = _y; $y })?)
        }
        let reference = |x, _y| $reference(x $(, { let $y = _y; $y })?);
        Function { name: stringify!($name), bound: $bound, single: ours, double: ours, reference }
    }),*]};
}

#[test]
fn errors_are_within_their_bounds() {
    let functions = functions! {
        hypot(y) 1.5 f64::hypot;
        cbrt() 1.5 f64::cbrt;
        exp_m1() 2.5 f64::exp_m1;
        ln_1p() 2.0 f64::ln_1p;
        log10() 1.0 f64::log10;
        sinh() 3.0 f64::sinh;
        cosh() 3.0 f64::cosh;
        asinh() 3.0 asinh;
        acosh() 3.0 acosh;
        atanh() 3.0 atanh;
    };
    for function in functions {
        let (rng, mut worst) = (&mut SmallRng::seed_from_u64(1), [0f64; 2]);
        for _ in 0..10_000 {
            let (x, y) = (draw(rng), draw(rng));
            let wide = [x, y].map(|it| f64::from(it) * std::f64::consts::SQRT_2);
            let single = error((function.single)(x, y), (function.reference)(x.into(), y.into()));
            let double =
                error((function.double)(wide[0], wide[1]), (function.reference)(wide[0], wide[1]));
            worst = [worst[0].max(single), worst[1].max(double)];
        }
        println!("{}: {worst:.2?} ULP", function.name);
        // In `f64` the reference has an error of its own.
        assert!(
            worst[0] <= function.bound && worst[1] <= function.bound + 2.0,
            "{}",
            function.name
        );
        assert_edges(&function, function.single);
        assert_edges(&Function { bound: function.bound + 1.0, ..function }, function.double);
    }
}

#[test]
fn whole_results_are_exact() {
    fn check<T: Float>() {
        for n in 1..10 {
            let (number, power) =
                (|n: i32| warpsafe_core::Number::cast::<T>(n), 10i32.pow(n as u32));
            assert_eq!((number(power).log10(), number(-n * n * n).cbrt()), (number(n), number(-n)));
            assert_eq!(number(3 * n).hypot(number(4 * n)), number(5 * n));
        }
    }
    check::<f32>();
    check::<f64>();
}

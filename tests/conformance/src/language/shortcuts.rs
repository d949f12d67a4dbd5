//! What is done for speed: `fast::`, loops that take several turns at once, and checks that are left out.

use rand::{Rng, SeedableRng, rngs::SmallRng};
use warpsafe::{Fault, FindingKind, Result, prelude::*};

use super::map;
use crate::Subject;

fn fast_functions_keep_their_bounds<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut rng = SmallRng::seed_from_u64(1);
    let mut draw = || match rng.random_range(0..3) {
        0 => rng.random_range(-100.0..100.0f32).exp2(),
        1 => rng.random_range(0.4..2.5),
        _ => rng.random_range(0.001..80.0),
    };
    let count = if device.is_simulated() { 500 } else { 50_000 };
    let inputs = Vec::from_iter(
        (0..count).map(|i| (draw(), if i % 2 == 0 { 1.0 } else { -1.0 } * draw().min(80.0))),
    );
    let all = op!(|(x, y): (f32, f32)| {
        let roots = [fast::rsqrt(x), fast::sqrt(x), fast::div(y, 1.0 + x.min(1e6)), fast::ln(x)];
        (roots, [fast::exp(y), fast::sin(y), fast::cos(y), fast::tanh(y)])
    });
    for (&(x, y), (first, second)) in inputs.iter().zip(map(device, &inputs, all)?) {
        let (divisor, x, y) = (f64::from(1.0 + x.min(1e6)), f64::from(x), f64::from(y));
        let ulps =
            |truth: f64, count: f64| (truth, count * (truth.abs().log2().floor() - 23.0).exp2());
        let (least, of_angle) = (2f64.powi(-21), 2f64.powi(-21) + 2f64.powi(-22) * y.abs());
        let allowed = [
            ulps(x.sqrt().recip(), 2.0),
            ulps(x.sqrt(), 2.0),
            ulps(y / divisor, 2.5),
            if (0.5..=2.0).contains(&x) { (x.ln(), least) } else { ulps(x.ln(), 3.5) },
            ulps(y.exp(), 2.5 + 1.2 * y.abs()),
            (y.sin(), of_angle),
            (y.cos(), of_angle),
            (y.tanh(), least),
        ];
        for (which, (found, (truth, bound))) in
            first.into_iter().chain(second).zip(allowed).enumerate()
        {
            let error = (f64::from(found) - truth).abs();
            let may_flush =
                truth.abs() < f32::MIN_POSITIVE.into() && found.abs() < f32::MIN_POSITIVE;
            assert!(
                error <= bound || may_flush,
                "function {which} of {x}, {y} is {found}, not {truth}"
            );
        }
    }
    agree!(device, [0.3f64, 7.5], |x: f64| [fast::rsqrt(x), fast::sin(x), fast::exp(x)]);
    Ok(())
}

fn only_what_is_inside_fused_is_fused<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[device_fn]
    fn sums(x: f32) -> [f32; 3] {
        [x * x - 1.0, 1.0 - x * x, -1.0 + x * x]
    }
    #[device_fn]
    fn functions<T: Float>(x: T) -> [T; 4] {
        [x.sin(), x.ln(), x.powf(x), warpsafe::erf(x)]
    }
    let x = 1.0 + 2f32.powi(-13);
    let (exact, rounded) = (x.mul_add(x, -1.0), x * x - 1.0);
    assert_ne!(exact, rounded);
    let found = map(device, &[x], op!(|x| (fast::fused(|| sums(x)), sums(x))))?;
    assert_eq!(found, [([exact, -exact, exact], [rounded, -rounded, rounded])]);

    agree!(device, (1..300).map(|i| i as f32 / 16.0), |x: f32| fast::fused(|| functions(x)));
    agree!(device, [3.0f32], |x: f32| fast::fused(|| {
        let mut factor = x;
        let product = factor * factor;
        factor += 1.0;
        product + factor
    }));
    Ok(())
}

fn a_division_by_a_power_of_two_keeps_its_bits<B: Backend>(device: &Subject<B>) -> Result<()> {
    let inputs = [3e38, 7.7, 1.1f32, -3e-38, 1e-44];
    agree!(
        device,
        inputs.into_iter().take(if device.keeps_subnormals() { 5 } else { 2 }),
        |x: f32| {
            [x / 512.0, x / -0.25, x / 3.0, x / 1.7014118e38, x / 1e-45].map(|it| it.to_bits())
        }
    );
    Ok(())
}

/// Around a tie, the lowest bit decides the rounding.
fn a_word_with_its_highest_bit_rounds_to_the_nearest_float<B: Backend>(
    device: &Subject<B>,
) -> Result<()> {
    let ties = [1 << 10, 3 << 10, 1 << 39, 3 << 39].map(|tie: u64| 1 << 63 | tie);
    let words = ties.into_iter().flat_map(|tie| [tie - 1, tie, tie + 1]);
    agree!(device, words, |x: u64| (x as f32, x as f64));
    Ok(())
}

fn floats_are_not_compared_by_their_bits<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, [false, true], |is_zero: bool| {
        let (narrow, wide) = if is_zero { (0.0f32, 0.0f64) } else { (1.0, 1.0) };
        (-0.0 == narrow, -0.0 != wide)
    });
    Ok(())
}

/// A core puts a load off until it is needed, which must not take it past a store to its place.
fn a_load_stays_before_a_store_to_its_place<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[kernel]
    fn rotate(_: Thread, by: usize, cells: &mut [u32]) {
        turn(by, &mut cells[..32]);
    }
    #[device_fn]
    fn turn(by: usize, cells: &mut [u32]) {
        for round in 0..by {
            let (a, b, c, d) = (cells[0], cells[1], cells[2], cells[round % 32]);
            cells[1] = a + 1;
            cells[2] = b + 2;
            cells[(by * round) % 32] = c + 3;
            cells[a as usize % 32] = d + 4;
            cells[0] = c ^ d;
        }
    }
    for by in [1, 5, 32, 33] {
        let mut host = Vec::from_iter(0..32);
        let mut cells = device.upload(&host)?;
        rotate(by, &mut cells).launch(device, Grid::new(1, 1))?;
        turn(by, &mut host);
        assert_eq!(cells.to_vec()?, host);
    }
    Ok(())
}

fn loops_take_each_turn_once<B: Backend>(device: &Subject<B>) -> Result<()> {
    let ranges =
        (0..7u32).flat_map(|start| (0..40).map(move |end| (start, end, 1 + end as usize % 4)));
    agree!(device, ranges, |(start, end, step): (u32, u32, usize)| {
        let mut hashes = [0u32; 5];
        for i in start..end {
            hashes[0] = hashes[0].wrapping_mul(31).wrapping_add(i);
        }
        for i in (start..end).step_by(step) {
            if i == 30 {
                break;
            } else if i % 5 == 1 {
                continue;
            }
            hashes[1] = hashes[1].wrapping_mul(31).wrapping_add(i);
        }
        for i in (u32::MAX - end..=u32::MAX).step_by(3) {
            hashes[2] = hashes[2].wrapping_mul(31).wrapping_add(i);
        }
        for i in 0..100 {
            hashes[3] = hashes[3].wrapping_mul(31).wrapping_add(i + start);
        }
        for i in 0..101 {
            hashes[4] = hashes[4].wrapping_mul(31).wrapping_add(i + start);
        }
        hashes
    });
    Ok(())
}

fn threads_share_a_range_by_steps<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[device_fn]
    fn shares(lane: usize) -> [usize; 6] {
        [
            (lane..128).step_by(32).sum(),
            (lane..=127).step_by(32).sum(),
            (lane..130).step_by(32).sum(),
            (lane..128).step_by(16).sum(),
            (lane..128).take(70).step_by(32).sum(),
            (lane..128).step_by(32).rev().take(1).sum(),
        ]
    }
    agree!(device, 0..64usize, |i: usize| shares(i % 32));
    Ok(())
}

fn a_stencil_faults_at_its_first_bad_index<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[kernel]
    fn window(t: Thread, first: usize, x: &[u32], sum: &mut [u32]) {
        let at = first + t.index();
        sum[t.index()] = x[at] + x[at + 1] + x[at - 2] + x[at + 2] + x[at - 1];
    }
    let x = device.upload(&[1u32; 9])?;
    for (first, bad) in [(2, None), (6, None), (7, Some(9)), (8, Some(9)), (1, Some(u64::MAX))] {
        let mut sum = device.zeros(1)?;
        let found = window(first, &x, &mut sum).launch(device, Grid::new(1, 1));
        let found = found.and_then(|()| sum.get(0)).map_err(|it| it.findings()[0].fault.clone());
        assert_eq!(
            found,
            bad.map_or(Ok(5), |index| Err(Some(Fault::IndexOutOfBounds { index, len: 9 })))
        );
    }
    Ok(())
}

/// The loads of several turns are made before the checks between them.
fn a_gather_faults_at_its_first_bad_index<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[kernel]
    fn gather(_: Thread, end: usize, columns: &[u32], x: &[u64], sum: &mut [u64]) {
        sum[0] = (0..end).map(|i| x[columns[i] as usize] * x[i / 2]).sum();
    }
    let sum = |end, columns: &[u32], x: &[u64]| {
        let mut sum = device.zeros(1)?;
        gather(end, &device.upload(columns)?, &device.upload(x)?, &mut sum)
            .launch(device, Grid::new(1, 1))?;
        sum.get(0)
    };
    let fault = |found: Result<u64>| found.unwrap_err().findings()[0].fault.clone().unwrap();
    let (columns, x) = (Vec::from_iter((0..19).map(|i| i * 7 % 11)), Vec::from_iter(1..12));
    for end in 0..=19 {
        let expected = (0..end).map(|i| x[columns[i] as usize] * x[i / 2]).sum::<u64>();
        assert_eq!(sum(end, &columns, &x)?, expected);
    }
    for first in 0..18 {
        let mut wrong = columns.clone();
        wrong[first..].fill(u32::MAX);
        wrong[first] = 11;
        assert_eq!(fault(sum(30, &wrong, &x)), Fault::IndexOutOfBounds { index: 11, len: 11 });
        let past = Fault::IndexOutOfBounds { index: first as u64, len: first as u64 };
        assert_eq!(fault(sum(30, &columns[..first], &x)), past);
    }
    assert_eq!(fault(sum(30, &columns, &[])), Fault::IndexOutOfBounds { index: 0, len: 0 });
    Ok(())
}

/// Threads leave by warps, by halves of a warp, or after different numbers of turns.
fn a_shuffle_is_guarded_unless_warps_stay_whole<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[kernel]
    fn leave(t: Thread, Const(how): Const<u32>, limit: usize, out: &mut [u32]) {
        let t = t.any_warp_size();
        let (i, half) = (t.global_index(), t.warp_size() / 2);
        let turns = match how {
            0 => (i / 32 < limit) as usize,
            1 => (i / half < limit) as usize,
            2 => ((i + half) / 32 < limit) as usize,
            3 => (i < half * limit) as usize,
            _ => 1 + t.lane() / half,
        };
        for _ in 0..turns {
            out[i] = t.shuffle_xor(7, half);
        }
    }
    for how in 0..5 {
        let (mut out, grid) = (device.zeros(64)?, Grid::new(1, 64));
        let code = leave(Const(how), 1, &mut out).ir(device, grid)?.to_string();
        let found = leave(Const(how), 1, &mut out).launch(device, grid).and_then(|()| out.to_vec());
        if how == 0 {
            assert_eq!(found?, [[7; 32], [0; 32]].concat());
            assert!(!code.contains("vote"), "{code}");
        } else {
            assert_eq!(found.unwrap_err().findings()[0].kind, FindingKind::UninitRead, "way {how}");
        }
    }
    Ok(())
}

topic!(language::shortcuts:
    fast_functions_keep_their_bounds, only_what_is_inside_fused_is_fused,
    a_division_by_a_power_of_two_keeps_its_bits, loops_take_each_turn_once,
    threads_share_a_range_by_steps, a_stencil_faults_at_its_first_bad_index,
    a_shuffle_is_guarded_unless_warps_stay_whole, a_load_stays_before_a_store_to_its_place,
    a_word_with_its_highest_bit_rounds_to_the_nearest_float, floats_are_not_compared_by_their_bits,
    a_gather_faults_at_its_first_bad_index,
);

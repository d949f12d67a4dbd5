//! Each form against what an NVIDIA H200 gave for it, with driver 580.
//!
//! A line of `answers.txt` has the pools of the operands, the type of a result whose NaN is open,
//! the code, and a digest of all results or, for an approximate form, a sample of them.

use std::collections::HashMap;

use super::run;

fn numbers(text: &str) -> Vec<u64> {
    text.split(' ').map(|digits| u64::from_str_radix(digits, 16).unwrap()).collect()
}

/// The bits of a float's exponent and of its fraction.
fn shape(ty: &str) -> Option<(u32, u32)> {
    let all = [("f16", (5, 10)), ("bf16", (8, 7)), ("f32", (8, 23)), ("f64", (11, 52))];
    all.into_iter().find(|it| it.0 == ty).map(|it| it.1)
}

fn with_one_nan(ty: &str, bits: u64) -> u64 {
    if let Some(half) = ty.strip_suffix("x2") {
        return with_one_nan(half, bits & 0xffff) | with_one_nan(half, bits >> 16) << 16;
    }
    let Some((exponent, fraction)) = shape(ty) else { return bits };
    let nan = (1 << (exponent + fraction)) - 1;
    if bits & nan > nan >> fraction << fraction { nan } else { bits }
}

fn digest(values: &[u64]) -> u64 {
    let mix = |state: u64, value: u64| {
        let state = (state ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        state ^ state >> 32
    };
    values.iter().copied().fold(0, mix) & 0xffff_ffff
}

/// Whether two results of an approximate form agree, for the first operand `a`.
fn are_close(code: &str, ty: &str, a: u64, ours: u64, theirs: u64) -> bool {
    if let Some(half) = ty.strip_suffix("x2") {
        let part = |bits: u64, at: u32| bits >> at & 0xffff;
        return [0, 16]
            .iter()
            .all(|&at| are_close(code, half, a, part(ours, at), part(theirs, at)));
    }
    let [a, x, y] = [a, ours, theirs].map(|bits| f32::from_bits(bits as u32));
    let places = match (&code[..3], ty) {
        // The error of these is absolute, and that of a sine is bounded only near zero.
        ("sin" | "cos", _) if (x - y).abs() <= 1e-6 * a.abs().max(1.0) => return true,
        ("lg2", _) if (x - y).abs() <= 2.4e-7 => return true,
        ("tan", "f32") => 1 << 13,
        // Only the high word is computed.
        (_, "f64") if code.contains(".ftz") => 1 << 32,
        (_, "f16" | "bf16") => 1,
        _ => 2,
    };
    ours.abs_diff(theirs) <= places
}

#[test]
fn every_form_gives_what_the_gpu_gave() {
    let pools = include_str!("pools.txt").lines().map(|line| line.split_once(' ').unwrap());
    let pools: HashMap<_, _> = pools.map(|(name, values)| (name, numbers(values))).collect();
    let lines = Vec::from_iter(include_str!("answers.txt").lines());
    assert!(lines.len() > 1500);
    let wrong = Vec::from_iter(lines.iter().filter_map(|line| {
        let [names, ty, code, answers] = Vec::from_iter(line.split('\t')).try_into().unwrap();
        let inputs = Vec::from_iter(names.split(' ').flat_map(|name| pools[name].clone()));
        let results = match run(code, &inputs, 6) {
            Ok(results) => Vec::from_iter(results.into_iter().map(|it| with_one_nan(ty, it))),
            Err(error) => return Some(format!("{code}: {error}")),
        };
        let agrees = match numbers(answers)[..] {
            [expected] => digest(&results) == expected,
            ref sample => (sample.iter().zip(&results[1024..]).zip(&inputs))
                .all(|((&theirs, &ours), &a)| are_close(code, ty, a, ours, theirs)),
        };
        (!agrees).then(|| code.to_owned())
    }));
    assert!(wrong.is_empty(), "{} forms differ:\n{}", wrong.len(), wrong.join("\n"));
}

//! The kernel language, devices and vectors, against plain Rust.

use std::fmt::Debug;

use warpsafe::{Result, prelude::*};

/// Checks that a closure gives the same for each input in `op!` as on the host.
macro_rules! agree {
    ($device:expr, $inputs:expr, $($closure:tt)*) => {{
        let inputs: Vec<_> = $inputs.into_iter().collect();
        $crate::language::agree($device, &inputs, op!($($closure)*), $($closure)*)
    }};
}

pub mod atomics;
pub mod blocks;
pub mod control;
pub mod copies;
pub mod data;
pub mod enums;
pub mod errors;
pub mod faults;
pub mod fragments;
pub mod functions;
pub mod grids;
pub mod hints;
pub mod iterators;
pub mod loans;
pub mod math;
pub mod meaning;
pub mod numbers;
pub mod parser;
pub mod particles;
pub mod printing;
pub mod random;
pub mod references;
pub mod replays;
pub mod shortcuts;
pub mod streams;
pub mod traits;
pub mod vectors;
pub mod warps;

/// Declares the tests of the kernel language, devices and vectors, given an expression of type
/// `Option<Subject<B>>`.
#[macro_export]
macro_rules! language_tests {
    ($subject:expr) => {
        $crate::group!(
            language, $subject, atomics, blocks, control, copies, data, enums, errors, faults,
            fragments, functions, grids, hints, iterators, loans, math, meaning, numbers, parser,
            particles, printing, random, references, replays, shortcuts, streams, traits, vectors,
            warps
        );
    };
}

/// A float's bits, with one pattern for every NaN.
#[device_fn]
fn bits<T: Float>(x: T) -> u64 {
    if x.is_nan() { u64::MAX } else { x.to_bits().cast::<u64>() }
}

#[kernel]
fn apply<T: Element, U: Element>(t: Thread, input: &[T], output: &mut [U], f: impl Fn(T) -> U) {
    let i = t.global_index();
    if i < input.len() {
        output[i] = f(input[i]);
    }
}

/// The results of a closure on the device.
fn map<T: Element, U: Element, B: Backend>(
    device: &Device<B>,
    inputs: &[T],
    f: impl Fn(Val<T>) -> Val<U>,
) -> Result<Vec<U>> {
    let (input, mut output) = (device.upload(inputs)?, device.scratch::<U>(inputs.len())?);
    apply(&input, &mut output, f).launch(device, Grid::covering(inputs.len(), 64))?;
    output.to_vec()
}

#[track_caller]
fn agree<T: Element + Debug, U: Element + Debug + PartialEq, B: Backend>(
    device: &Device<B>,
    inputs: &[T],
    on_device: impl Fn(Val<T>) -> Val<U>,
    on_host: impl Fn(T) -> U,
) {
    assert!(!inputs.is_empty());
    for (&input, found) in inputs.iter().zip(map(device, inputs, on_device).unwrap()) {
        assert_eq!(found, on_host(input), "the device and the host differ for {input:?}");
    }
}

/// Checks that a device still runs a kernel, and has no fault left to report.
#[track_caller]
fn assert_works<B: Backend>(device: &Device<B>) {
    assert_eq!(map(device, &[1u32, 2], |x| x * 3).unwrap(), [3, 6]);
    device.synchronize().unwrap();
}

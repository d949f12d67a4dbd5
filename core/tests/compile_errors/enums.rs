extern crate warpsafe_core as warpsafe;
use warpsafe::prelude::*;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Fast,
    Exact(u8),
}

#[device_fn]
fn unit_variant() -> Mode {
    Mode::Fast
}

#[device_fn]
fn pattern(mode: Mode) -> u8 {
    if let Mode::Exact(digits) = mode { digits } else { 0 }
}

#[kernel]
fn parameter(_t: Thread, _mode: Mode) {}

#[derive(Clone, Copy, Element)]
enum Word<'a> {
    Letters(&'a [u8]),
}

fn main() {}

extern crate warpsafe_core as warpsafe;
use warpsafe::prelude::*;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Fast,
    Exact,
}

#[derive(Clone, Copy, Element)]
enum Stored {
    Yes,
}

#[device_fn]
fn option(x: u32) -> Option<u32> {
    if x > 0 { Some(x) } else { None }
}

#[device_fn]
fn pattern(x: Option<u32>) -> u32 {
    if let Some(x) = x { x } else { 0 }
}

#[device_fn]
fn variant(x: u32) -> Mode {
    if x > 0 { Mode::Fast } else { Mode::Exact }
}

#[kernel]
fn parameter(_t: Thread, _mode: Mode) {}

fn main() {}

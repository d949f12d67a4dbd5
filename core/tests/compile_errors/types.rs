extern crate warpsafe_core as warpsafe;
use warpsafe::prelude::*;

#[derive(Clone, Copy, Element)]
struct Named {
    name: &'static str,
}

#[derive(Clone, Copy, Element)]
#[repr(C, packed)]
struct Packed(u8, u32);

#[derive(Clone, Copy)]
struct Plain(u32);

#[kernel]
fn slice_of_plain(_t: Thread, _values: &[Plain]) {}

#[kernel]
fn vec_by_value(_t: Thread, _values: Vec<u32>) {}

#[device_fn]
fn too_wide(x: u64) -> u64 {
    let _wide = x as u128;
    x
}

struct Window<'a> {
    values: &'a [u32],
}

#[device_fn]
fn holds_a_reference(window: Window<'_>) -> u32 {
    window.values[0]
}

fn main() {}

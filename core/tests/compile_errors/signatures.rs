extern crate warpsafe_core as warpsafe;
use warpsafe::prelude::*;

#[kernel]
fn no_thread(out: &mut [u32]) {
    out[0] = 1;
}

#[kernel]
fn has_a_result(t: Thread) -> usize {
    t.index()
}

#[kernel]
fn reference(_t: Thread, _value: &u32) {}

#[derive(Clone, Copy, Element)]
struct Point(f32);

#[kernel]
fn another_type_first(_point: Point) {}

fn main() {}

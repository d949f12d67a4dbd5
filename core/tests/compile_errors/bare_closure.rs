extern crate warpsafe_core as warpsafe;
use warpsafe::prelude::*;

#[kernel]
fn keep(t: Thread, out: &mut [bool], test: impl Fn(u32) -> bool) {
    out[t.index()] = test(1);
}

#[kernel]
fn apply(t: Thread, out: &mut [u32], f: impl Fn(u32) -> u32) {
    out[t.index()] = f(1);
}

fn compares(out: &mut DeviceVec<bool>) {
    let _ = keep(out, |x| x > 1);
}

fn compares_two(out: &mut DeviceVec<bool>) {
    let _ = keep(out, |x| x * 2 <= x);
}

fn branches(out: &mut DeviceVec<u32>) {
    let _ = apply(out, |x| if x == 1 { x } else { x * 2 });
}

fn mixes_types(out: &mut DeviceVec<u32>) {
    let _ = apply(out, |x| x * 0.5f32);
}

fn main() {}

extern crate warpsafe_core as warpsafe;
use warpsafe::prelude::*;

#[kernel]
fn copy(t: Thread, from: &[u32], to: &mut [u32]) {
    to[t.index()] = from[t.index()];
}

fn one_vector_twice(mut values: DeviceVec<u32>) {
    let _ = copy(&values, &mut values);
}

#[kernel]
fn unchecked(t: Thread, out: &mut [u32]) {
    *out.get_unchecked_mut(t.index()) = 0;
}

fn main() {}

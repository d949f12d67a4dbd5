extern crate warpsafe_core as warpsafe;
use warpsafe::prelude::*;

#[kernel]
fn copy(t: Thread, from: &[u32], to: &mut [u32], f: impl Fn(u32) -> u32) {
    to[t.index()] = f(from[t.index()]);
}

fn host_vec(from: Vec<u32>, to: &mut DeviceVec<u32>) {
    let _ = copy(&from, to, |x| x);
}

fn not_mutable(from: &DeviceVec<u32>, to: &DeviceVec<u32>) {
    let _ = copy(from, to, |x| x);
}

fn captured_vec(from: &DeviceVec<u32>, to: &mut DeviceVec<u32>, table: Vec<u32>) {
    let _ = copy(from, to, op!(|x| table[x as usize]));
}

fn main() {}

extern crate warpsafe_core as warpsafe;
use warpsafe::prelude::*;

#[kernel]
fn shared_slice(t: Thread, input: &[u32]) {
    input[t.index()] = 0;
}

#[kernel]
fn immutable_tile(t: Thread) {
    let tile = t.shared::<u32, 32>();
    tile[t.index()] = 0;
}

#[kernel]
fn apply(t: Thread, out: &mut [u32], f: impl Fn(u32) -> u32) {
    out[t.index()] = f(1);
}

fn capture(out: &mut DeviceVec<u32>, seen: &mut DeviceVec<u32>) {
    let _ = apply(
        out,
        op!(|x| {
            seen[0] = x;
            x
        }),
    );
}

fn main() {}

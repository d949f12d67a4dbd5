extern crate warpsafe_core as warpsafe;

use warpsafe::prelude::*;

#[kernel]
fn count_twice(_: Thread, out: &mut [u32]) {
    let mut count = 0;
    let mut next = move || {
        count += 1;
        count
    };
    let mut copy = next;
    out[0] = next() + copy();
}

fn main() {}

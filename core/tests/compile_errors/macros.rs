extern crate warpsafe_core as warpsafe;
use warpsafe::prelude::*;

macro_rules! double {
    ($x:expr) => {
        $x * 2
    };
}

#[kernel]
fn prints(t: Thread) {
    eprintln!("{}", t.index());
}

#[kernel]
fn allocates(_t: Thread) {
    let _values = vec![0u32; 4];
}

#[kernel]
fn own_macro(t: Thread, out: &mut [usize]) {
    out[0] = double!(t.index());
}

fn main() {}

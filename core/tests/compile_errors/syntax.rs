extern crate warpsafe_core as warpsafe;
use warpsafe::prelude::*;

#[device_fn]
fn text() {
    let _name = "warp";
}

#[device_fn]
fn unrolled_while(mut x: u32) {
    #[unroll]
    while x > 0 {
        x -= 1;
    }
}

#[device_fn]
fn conditional(x: u32) -> u32 {
    #[cfg(debug_assertions)]
    let x = x + 1;
    x
}

#[device_fn]
fn gives_a_closure(x: u32) -> impl Fn(u32) -> u32 {
    move |y| x + y
}

fn main() {}

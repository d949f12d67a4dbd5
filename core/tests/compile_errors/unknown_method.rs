extern crate warpsafe_core as warpsafe;
use warpsafe::prelude::*;

#[device_fn]
fn of_a_float(x: f32) -> f32 {
    x.sinh()
}

#[device_fn]
fn of_a_slice(values: &mut [u32]) {
    values.sort();
}

#[device_fn]
fn of_an_iterator(values: &[u32]) -> usize {
    values.iter().map(|x| x + 1).take_while(|&x| x > 1).count()
}

#[device_fn]
fn in_the_wrong_order(values: &[u32]) -> usize {
    values.iter().filter(|&&x| x > 1).skip(1).count()
}

#[device_fn]
fn gives_an_option(x: u32) -> u32 {
    x.checked_add(1).unwrap_or(0)
}

#[device_fn]
fn by_path(x: f32) -> f32 {
    f32::sinh(x)
}

fn main() {}

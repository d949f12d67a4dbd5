extern crate warpsafe_core as warpsafe;
use warpsafe::prelude::*;

#[device_fn]
fn of_a_float(x: f32) -> f32 {
    x.next_up().sqrt()
}

#[device_fn]
fn of_a_slice(values: &mut [u32]) {
    values.sort_by_key(|value| value % 2);
}

#[device_fn]
fn of_an_iterator(values: &[u32]) -> usize {
    values.iter().map(|x| x + 1).collect::<Vec<_>>().len()
}

#[device_fn]
fn by_path(x: f32) -> f32 {
    f32::next_up(x)
}

fn main() {}

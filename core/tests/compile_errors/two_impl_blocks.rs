extern crate warpsafe_core as warpsafe;
use warpsafe::prelude::*;

#[derive(Clone, Copy, Element)]
struct Point(f32);

#[device_fn]
impl Point {}

#[device_fn]
impl Point {}

fn main() {}

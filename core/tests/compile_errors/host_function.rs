extern crate warpsafe_core as warpsafe;
use warpsafe::prelude::*;

fn on_host(x: f32) -> f32 {
    x
}

#[derive(Clone, Copy, Element)]
struct Point(f32);

impl Point {
    fn origin() -> Self {
        Self(0.0)
    }

    fn norm(self) -> f32 {
        self.0
    }
}

#[kernel]
fn function(t: Thread, out: &mut [f32]) {
    out[t.index()] = on_host(1.0);
}

#[kernel]
fn method(t: Thread, points: &[Point], out: &mut [f32]) {
    out[t.index()] = points[0].norm();
}

#[kernel]
fn associated(t: Thread, points: &mut [Point]) {
    points[t.index()] = Point::origin();
}

fn main() {}

extern crate warpsafe_core as warpsafe;
use warpsafe::prelude::*;

#[derive(Clone, Copy, Element)]
struct Point(f32);

impl PartialEq for Point {
    fn eq(&self, other: &Self) -> bool {
        (self.0 - other.0).abs() < 0.1
    }
}

impl std::ops::Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

#[device_fn]
impl std::ops::Deref for Point {
    type Target = f32;

    fn deref(&self) -> &f32 {
        &self.0
    }
}

#[derive(Clone, Copy, PartialEq, Element)]
struct Line(Point, Point);

#[device_fn]
fn handwritten(a: Point, b: Point) -> bool {
    a == b
}

#[device_fn]
fn derived_over_handwritten(a: Line, b: Line) -> bool {
    a == b
}

#[device_fn]
fn operator(a: Point, b: Point) -> Point {
    a + b
}

#[device_fn]
trait Size {
    fn size(&self) -> f32 {
        1.0
    }
}

impl Size for Point {
    fn size(&self) -> f32 {
        self.0
    }
}

#[device_fn]
fn dynamic(_: &dyn Size) {}

fn main() {}

//! A ray caster in ordinary Rust: operators, a trait, an enum, `Option` and `?`. The host runs it too.
use std::ops::{Add, Mul, Sub};
use warpsafe::prelude::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
struct Vec3(f32, f32, f32);

#[device_fn]
impl Add for Vec3 {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1, self.2 + other.2)
    }
}

#[device_fn]
impl Mul<f32> for Vec3 {
    type Output = Self;
    fn mul(self, scale: f32) -> Self {
        Self(self.0 * scale, self.1 * scale, self.2 * scale)
    }
}

#[device_fn]
impl Sub for Vec3 {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self + other * -1.0
    }
}

#[device_fn]
impl Vec3 {
    fn dot(self, other: Self) -> f32 {
        self.0 * other.0 + self.1 * other.1 + self.2 * other.2
    }
}

#[derive(Clone, Copy, Element)]
enum Shape {
    Sphere { centre: Vec3, radius: f32 },
    Floor(f32),
    Nothing,
}

#[device_fn]
trait Surface {
    fn distance(&self, ray: Vec3) -> Option<f32>;

    fn point(&self, ray: Vec3) -> Option<Vec3> {
        Some(ray * self.distance(ray)?)
    }
}

#[device_fn]
impl Surface for Shape {
    fn distance(&self, ray: Vec3) -> Option<f32> {
        let distance = match *self {
            Shape::Sphere { centre, radius } => {
                let along = centre.dot(ray) / ray.dot(ray);
                let miss = centre - ray * along;
                let depth = radius * radius - miss.dot(miss);
                (depth >= 0.0).then(|| along - (depth / ray.dot(ray)).sqrt())
            }
            Shape::Floor(height) if ray.1 != 0.0 => Some(height / ray.1),
            Shape::Floor(_) | Shape::Nothing => None,
        };
        distance.filter(|&distance| distance > 0.0)
    }
}

#[device_fn]
fn nearest<S: Surface>(scene: &[S], ray: Vec3) -> Option<Vec3> {
    let mut best: Option<Vec3> = None;
    for point in scene.iter().filter_map(|surface| surface.point(ray)) {
        if best.is_none_or(|best| point.dot(point) < best.dot(best)) {
            best = Some(point);
        }
    }
    best
}

#[kernel]
fn cast(t: Thread, scene: &[Shape], rays: &[Vec3], hits: &mut [Option<Vec3>]) {
    let Some(&ray) = rays.get(t.global_index()) else { return };
    hits[t.global_index()] = nearest(scene, ray);
}

fn main() -> warpsafe::Result<()> {
    let scene = [
        Shape::Nothing,
        Shape::Sphere { centre: Vec3(0.0, 0.0, 4.0), radius: 1.0 },
        Shape::Floor(-1.0),
    ];
    let rays = Vec::from_iter(
        (0..900).map(|i| Vec3((i % 30) as f32 / 30.0 - 0.5, (i / 30) as f32 / 30.0 - 0.5, 1.0)),
    );

    let device = warpsafe::default_device()?;
    let mut hits = device.upload(&[None; 900])?;
    cast(&device.upload(&scene)?, &device.upload(&rays)?, &mut hits)
        .launch(&device, Grid::covering(900, 128))?;

    let on_host = Vec::from_iter(rays.iter().map(|&ray| nearest(&scene, ray)));
    assert_eq!(hits.to_vec()?, on_host);
    assert_eq!(hits.count(op!(|hit| hit.is_some()))?, on_host.iter().flatten().count());
    Ok(())
}

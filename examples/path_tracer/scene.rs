//! A path tracer in plain Rust. All that it has for a GPU are the attributes and the derives.

use std::{
    f32::consts::TAU,
    ops::{Add, AddAssign, Div, Mul, MulAssign, Neg, Sub},
};

use warpsafe::{Random, prelude::*};

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
pub(crate) struct Vec3(pub(crate) f32, pub(crate) f32, pub(crate) f32);

#[device_fn]
impl Add for Vec3 {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1, self.2 + other.2)
    }
}

#[device_fn]
impl Sub for Vec3 {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1, self.2 - other.2)
    }
}

#[device_fn]
impl Neg for Vec3 {
    type Output = Self;
    fn neg(self) -> Self {
        Self(-self.0, -self.1, -self.2)
    }
}

#[device_fn]
impl Mul<Vec3> for f32 {
    type Output = Vec3;
    fn mul(self, vector: Vec3) -> Vec3 {
        Vec3(self * vector.0, self * vector.1, self * vector.2)
    }
}

#[device_fn]
impl Div<f32> for Vec3 {
    type Output = Self;
    fn div(self, divisor: f32) -> Self {
        (1.0 / divisor) * self
    }
}

#[device_fn]
impl AddAssign for Vec3 {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[device_fn]
impl MulAssign for Vec3 {
    fn mul_assign(&mut self, other: Self) {
        *self = Self(self.0 * other.0, self.1 * other.1, self.2 * other.2);
    }
}

#[device_fn]
impl Vec3 {
    const ONE: Self = Self(1.0, 1.0, 1.0);

    fn dot(self, other: Self) -> f32 {
        self.0 * other.0 + self.1 * other.1 + self.2 * other.2
    }

    fn unit(self) -> Self {
        self / self.dot(self).sqrt()
    }

    fn reflected(self, normal: Self) -> Self {
        self - 2.0 * self.dot(normal) * normal
    }

    /// `None` where all of the light is reflected.
    fn refracted(self, normal: Self, ratio: f32) -> Option<Self> {
        let cosine = -self.dot(normal);
        let square = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
        (square > 0.0).then(|| ratio * self + (ratio * cosine - square.sqrt()) * normal)
    }

    fn on_sphere(random: &mut Random) -> Self {
        let (z, (sine, cosine)) = (2.0 * random.f32() - 1.0, (TAU * random.f32()).sin_cos());
        let radius = (1.0 - z * z).sqrt();
        Self(radius * cosine, radius * sine, z)
    }
}

#[derive(Clone, Copy, Element)]
struct Ray {
    origin: Vec3,
    /// Of length one.
    direction: Vec3,
}

#[device_fn]
trait Surface {
    /// How far along the ray the surface is.
    fn distance(&self, ray: &Ray) -> Option<f32>;

    fn normal(&self, point: Vec3) -> Vec3;
}

#[derive(Clone, Copy, Element)]
pub(crate) enum Shape {
    Sphere { centre: Vec3, radius: f32 },
    Floor,
}

#[device_fn]
impl Surface for Shape {
    fn distance(&self, ray: &Ray) -> Option<f32> {
        let is_ahead = |distance: &f32| *distance > 1e-3;
        match *self {
            Self::Sphere { centre, radius } => {
                let offset = centre - ray.origin;
                let along = offset.dot(ray.direction);
                let square = radius * radius - offset.dot(offset) + along * along;
                if square < 0.0 {
                    return None;
                }
                [along - square.sqrt(), along + square.sqrt()].into_iter().find(is_ahead)
            }
            Self::Floor => Some(-ray.origin.1 / ray.direction.1).filter(is_ahead),
        }
    }

    fn normal(&self, point: Vec3) -> Vec3 {
        match self {
            Self::Sphere { centre, radius } => (point - *centre) / *radius,
            Self::Floor => Vec3(0.0, 1.0, 0.0),
        }
    }
}

#[derive(Clone, Copy, Element)]
pub(crate) enum Material {
    Matte(Vec3),
    Metal { colour: Vec3, roughness: f32 },
    Glass { index: f32 },
    Lamp(Vec3),
}

#[device_fn]
impl Material {
    /// Where the light came from, and how much of it is left.
    fn scatter(&self, incoming: Vec3, normal: Vec3, random: &mut Random) -> Option<(Vec3, Vec3)> {
        match *self {
            Self::Matte(colour) => Some((normal + 0.999 * Vec3::on_sphere(random), colour)),
            Self::Metal { colour, roughness } => {
                let direction = incoming.reflected(normal) + roughness * Vec3::on_sphere(random);
                (direction.dot(normal) > 0.0).then_some((direction, colour))
            }
            Self::Glass { index } => {
                let is_entering = incoming.dot(normal) < 0.0;
                let (normal, ratio) =
                    if is_entering { (normal, index.recip()) } else { (-normal, index) };
                let head_on = ((1.0 - index) / (1.0 + index)).powi(2);
                let mirrored = head_on + (1.0 - head_on) * (1.0 + incoming.dot(normal)).powi(5);
                let through =
                    incoming.refracted(normal, ratio).filter(|_| random.f32() >= mirrored);
                Some((through.unwrap_or_else(|| incoming.reflected(normal)), Vec3::ONE))
            }
            Self::Lamp(_) => None,
        }
    }
}

#[derive(Borrowing)]
pub(crate) struct Scene<'a> {
    pub(crate) shapes: &'a [Shape],
    pub(crate) materials: &'a [Material],
    pub(crate) sky: Vec3,
}

#[device_fn]
impl Scene<'_> {
    fn nearest(&self, ray: &Ray) -> Option<(usize, f32)> {
        let hits =
            self.shapes.iter().enumerate().filter_map(|(i, shape)| Some((i, shape.distance(ray)?)));
        hits.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn light(&self, mut ray: Ray, random: &mut Random) -> Vec3 {
        let mut light = Vec3::ONE;
        for _ in 0..12 {
            let Some((i, distance)) = self.nearest(&ray) else {
                light *= (1.0 - 0.6 * ray.direction.1) * self.sky;
                return light;
            };
            let origin = ray.origin + distance * ray.direction;
            let (material, normal) = (&self.materials[i], self.shapes[i].normal(origin));
            if let Material::Lamp(glow) = material {
                light *= *glow;
                return light;
            }
            let Some((direction, colour)) = material.scatter(ray.direction, normal, random) else {
                break;
            };
            light *= colour;
            ray = Ray { origin, direction: direction.unit() };
        }
        Vec3::default()
    }

    /// The colour of one pixel of a picture that is half as high as it is wide.
    pub(crate) fn pixel(&self, i: usize, width: usize, samples: u32) -> [u8; 3] {
        let (mut random, mut sum) = (Random::new(1, i as u64), Vec3::default());
        for _ in 0..samples {
            let x = ((i % width) as f32 + random.f32()) / width as f32 - 0.5;
            let y = 0.1 - ((i / width) as f32 + random.f32()) / width as f32;
            let ray = Ray { origin: Vec3(0.0, 2.0, -8.0), direction: Vec3(x, y, 0.9).unit() };
            sum += self.light(ray, &mut random);
        }
        let Vec3(red, green, blue) = sum / samples as f32;
        [red, green, blue].map(|light| (255.0 * light.sqrt()) as u8)
    }
}

pub(crate) const SKY: Vec3 = Vec3(0.45, 0.55, 0.75);

/// Three large balls on a floor, and two rings of small ones.
pub(crate) fn objects() -> (Vec<Shape>, Vec<Material>) {
    let ball = |x, z, radius| Shape::Sphere { centre: Vec3(x, radius, z), radius };
    let mut all = vec![
        (Shape::Floor, Material::Matte(Vec3(0.6, 0.6, 0.6))),
        (ball(-2.1, 0.4, 1.0), Material::Matte(Vec3(0.8, 0.25, 0.1))),
        (ball(0.0, 0.0, 1.0), Material::Glass { index: 1.5 }),
        (ball(2.1, 0.4, 1.0), Material::Metal { colour: Vec3(0.9, 0.8, 0.6), roughness: 0.02 }),
    ];
    let mut random = Random::new(7, 0);
    all.extend((0..28).map(|i| {
        let (angle, radius) = (TAU * i as f32 / 28.0, 3.5 + 0.8 * (i % 2) as f32);
        let colour = Vec3(random.f32(), random.f32(), random.f32());
        let material = match i % 4 {
            0 => Material::Lamp(Vec3(3.0, 2.0, 1.0) + colour),
            1 => Material::Metal { colour, roughness: 0.3 },
            _ => Material::Matte(colour),
        };
        (ball(radius * angle.cos(), 0.7 * radius * angle.sin(), 0.22), material)
    }));
    all.into_iter().unzip()
}

#[kernel]
pub(crate) fn render(
    t: Thread,
    scene: Scene<'_>,
    width: usize,
    samples: u32,
    pixels: &mut [[u8; 3]],
) {
    if let Some(pixel) = pixels.get_mut(t.global_index()) {
        *pixel = scene.pixel(t.global_index(), width, samples);
    }
}

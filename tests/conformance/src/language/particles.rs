//! A simulation on a hash grid that was written as plain Rust for the host, and then only annotated.

use std::{
    iter::Sum,
    ops::{Add, AddAssign, Index, IndexMut, Mul, Sub},
};

use warpsafe::{Random, Result, prelude::*};

use crate::Subject;

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
struct Vector<T> {
    x: T,
    y: T,
}

#[device_fn]
impl<T: Add<Output = T>> Add for Vector<T> {
    type Output = Vector<T>;
    fn add(self, other: Self) -> Self::Output {
        Vector { x: self.x + other.x, y: self.y + other.y }
    }
}

#[device_fn]
impl<T> Sub for Vector<T>
where
    T: Sub<Output = T>,
{
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self { x: self.x - other.x, y: self.y - other.y }
    }
}

#[device_fn]
impl<T: Copy + Mul<Output = T>> Mul<T> for Vector<T> {
    type Output = Self;
    fn mul(self, factor: T) -> Self {
        Self { x: self.x * factor, y: self.y * factor }
    }
}

#[device_fn]
impl<T: AddAssign> AddAssign for Vector<T> {
    fn add_assign(&mut self, other: Self) {
        self.x += other.x;
        self.y += other.y;
    }
}

#[device_fn]
impl<T: Default + Add<Output = T>> Sum for Vector<T> {
    fn sum<I: Iterator<Item = Self>>(vectors: I) -> Self {
        vectors.fold(Self::default(), Add::add)
    }
}

#[derive(Clone, Copy, Element)]
enum Axis {
    X,
    Y,
}

#[device_fn]
impl<T> Index<Axis> for Vector<T> {
    type Output = T;
    fn index(&self, axis: Axis) -> &T {
        match axis {
            Axis::X => &self.x,
            Axis::Y => &self.y,
        }
    }
}

#[device_fn]
impl<T> IndexMut<Axis> for Vector<T> {
    fn index_mut(&mut self, axis: Axis) -> &mut Self::Output {
        match axis {
            Axis::X => &mut self.x,
            Axis::Y => &mut self.y,
        }
    }
}

#[device_fn]
impl Vector<f32> {
    fn length(&self) -> f32 {
        (self.x * self.x + self.y * self.y).sqrt()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
enum Kind {
    Fluid,
    Heavy { mass: f32 },
    Pinned,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Particle {
    position: Vector<f32>,
    velocity: Vector<f32>,
    kind: Kind,
    nearest: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Element)]
struct Cell(i32, i32);

const RADIUS: f32 = 0.1;

#[device_fn]
impl From<Vector<f32>> for Cell {
    fn from(position: Vector<f32>) -> Self {
        Cell((position.x / RADIUS).floor() as i32, (position.y / RADIUS).floor() as i32)
    }
}

#[device_fn]
impl Cell {
    fn hash(self) -> u32 {
        (self.0.wrapping_mul(73_856_093) ^ self.1.wrapping_mul(19_349_663)) as u32 % 61
    }

    fn around(self) -> impl Iterator<Item = Cell> {
        (-1..=1).flat_map(move |dx| (-1..=1).map(move |dy| Cell(self.0 + dx, self.1 + dy)))
    }
}

#[derive(Borrowing)]
struct HashGrid<'a> {
    /// The hash of each particle's cell and its number, sorted.
    entries: &'a [(u32, u32)],
    particles: &'a [Particle],
}

#[device_fn]
impl<'a> HashGrid<'a> {
    fn bucket(&self, hash: u32) -> &'a [(u32, u32)] {
        let start = self.entries.partition_point(|entry| entry.0 < hash);
        let len = self.entries[start..].iter().take_while(|(own, _)| *own == hash).count();
        &self.entries[start..start + len]
    }

    fn near(&self, position: Vector<f32>) -> impl Iterator<Item = (u32, &Particle)> {
        Cell::from(position).around().flat_map(move |cell| {
            self.bucket(cell.hash())
                .iter()
                .map(|&(_, id)| (id, &self.particles[id as usize]))
                .filter(move |(_, other)| cell == other.position.into())
        })
    }
}

#[device_fn]
impl Particle {
    fn inverse_mass(&self) -> Option<f32> {
        match self.kind {
            Kind::Fluid => Some(1.0),
            Kind::Heavy { mass } => Some(1.0 / mass),
            Kind::Pinned => None,
        }
    }

    fn push_from(&self, other: &Particle) -> Option<Vector<f32>> {
        let offset = self.position - other.position;
        let distance = offset.length();
        if !(1e-6..RADIUS).contains(&distance) {
            return None;
        }
        Some(offset * (self.inverse_mass()? * 40.0 * (RADIUS - distance) / distance))
    }
}

#[device_fn]
fn step(grid: &HashGrid, i: usize, dt: f32) -> Particle {
    let mut own = grid.particles[i];
    let others = || grid.near(grid.particles[i].position).filter(|&(id, _)| id as usize != i);
    let push: Vector<f32> = others().filter_map(|(_, other)| own.push_from(other)).sum();
    own.nearest = others()
        .map(|(id, other)| (id, (other.position - own.position).length()))
        .min_by(|a, b| a.1.partial_cmp(&b.1).unwrap().then(a.0.cmp(&b.0)))
        .map(|(id, _)| id);
    if own.kind != Kind::Pinned {
        own.velocity += (push + Vector { y: -1.0, ..Default::default() }) * dt;
        own.position += own.velocity * dt;
    }
    for axis in [Axis::X, Axis::Y] {
        if !(0.0..=1.0).contains(&own.position[axis]) {
            own.position[axis] = own.position[axis].clamp(0.0, 1.0);
            own.velocity[axis] *= -0.5;
        }
    }
    own
}

#[kernel]
fn advance(t: Thread, grid: &HashGrid<'_>, next: &mut [Particle]) {
    next[t.index()] = step(grid, t.index(), 0.05);
}

fn particles_move_as_on_the_host<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut random = Random::new(3, 0);
    let mut particles = Vec::from_iter((0..96).map(|i| Particle {
        position: Vector { x: random.f32(), y: random.f32() * 0.5 },
        velocity: Vector { x: random.f32() - 0.5, y: 0.0 },
        kind: [Kind::Fluid, Kind::Heavy { mass: 3.0 }, Kind::Fluid, Kind::Pinned][i % 4],
        nearest: None,
    }));
    let (mut now, mut next) = (device.upload(&particles)?, device.scratch(96)?);
    for _ in 0..4 {
        let hashes = particles.iter().map(|it| Cell::from(it.position).hash());
        let mut entries = Vec::from_iter(hashes.zip(0..));
        entries.sort();
        let grid = HashGridArg { entries: &device.upload(&entries)?, particles: &now };
        advance(grid, &mut next).launch(device, Grid::new(1, 96))?;
        std::mem::swap(&mut now, &mut next);

        let grid = HashGrid { entries: &entries, particles: &particles };
        particles = (0..96).map(|i| step(&grid, i, 0.05)).collect();
        assert_eq!(now.to_vec()?, particles);
    }
    assert!(particles.iter().filter(|it| it.nearest.is_some()).count() > 80);
    Ok(())
}

topic!(language::particles: particles_move_as_on_the_host);

//! Finds every pair of particles that are closer than a radius, with a spatial hash.
//!
//! Space is cut into cubes as wide as the radius, so a particle's neighbours are in the 27 cells
//! around it. Cells are hashed into buckets, and the particles are sorted by bucket.
use warpsafe::prelude::*;

const PARTICLES: usize = 1000;
const BUCKETS: usize = 1024;
const RADIUS: f32 = 0.125;

type Point = [f32; 3];
type Cell = [i32; 3];

#[device_fn]
fn cell_of(point: Point) -> Cell {
    point.map(|x| (x / RADIUS).floor() as i32)
}

#[device_fn]
fn bucket_of(cell: Cell) -> usize {
    let [x, y, z] = cell.map(|x| x as usize);
    (x.wrapping_mul(73_856_093) ^ y.wrapping_mul(19_349_663) ^ z.wrapping_mul(83_492_791)) % BUCKETS
}

#[device_fn]
fn are_close(a: Point, b: Point) -> bool {
    let [x, y, z] = [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
    x * x + y * y + z * z < RADIUS * RADIUS
}

/// Bucket `b` holds the particles `order[starts[b]..starts[b + 1]]`.
#[kernel]
fn find_pairs(
    t: Thread,
    points: &[Point],
    order: &[usize],
    starts: &[usize],
    push: impl Fn([usize; 2]),
) {
    let own = t.global_index();
    if own >= points.len() {
        return;
    }
    let [x, y, z] = cell_of(points[own]);
    for near in 0..27 {
        let cell = [x + near % 3 - 1, y + near / 3 % 3 - 1, z + near / 9 - 1];
        let bucket = bucket_of(cell);
        for &other in &order[starts[bucket]..starts[bucket + 1]] {
            // Two of the 27 cells may share a bucket, whose particles must not count twice.
            if own < other
                && cell_of(points[other]) == cell
                && are_close(points[own], points[other])
            {
                push([own, other]);
            }
        }
    }
}

fn main() -> warpsafe::Result<()> {
    let device = warpsafe::default_device()?;
    let [x, y, z] = [1, 2, 3].map(|seed| device.random::<f32>(seed, PARTICLES));
    let points = x.zip(y).zip(z).map(op!(|((x, y), z)| [x, y, z])).to_device_vec()?;

    let buckets = points.map(op!(|point| bucket_of(cell_of(point))));
    let order = (&buckets).argsort()?;
    let starts = buckets.gather(&order).lower_bound(device.counting(0, BUCKETS + 1))?;

    let mut pairs = AppendVec::with_capacity(&device, 8 * PARTICLES)?;
    find_pairs(&points, &order, &starts, pairs.pusher())
        .launch(&device, Grid::covering(PARTICLES, 128))?;

    let (mut found, points) = (pairs.view()?.to_vec()?, points.to_vec()?);
    found.sort();
    let all = (0..PARTICLES).flat_map(|a| (a + 1..PARTICLES).map(move |b| [a, b]));
    assert_eq!(found, Vec::from_iter(all.filter(|&[a, b]| are_close(points[a], points[b]))));
    assert!(!found.is_empty());
    println!("{} pairs among {PARTICLES} particles, the same as by brute force", found.len());
    Ok(())
}

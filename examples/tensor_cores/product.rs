//! The product of two row-major matrices. Each warp has 64 × 64 of it in its registers, while the block
//! streams tiles of both factors through a ring of stages in shared memory.

use std::array;

use warpsafe::{
    Result,
    matrix::{Half, Sums},
    prelude::*,
};

use super::tiles::{Tile, Window, measure, write};

/// A block's warps down and across its part of the product, and its stages.
type Shape = [usize; 3];

/// The largest first: it reads the least memory for each product.
const SHAPES: [Shape; 4] = [[2, 4, 3], [2, 2, 3], [2, 2, 2], [1, 1, 2]];

/// Each stage has 64 columns of `a` and 64 rows of `b`.
#[device_fn]
fn stage_vectors([down, across, _]: Shape) -> usize {
    (down + across) * 64 * 8
}

#[kernel]
fn product<T: Half>(
    t: Thread,
    Const(shape): Const<Shape>,
    (depth, width): (u32, u32),
    a: &[T],
    b: &[T],
    c: &mut [T],
) {
    let [down, across, stages] = shape;
    let mut shared = t.shared_slice::<T>(8 * stages * stage_vectors(shape));
    let tiles = |step: u32| {
        let start = (step % stages as u32) as usize * stage_vectors(shape);
        let of_a = Tile { start, rows: 64 * down, width: 8 };
        (of_a, Tile { start: start + 64 * down * 8, rows: 64, width: 8 * across })
    };
    let (block, blocks_across) = (t.block_index() as u32, width.div_ceil(8 * across as u32));
    let (row, vector) =
        (block / blocks_across * 64 * down as u32, block % blocks_across * 8 * across as u32);
    // A stage is filled in three parts, so that its copies spread among the products.
    let fetch = |shared: &mut Shared<T>, step: u32, part: usize| {
        let (of_a, of_b) = tiles(step);
        if part == 0 {
            of_a.fetch(t, shared, a, Window { row, vector: 8 * step, width: depth });
        } else {
            let first = 32 * (part - 1);
            let half = Tile { start: of_b.start + first * of_b.width, rows: 32, ..of_b };
            half.fetch(t, shared, b, Window { row: 64 * step + first as u32, vector, width });
        }
        if part == 2 {
            t.commit_copies();
        }
    };
    let (i, j) = (t.warp_index() / across * 4, t.warp_index() % across * 4);
    let load = |shared: &Shared<T>, step: u32, k: usize| {
        let lefts: [_; 4] = array::from_fn(|n| tiles(step).0.left(t, shared, i + n, k));
        let rights: [_; 4] = array::from_fn(|n| tiles(step).1.right(t, shared, k, j + n, false));
        (lefts, rights)
    };

    #[unroll]
    for n in 0..3 * (stages - 1) {
        fetch(&mut shared, n as u32 / 3, n % 3);
    }
    t.wait_copies(stages - 2);
    // Orders every thread's copies to the first stage before its reads.
    t.sync_block();
    let (mut sums, mut factors) = ([[Sums::splat(0.0); 4]; 4], load(&shared, 0, 0));
    for step in 0..depth.div_ceil(8) {
        #[unroll]
        for k in 0..4 {
            if k == 3 {
                t.wait_copies(stages - 2);
                // Orders the copies to the next stage before its reads, and this stage's reads before the
                // copies that fill it again.
                t.sync_block();
            }
            // The next fragments are on their way while these are multiplied.
            let (lefts, rights) = factors;
            factors = load(&shared, step + (k as u32 + 1) / 4, (k + 1) % 4);
            if k < 3 {
                fetch(&mut shared, step + stages as u32 - 1, k);
            }
            #[unroll]
            for n in 0..16 {
                sums[n / 4][n % 4].add_product(t, lefts[n / 4], rights[n % 4]);
            }
        }
    }

    t.wait_copies(0);
    // Orders the last copies and reads before the stages are used for the result.
    t.sync_block();
    #[unroll]
    for n in 0..4 {
        let (row, vector) = (row + 16 * (i + n) as u32, vector + 2 * j as u32);
        write(t, &mut shared, sums[n], c, Window { row, vector, width });
    }
}

/// The launch of `c = a × b` for `a` of `m` × `k` and `b` of `k` × `n`, where `k` and `n` are multiples of 8.
pub(crate) fn multiply<'a, T: Half, B: Backend>(
    device: &Device<B>,
    [m, k, n]: [usize; 3],
    a: &'a DeviceVec<T, B>,
    b: &'a DeviceVec<T, B>,
    c: &'a mut DeviceVec<T, B>,
) -> Result<(warpsafe::Launch<'a>, Grid)> {
    let widths = (measure("a", a.len(), m, k)?, measure("b", b.len(), k, n)?);
    measure("c", c.len(), m, n)?;
    let room = device.capabilities().limits.shared_bytes as usize;
    let fits = |shape: &Shape| 16 * shape[2] * stage_vectors(*shape) <= room;
    let shape @ [down, across, _] = SHAPES.into_iter().find(fits).unwrap_or(SHAPES[3]);
    let grid = Grid::new(m.div_ceil(64 * down) * n.div_ceil(64 * across), 32 * down * across);
    Ok((product(Const(shape), widths, a, b, c), grid))
}

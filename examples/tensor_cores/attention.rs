//! `softmax(Q Kᵀ / √d) V` in one kernel, by the method of FlashAttention-2 (Dao, 2023). A warp has 32 queries
//! and takes the keys 64 at a time, so the scores never leave its registers.

use std::array;

use warpsafe::{
    Result,
    matrix::{Column, Half, Sums},
    prelude::*,
};

use super::tiles::{Tile, Window, measure, write};

/// A head is `16 * D` wide, and has `len` queries and as many keys. If it `is_causal`, a query sees no later
/// key.
#[kernel]
fn attention<T: Half, const D: usize>(
    t: Thread,
    Const(is_causal): Const<bool>,
    len: u32,
    q: &[T],
    k: &[T],
    v: &[T],
    output: &mut [T],
) {
    let (rows, width) = (t.block_size(), 2 * D);
    let mut shared = t.shared_slice::<T>(8 * (rows + 128) * width);
    let queries = Tile { start: 0, rows, width };
    let [keys, values] = [0, 64].map(|row| Tile { start: (rows + row) * width, rows: 64, width });
    // The last queries of a causal head have the most keys, so their blocks start first.
    let first = ((t.grid_size_3d().x - 1 - t.block_index_3d().x) * rows) as u32;
    let size = len as usize * 16 * D;
    let start = t.block_index_3d().y * size;
    let (q, k, v) = (&q[start..][..size], &k[start..][..size], &v[start..][..size]);
    let output = &mut output[start..][..size];
    let from = |row: u32| Window { row, vector: 0, width: width as u32 };
    let (i, scale) = (2 * t.warp_index(), (16.0 * D as f32).sqrt().recip());

    queries.fetch(t, &mut shared, q, from(first));
    keys.fetch(t, &mut shared, k, from(0));
    let mut sums = [[Sums::splat(0.0); D]; 2];
    let (mut most, mut total) = ([Column::splat(f32::MIN); 2], [Column::splat(0.0); 2]);
    let end = if is_causal { len.min(first + rows as u32) } else { len };
    for step in 0..end.div_ceil(64) {
        let key = 64 * step;
        t.wait_copies(0);
        // Orders the copies of the keys before their reads, and the last values' reads before these copies.
        t.sync_block();
        values.fetch(t, &mut shared, v, from(key));
        let mut scores = [[Sums::splat(0.0); 4]; 2];
        #[unroll]
        for d in 0..D {
            let lefts: [_; 2] = array::from_fn(|n| queries.left(t, &shared, i + n, d));
            #[unroll]
            for j in 0..4 {
                let right = keys.right(t, &shared, j, d, true);
                scores[0][j].add_product(t, lefts[0], right);
                scores[1][j].add_product(t, lefts[1], right);
            }
        }
        t.wait_copies(0);
        // The same with keys and values changed round.
        t.sync_block();
        if key + 64 < end {
            keys.fetch(t, &mut shared, k, from(key + 64));
        }

        if key + 64 > if is_causal { first } else { len } {
            scores = array::from_fn(|n| {
                array::from_fn(|j| {
                    scores[n][j].map(t, |row, column, score| {
                        let query = first + (16 * (i + n) + row) as u32;
                        let last = if is_causal { query } else { len - 1 };
                        if key + (16 * j + column) as u32 <= last {
                            score
                        } else {
                            f32::NEG_INFINITY
                        }
                    })
                })
            });
        }
        let weights: [[_; 4]; 2] = array::from_fn(|n| {
            let fresh =
                of_rows(t, scores[n], f32::max).zip(most[n], |new, old| (new * scale).max(old));
            let fading = most[n].zip(fresh, |old, new| fast::exp(old - new));
            let weights = scores[n]
                .map(|it| it.zip_rows(fresh, |score, most| fast::exp(score.mul_add(scale, -most))));
            let faded = total[n].zip(fading, |total, fading| total * fading);
            total[n] = faded.zip(of_rows(t, weights, |a, b| a + b), |old, new| old + new);
            sums[n] = sums[n].map(|it| it.zip_rows(fading, |sum, fading| sum * fading));
            most[n] = fresh;
            weights.map(|it| it.to_left::<T>())
        });
        #[unroll]
        for n in 0..4 * D {
            let (j, d) = (n / D, n % D);
            let right = values.right(t, &shared, j, d, false);
            sums[0][d].add_product(t, weights[0][j], right);
            sums[1][d].add_product(t, weights[1][j], right);
        }
    }

    // The result passes through the queries' tile, whose reads the last barrier has ordered.
    #[unroll]
    for n in 0..2 {
        let share = total[n].map(f32::recip);
        let means = sums[n].map(|it| it.zip_rows(share, |sum, share| sum * share));
        write(t, &mut shared, means, output, from(first + 16 * (i + n) as u32));
    }
}

/// Combines each row across four fragments.
#[device_fn]
fn of_rows(t: Thread, [a, b, c, d]: [Sums; 4], op: impl Fn(f32, f32) -> f32) -> Column {
    a.zip(b, &op).zip(c.zip(d, &op), &op).reduce_rows(t, &op)
}

/// The launch for `heads` of `len` rows, each of `16 * D` elements, where `D` is 4 or 8.
pub(crate) fn attend<'a, T: Half, B: Backend, const D: usize>(
    device: &Device<B>,
    [heads, len]: [usize; 2],
    is_causal: bool,
    [q, k, v]: [&'a DeviceVec<T, B>; 3],
    output: &'a mut DeviceVec<T, B>,
) -> Result<(warpsafe::Launch<'a>, Grid)> {
    const { assert!(D == 4 || D == 8, "a head has 64 or 128 elements") };
    for (name, found) in [("q", q.len()), ("k", k.len()), ("v", v.len()), ("output", output.len())]
    {
        measure(name, found, heads.saturating_mul(len), 16 * D)?;
    }
    let room = device.capabilities().limits.shared_bytes as usize;
    let rows = if 256 * 32 * D <= room { 128 } else { 32 };
    let grid = Grid::new((len.div_ceil(rows), heads), rows);
    Ok((attention::<T, D>(Const(is_causal), len as u32, q, k, v, output), grid))
}

//! Four kernels as a user would write them, in safe code with every index checked.
//!
//! Their inputs are small whole numbers, so every result is exact and has one checksum anywhere.

use warpsafe::prelude::*;

use super::{
    Result, Sample,
    ours::{Ours, key},
};

/// The side of the transpose's tile, and how many of its rows a block moves at once.
pub(crate) const TRANSPOSE_TILE: usize = 32;
pub(crate) const TRANSPOSE_ROWS: usize = 8;
/// The side of the matrix product's tile and block.
pub(crate) const PRODUCT_TILE: usize = 16;

/// Element `i` of a kernel's first input (`which` is 0) or second (1): 0, 8, 16 or 24.
#[device_fn]
pub(crate) fn input(which: usize, i: usize) -> f32 {
    ((key(i) >> (8 * which)) & 24) as f32
}

/// The side of the transpose's and the stencil's square of about `len` elements.
pub(crate) fn side(len: usize) -> usize {
    len.isqrt()
}

/// The side of the product's matrices, which is smaller since its work is cubic.
pub(crate) fn product_side(len: usize) -> usize {
    side(len).div_ceil(8)
}

#[kernel]
pub(crate) fn saxpy(t: Thread, a: f32, x: &[f32], y: &mut [f32]) {
    let i = t.global_index();
    if i < y.len() {
        y[i] = a.mul_add(x[i], y[i]);
    }
}

#[kernel]
pub(crate) fn transpose(t: Thread, n: usize, from: &[f32], to: &mut [f32]) {
    let mut tile = t.shared::<[f32; TRANSPOSE_TILE + 1], TRANSPOSE_TILE>();
    let (at, block) = (t.index_3d(), t.block_index_3d());
    let (left, top) = (block.x * TRANSPOSE_TILE, block.y * TRANSPOSE_TILE);
    for step in (0..TRANSPOSE_TILE).step_by(TRANSPOSE_ROWS) {
        let (x, y) = (left + at.x, top + at.y + step);
        if x < n && y < n {
            tile[at.y + step][at.x] = from[y * n + x];
        }
    }
    // Orders the writes of rows before the reads of columns.
    t.sync_block();
    for step in (0..TRANSPOSE_TILE).step_by(TRANSPOSE_ROWS) {
        let (x, y) = (top + at.x, left + at.y + step);
        if x < n && y < n {
            to[y * n + x] = tile[at.x][at.y + step];
        }
    }
}

/// One step of diffusion, which leaves the border as it is.
#[kernel]
pub(crate) fn stencil(t: Thread, n: usize, from: &[f32], to: &mut [f32]) {
    let (x, y) = (t.global_index_3d().x, t.global_index_3d().y);
    if x >= n || y >= n {
        return;
    }
    let i = y * n + x;
    if x == 0 || y == 0 || x == n - 1 || y == n - 1 {
        to[i] = from[i];
    } else {
        let around = from[i - 1] + from[i + 1] + from[i - n] + from[i + n];
        to[i] = around.mul_add(0.125, 0.5 * from[i]);
    }
}

#[kernel]
pub(crate) fn matrix_product(t: Thread, n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    let mut a_tile = t.shared::<[f32; PRODUCT_TILE], PRODUCT_TILE>();
    let mut b_tile = t.shared::<[f32; PRODUCT_TILE], PRODUCT_TILE>();
    let (x, y) = (t.index_3d().x, t.index_3d().y);
    let (column, row) = (t.global_index_3d().x, t.global_index_3d().y);
    let mut sum = 0.0f32;
    for start in (0..n).step_by(PRODUCT_TILE) {
        a_tile[y][x] = if row < n && start + x < n { a[row * n + start + x] } else { 0.0 };
        b_tile[y][x] = if start + y < n && column < n { b[(start + y) * n + column] } else { 0.0 };
        // Orders the writes of the tiles before their reads.
        t.sync_block();
        for k in 0..PRODUCT_TILE {
            sum = a_tile[y][k].mul_add(b_tile[k][x], sum);
        }
        // Orders those reads before the next writes.
        t.sync_block();
    }
    if row < n && column < n {
        c[row * n + column] = sum;
    }
}

impl Ours {
    /// `y = 2 x + y` on `len` elements. Restoring `y` is not timed.
    pub(crate) fn saxpy(&self, iterations: u64) -> Result<Sample> {
        let (x, first) = (self.input(0, self.len)?, self.input(1, self.len)?);
        let (mut y, grid) = (self.device.scratch(self.len)?, Grid::covering(self.len, 256));
        let time = self.time(
            iterations,
            &mut y,
            |y| y.slice_mut(..).copy_from(first.slice(..)),
            |y| saxpy(2.0, &x, y).launch(&self.device, grid),
        )?;
        Ok(Sample { time, checksum: self.checksum(&y)? })
    }

    pub(crate) fn transpose(&self, iterations: u64) -> Result<Sample> {
        let n = side(self.len);
        let (from, tiles) = (self.input(0, n * n)?, n.div_ceil(TRANSPOSE_TILE));
        let grid = Grid::new((tiles, tiles), (TRANSPOSE_TILE, TRANSPOSE_ROWS));
        self.time_square(iterations, n, |to| transpose(n, &from, to).launch(&self.device, grid))
    }

    pub(crate) fn stencil(&self, iterations: u64) -> Result<Sample> {
        let n = side(self.len);
        let (from, grid) = (self.input(0, n * n)?, Grid::covering((n, n), (32, 8)));
        self.time_square(iterations, n, |to| stencil(n, &from, to).launch(&self.device, grid))
    }

    pub(crate) fn matrix_product(&self, iterations: u64) -> Result<Sample> {
        let n = product_side(self.len);
        let (a, b) = (self.input(0, n * n)?, self.input(1, n * n)?);
        let grid = Grid::covering((n, n), (PRODUCT_TILE, PRODUCT_TILE));
        self.time_square(iterations, n, |c| matrix_product(n, &a, &b, c).launch(&self.device, grid))
    }

    fn input(&self, which: usize, len: usize) -> warpsafe::Result<DeviceVec<f32>> {
        self.device.generate(len, op!(|i| input(which, i))).to_device_vec()
    }

    fn time_square(
        &self,
        iterations: u64,
        n: usize,
        work: impl Fn(&mut DeviceVec<f32>) -> warpsafe::Result<()>,
    ) -> Result<Sample> {
        let mut output = self.device.zeros(n * n)?;
        let time = self.time(iterations, &mut output, |_| Ok(()), work)?;
        Ok(Sample { time, checksum: self.checksum(&output)? })
    }
}

//! Tiles in shared memory, and the way of their elements from and to global memory. They travel as
//! *vectors* of eight.

use warpsafe::{
    Error, Result,
    matrix::{Half, Left, Right, Sums},
    prelude::*,
};

/// The part of a row-major matrix that starts at a row and a vector, and ends with the matrix.
#[derive(Clone, Copy, Element)]
pub(crate) struct Window {
    pub(crate) row: u32,
    pub(crate) vector: u32,
    /// The vectors in a row of the matrix.
    pub(crate) width: u32,
}

#[device_fn]
impl Window {
    /// The index of one of its vectors, which outside the matrix is past its end.
    fn index(self, row: usize, vector: usize) -> usize {
        let vector = self.vector + vector as u32;
        let in_row = if vector < self.width { vector } else { 1 << 31 };
        ((self.row + row as u32) * self.width + in_row) as usize
    }
}

/// The vectors in a row of a matrix, if the indices of windows fit 32 bits some hundred rows past its end.
pub(crate) fn measure(name: &'static str, len: usize, rows: usize, columns: usize) -> Result<u32> {
    let expected = rows.saturating_mul(columns);
    if len != expected {
        return Err(Error::LengthMismatch { argument: name, expected, found: len });
    }
    if !columns.is_multiple_of(8) || len.max(rows) >= 1 << 31 || columns >= 1 << 24 {
        let (value, expected) = (
            format!("{rows} × {columns}"),
            "under 2^31 elements, in rows of a multiple of 8 under 2^24",
        );
        return Err(Error::InvalidOption { name, value, expected });
    }
    Ok(columns as u32 / 8)
}

/// A part of shared memory, counted in vectors. Its width is a power of two from 8.
#[derive(Clone, Copy, Element)]
pub(crate) struct Tile {
    pub(crate) start: usize,
    pub(crate) rows: usize,
    pub(crate) width: usize,
}

#[device_fn]
impl Tile {
    /// A fragment reads one vector of each of eight rows at once. This swizzle puts those in different banks.
    fn index(self, eights: usize, row: usize, vector: usize) -> usize {
        self.start + (8 * eights + row) * self.width + (vector ^ (row % 8))
    }

    /// Where a half row of a fragment starts. Only `j % 4` is swizzled, so few addresses take registers.
    fn start_of(self, i: usize, j: usize, row: usize, half: usize) -> usize {
        8 * (self.index(2 * i, row, j % 4 * 2 + half) + j / 4 * 8)
    }

    /// The block starts to copy the window here, with zeros for what the matrix lacks.
    pub(crate) fn fetch<T: Half>(self, t: Thread, shared: &mut [T], matrix: &[T], window: Window) {
        let (own, vector) = (t.index() / self.width, t.index() % self.width);
        #[unroll]
        for first in (0..self.rows).step_by(t.block_size() / self.width) {
            let to = self.index(first / 8, first % 8 + own, vector);
            shared.copy_async_or_zero::<8>(to, matrix, window.index(first + own, vector));
        }
    }

    /// Fragment `j` of the tile's row `i` of fragments.
    pub(crate) fn left<T: Half>(self, t: Thread, shared: &[T], i: usize, j: usize) -> Left<T> {
        Left::gather(t, shared, false, |row, half| self.start_of(i, j, row, half))
    }

    /// The same as a right factor, which may be `transposed`.
    pub(crate) fn right<T: Half>(
        self,
        t: Thread,
        shared: &[T],
        i: usize,
        j: usize,
        transposed: bool,
    ) -> Right<T> {
        Right::gather(t, shared, transposed, |row, half| self.start_of(i, j, row, half))
    }
}

/// A warp writes a row of fragments to the window. They pass through its own part of shared memory, where
/// they become whole vectors.
#[device_fn]
pub(crate) fn write<T: Half, const N: usize>(
    t: Thread,
    shared: &mut [T],
    sums: [Sums; N],
    matrix: &mut [T],
    window: Window,
) {
    // One vector of padding puts the rows in different banks.
    let width = 2 * N + 1;
    let start = t.warp_index() * 16 * width;
    #[unroll]
    for j in 0..N {
        sums[j].store(t, shared, 8 * start + 16 * j, 8 * width);
    }
    // Orders those writes before the other lanes' reads.
    t.sync_warp();
    #[unroll]
    for turn in 0..N {
        let own = 32 * turn + t.lane();
        let (row, vector) = (own / (2 * N), own % (2 * N));
        let (to, values) =
            (window.index(row, vector), shared.load_vector::<8>(start + row * width + vector));
        if to < matrix.len() / 8 {
            matrix.store_vector(to, values);
        }
    }
    // Orders those reads before the next call's writes.
    t.sync_warp();
}

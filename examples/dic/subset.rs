//! Where the subsets lie, and how a block's threads share one.

use warpsafe::prelude::*;

/// A grid of square subsets in the middle of an image.
#[derive(Clone, Copy, Element)]
pub(crate) struct Subsets {
    pub(crate) width: i32,
    pub(crate) height: i32,
    pub(crate) radius: i32,
    pub(crate) step: i32,
}

#[device_fn]
impl Subsets {
    pub(crate) fn side(self) -> i32 {
        2 * self.radius + 1
    }

    pub(crate) fn pixels(self) -> i32 {
        self.side() * self.side()
    }

    /// The number of columns and of rows.
    pub(crate) fn counts(self) -> [usize; 2] {
        [self.width, self.height].map(|size| ((size - self.side()) / self.step + 1) as usize)
    }

    pub(crate) fn centre(self, number: usize) -> [i32; 2] {
        let columns = self.counts()[0];
        let along = |size: i32, n: usize| {
            self.radius + (size - self.side()) % self.step / 2 + n as i32 * self.step
        };
        [along(self.width, number % columns), along(self.height, number / columns)]
    }

    pub(crate) fn index(self, x: i32, y: i32) -> usize {
        (y * self.width + x) as usize
    }

    /// Calls `visit` with this thread's pixels of a subset, as offsets from its centre.
    pub(crate) fn each_pixel(self, t: Thread, mut visit: impl FnMut(i32, i32)) {
        let (first, stride) = (t.index() as i32, t.block_size() as i32);
        let (mut column, mut row) = (first % self.side(), first / self.side());
        let (right, down) = (stride % self.side(), stride / self.side());
        while row < self.side() {
            visit(column - self.radius, row - self.radius);
            (column, row) = (column + right, row + down);
            if column >= self.side() {
                (column, row) = (column - self.side(), row + 1);
            }
        }
    }
}

/// The sums over the block, element by element. Every thread gets them.
#[device_fn]
pub(crate) fn block_sums<const N: usize>(t: Thread, own: [f32; N]) -> [f32; N] {
    block::reduce(t, own, |a, b| std::array::from_fn(|i| a[i] + b[i]))
}

//! The shape of a launch.

use crate::{Element, Integer, element::Sealed, runtime::Extent};

/// A size or a place in three dimensions. `x` varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Element)]
pub struct Dim3 {
    /// The first dimension.
    pub x: usize,
    /// The second.
    pub y: usize,
    /// The third.
    pub z: usize,
}

impl Dim3 {
    pub(crate) fn axes(self) -> [u64; 3] {
        [self.x, self.y, self.z].map(|axis| axis as u64)
    }

    /// The sizes, which the limits have shown to fit.
    pub(crate) fn narrow(self) -> [u32; 3] {
        self.axes().map(|axis| axis as u32)
    }
}

/// A size in one to three dimensions: an integer, a tuple or an array of them, or a [`Dim3`].
/// This trait is sealed.
pub trait IntoDim3: Sealed {
    /// The size, with 1 for the missing dimensions. A negative one is too large for any launch.
    fn into_dim3(self) -> Dim3;
}

impl Sealed for Dim3 {}

impl IntoDim3 for Dim3 {
    fn into_dim3(self) -> Self {
        self
    }
}

impl<T: Integer> IntoDim3 for T {
    fn into_dim3(self) -> Dim3 {
        (self, 1, 1).into_dim3()
    }
}

impl<X: Integer, Y: Integer> IntoDim3 for (X, Y) {
    fn into_dim3(self) -> Dim3 {
        (self.0, self.1, 1).into_dim3()
    }
}

impl<X: Integer, Y: Integer, Z: Integer> IntoDim3 for (X, Y, Z) {
    fn into_dim3(self) -> Dim3 {
        Dim3 { x: self.0.cast(), y: self.1.cast(), z: self.2.cast() }
    }
}

impl<T: Integer> IntoDim3 for [T; 2] {
    fn into_dim3(self) -> Dim3 {
        (self[0], self[1]).into_dim3()
    }
}

impl<T: Integer> IntoDim3 for [T; 3] {
    fn into_dim3(self) -> Dim3 {
        (self[0], self[1], self[2]).into_dim3()
    }
}

/// How many blocks a launch has, and how many threads and how much dynamic shared memory each.
///
/// ```
/// # use warpsafe_core::Grid;
/// let tiles = Grid::new((64, 48), (16, 16)).shared_bytes(96 * 1024);
/// assert_eq!(Grid::covering(1000, 256), Grid::new(4, 256));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub(crate) blocks: Dim3,
    pub(crate) threads: Dim3,
    pub(crate) shared_bytes: usize,
}

impl Grid {
    /// `blocks` blocks of `threads` threads, as in CUDA's `<<<blocks, threads>>>`.
    pub fn new(blocks: impl IntoDim3, threads: impl IntoDim3) -> Self {
        Self { blocks: blocks.into_dim3(), threads: threads.into_dim3(), shared_bytes: 0 }
    }

    /// Enough blocks of `threads` to give each of `items` a thread.
    pub fn covering(items: impl IntoDim3, threads: impl IntoDim3) -> Self {
        let (items, threads) = (items.into_dim3(), threads.into_dim3());
        let blocks = |items: usize, threads: usize| items.div_ceil(threads.max(1));
        Self::new(
            (blocks(items.x, threads.x), blocks(items.y, threads.y), blocks(items.z, threads.z)),
            threads,
        )
    }

    /// Gives each block this much [dynamic shared memory](crate::Thread::dynamic_shared).
    #[must_use]
    pub fn shared_bytes(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }

    pub(crate) fn block_size(self) -> [u32; 3] {
        self.threads.narrow()
    }

    /// What the compiled kernel does not know already.
    pub(crate) fn extent(self) -> Extent {
        Extent { blocks: self.blocks.narrow(), shared_bytes: self.shared_bytes as u32 }
    }

    pub(crate) fn is_flat(self) -> bool {
        self.blocks.y == 1 && self.blocks.z == 1
    }

    pub(crate) fn is_empty(self) -> bool {
        self.blocks.axes().contains(&0) || self.threads.axes().contains(&0)
    }
}

//! What a kernel's caller hands it. Closures are `dyn`, so that the code around a launch is compiled
//! once for each type of element, and not for each call.

use crate::size_of;
use warpsafe::prelude::*;

/// Gives the element at an index.
pub(crate) type Get<'a, T> = &'a dyn Fn(Val<usize>) -> Val<T>;
/// Takes an index and the element that belongs there.
pub(crate) type Put<'a, T> = &'a dyn Fn(Val<usize>, Val<T>) -> Val<()>;
pub(crate) type Operator<'a, T> = &'a dyn Fn(Val<T>, Val<T>) -> Val<T>;
pub(crate) type Test<'a, T> = &'a dyn Fn(Val<T>) -> Val<bool>;
pub(crate) type Relation<'a, T> = &'a dyn Fn(Val<T>, Val<T>) -> Val<bool>;

/// A sequence. A kernel asks it only for elements below its length.
pub(crate) struct Input<'a, T, B> {
    pub(crate) device: &'a Device<B>,
    pub(crate) len: usize,
    pub(crate) item: Get<'a, T>,
    pub(crate) reads: Reads,
}

/// What the elements of a sequence are made from.
#[derive(Clone, Copy)]
pub struct Reads {
    /// The size of the widest element in memory, or 0 if none is known.
    pub(crate) widest: usize,
    /// Whether neighbours lie apart there, or backwards, so that no load brings several.
    pub(crate) are_apart: bool,
}

impl Reads {
    /// Elements that lie in memory as they are.
    pub(crate) fn of<T: Element>() -> Self {
        Self { widest: size_of::<T>(), are_apart: false }
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self { widest: self.widest.max(other.widest), are_apart: self.are_apart || other.are_apart }
    }

    pub(crate) fn apart_if(self, are_apart: bool) -> Self {
        self.and(Self { widest: 0, are_apart })
    }
}

impl<'a, T: Element, B> Input<'a, T, B> {
    /// One whose elements lie in memory as they are.
    pub(crate) fn stored(device: &'a Device<B>, len: usize, item: Get<'a, T>) -> Self {
        Self { device, len, item, reads: Reads::of::<T>() }
    }

    /// The size to choose a tiling by, for a kernel whose time goes into its loads. The elements
    /// themselves count for less, since few are in registers at once.
    pub(crate) fn loaded_bytes(&self) -> usize {
        match self.reads.widest {
            0 => size_of::<T>().max(4),
            bytes => bytes.max(size_of::<T>() / 4),
        }
    }
}

//! What a kernel's caller hands it. Closures are `dyn`, so that the code around a launch is compiled
//! once for each type of element, and not for each call.

use warpsafe::prelude::*;

/// Gives the element at an index.
pub(crate) type Get<'a, T> = &'a dyn Fn(Val<usize>) -> Val<T>;
/// Takes an index and the element that belongs there.
pub(crate) type Put<'a, T> = &'a dyn Fn(Val<usize>, Val<T>) -> Val<()>;
pub(crate) type Operator<'a, T> = &'a dyn Fn(Val<T>, Val<T>) -> Val<T>;
pub(crate) type Relation<'a, T> = &'a dyn Fn(Val<T>, Val<T>) -> Val<bool>;

/// A sequence. A kernel asks it only for elements below its length.
pub(crate) struct Input<'a, T, B> {
    pub(crate) device: &'a Device<B>,
    pub(crate) len: usize,
    pub(crate) item: Get<'a, T>,
}

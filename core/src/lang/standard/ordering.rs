//! `cmp::Ordering`.

use std::cmp::Ordering;

use crate::device_fn;

#[device_fn(std)]
#[derive(PartialEq, PartialOrd, Ord)]
enum Ordering {
    Less = -1,
    Equal = 0,
    Greater = 1,
}

#[device_fn(std)]
impl Ordering {
    fn is_lt(self) -> bool {
        matches!(self, Ordering::Less)
    }

    fn is_eq(self) -> bool {
        matches!(self, Ordering::Equal)
    }

    fn is_gt(self) -> bool {
        matches!(self, Ordering::Greater)
    }

    fn is_ge(self) -> bool {
        !self.is_lt()
    }

    fn is_ne(self) -> bool {
        !self.is_eq()
    }

    fn is_le(self) -> bool {
        !self.is_gt()
    }

    fn reverse(self) -> Self {
        Ordering::Equal.cmp(&self)
    }

    fn then(self, other: Self) -> Self {
        self.then_with(|| other)
    }

    fn then_with(self, other: impl FnOnce() -> Self) -> Self {
        if self.is_eq() { other() } else { self }
    }
}

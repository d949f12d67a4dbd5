//! Ranges and the iterator adaptors that a `for` loop can take.

use std::{
    marker::PhantomData,
    ops::{Range, RangeInclusive},
    rc::Rc,
};

use super::{
    sequence::Sequence,
    val::{Val, builtin},
};
use crate::{
    Integer, Number,
    ir::{BinaryOp, Comparison, Type},
    trace::{Iter, Node, Tracer},
};

/// Any iterator whose items are `T`.
pub struct Items<T>(PhantomData<T>);

/// What a `for` loop can take.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot loop over `{Self}`",
    note = "loop over an integer range, an array or a slice"
)]
pub trait Iterable {
    /// The items, with references erased.
    type Item;
}

impl<T> Iterable for Items<T> {
    type Item = T;
}

impl<T: Integer> Iterable for Range<T> {
    type Item = T;
}

impl<T: Integer> Iterable for RangeInclusive<T> {
    type Item = T;
}

impl<S: Sequence> Iterable for S {
    type Item = S::Item;
}

fn bounds<T, R>(start: Val<T>, end: (&'static str, Val<T>)) -> Val<R> {
    Val::traced(|tracer| {
        Node::record([("start", start.value(tracer)), (end.0, end.1.value(tracer))])
    })
}

/// `start..end`.
pub fn range<T: Number>(start: Val<T>, end: Val<T>) -> Val<Range<T>> {
    bounds(start, ("end", end))
}

/// `start..=last`.
pub fn range_inclusive<T: Number>(start: Val<T>, last: Val<T>) -> Val<RangeInclusive<T>> {
    bounds(start, ("last", last))
}

/// `start..`, which contains every larger value, and wraps when a loop gets past them.
pub fn range_from<T: Integer>(start: Val<T>) -> Val<RangeInclusive<T>> {
    Val::traced(|tracer| {
        let (start, last) = (start.value(tracer), super::val::constant(&T::MAX));
        Node::record([("start", start), ("last", last), ("open", Node::unit())])
    })
}

macro_rules! contains {
    ($range:ident, $end:literal, $below:ident) => {
        #[doc(hidden)]
        impl<T: Number> Val<$range<T>> {
            pub fn contains(self, item: Val<T>) -> Val<bool> {
                Val::computed(|tracer| {
                    let (range, item) = (self.value(tracer), item.operand(tracer));
                    let start = tracer.scalar(range.field("start"), T::TYPE);
                    let end = tracer.scalar(range.field($end), T::TYPE);
                    let above = tracer.compare(Comparison::Le, start, item);
                    let below = tracer.compare(Comparison::$below, item, end);
                    tracer.binary(BinaryOp::And, above, below)
                })
            }
        }
    };
}

contains!(Range, "end", Lt);
contains!(RangeInclusive, "last", Le);

pub(crate) fn items<T>(step: impl FnOnce(&mut Tracer) -> Iter) -> Val<Items<T>> {
    Val::traced(|tracer| Node::Iter(Rc::new(step(tracer))))
}

#[doc(hidden)]
impl<I: Iterable> Val<I> {
    pub(crate) fn iter_of(self, tracer: &mut Tracer) -> Iter {
        let node = self.node(tracer);
        if node.is_borrowed() {
            self.refuse_variable(tracer);
        }
        match tracer.referent(&node) {
            Node::Iter(iter) | Node::IterCell(iter) => return (*iter).clone(),
            range @ Node::Record(_) => {
                let inclusive = *range.field("last") != Node::Never;
                let start = tracer.scalar(range.field("start"), Type::U64);
                if *range.field("open") != Node::Never {
                    return Iter::counting_from(start);
                }
                let end =
                    tracer.scalar(range.field(if inclusive { "last" } else { "end" }), Type::U64);
                return tracer.count(start, end, inclusive);
            }
            _ => {}
        }
        let by_reference = node.is_borrowed();
        let node = if by_reference { node } else { tracer.read(&node) };
        match tracer.run(&node) {
            Some(run) if by_reference => tracer.elements(run),
            Some(run) => tracer.elements(run).copied(),
            None => tracer.count(Tracer::usize(0), Tracer::usize(0), false),
        }
    }

    /// Refuses a use that would leave an iterator in a variable partly consumed.
    pub(super) fn refuse_variable(self, tracer: &mut Tracer) {
        let node = self.node(tracer);
        if tracer.referent(&node).is_iterator_variable() {
            tracer
                .refuse("a kernel cannot advance an iterator in a variable; use a `clone()` of it");
        }
    }

    fn adapt<T>(self, adapt: impl FnOnce(&mut Tracer, Iter) -> Iter) -> Val<Items<T>> {
        items(|tracer| {
            let iter = self.iter_of(tracer);
            adapt(tracer, iter)
        })
    }

    #[allow(clippy::should_implement_trait, reason = "the twin of that trait's method")]
    pub fn into_iter(self) -> Val<Items<I::Item>> {
        self.adapt(|_, iter| iter)
    }

    pub fn copied(self) -> Val<Items<I::Item>> {
        self.adapt(|_, iter| iter.copied())
    }

    pub fn cloned(self) -> Val<Items<I::Item>> {
        self.copied()
    }

    pub fn take(self, count: Val<usize>) -> Val<Items<I::Item>> {
        self.adapt(|tracer, iter| {
            let count = count.operand(tracer);
            tracer.take(iter, count)
        })
    }

    pub fn skip(self, count: Val<usize>) -> Val<Items<I::Item>> {
        self.adapt(|tracer, iter| {
            let count = count.operand(tracer);
            tracer.skip(iter, count)
        })
    }

    pub fn rev(self) -> Val<Items<I::Item>> {
        self.adapt(Tracer::rev)
    }

    pub fn enumerate(self) -> Val<Items<(usize, I::Item)>> {
        self.adapt(Tracer::enumerate)
    }

    pub fn step_by(self, step: Val<usize>) -> Val<Items<I::Item>> {
        builtin(|| {
            self.adapt(|tracer, iter| {
                let step = step.operand(tracer);
                tracer.step_by(iter, step)
            })
        })
    }

    pub fn zip<J: Iterable>(self, other: Val<J>) -> Val<Items<(I::Item, J::Item)>> {
        self.adapt(|tracer, left| {
            let right = other.iter_of(tracer);
            tracer.zip(left, right)
        })
    }
}

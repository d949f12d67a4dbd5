//! Ranges and the iterator adaptors that a `for` loop can take.

use std::{
    marker::PhantomData,
    ops::{Range, RangeInclusive},
};

use super::sequence::Sequence;
use crate::{
    Integer, Number,
    ir::{BinaryOp, Comparison, Type},
    trace::{Iter, Node, Tracer},
    val::{Untyped, Val, builtin, step},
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

fn bounds<T, R>(start: Val<T>, name: &'static str, end: Val<T>) -> Val<R> {
    step!([tracer, start, end; name: &'static str = name] {
        Node::record([("start", start.value(tracer)), (name, end.value(tracer))])
    })
}

/// `start..end`.
pub fn range<T: Number>(start: Val<T>, end: Val<T>) -> Val<Range<T>> {
    bounds(start, "end", end)
}

/// `start..=last`.
pub fn range_inclusive<T: Number>(start: Val<T>, last: Val<T>) -> Val<RangeInclusive<T>> {
    bounds(start, "last", last)
}

/// `start..`, which contains every larger value, and wraps when a loop gets past them.
pub fn range_from<T: Integer>(start: Val<T>) -> Val<RangeInclusive<T>> {
    step!([tracer, start, last = crate::val::lit(T::MAX)] {
        Node::record([("start", start.value(tracer)), ("last", last.value(tracer)), ("open", Node::unit())])
    })
}

macro_rules! contains {
    ($range:ident, $end:literal, $below:ident) => {
        #[doc(hidden)]
        impl<T: Number> Val<$range<T>> {
            pub fn contains(self, item: Val<T>) -> Val<bool> {
                step!([tracer, range = self, item; ty: Type = T::TYPE] {
                    let (range, item) = (range.value(tracer), item.scalar(tracer, ty));
                    let start = tracer.scalar(range.field("start"), ty);
                    let end = tracer.scalar(range.field($end), ty);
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

impl Untyped {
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
}

/// Takes a step that makes an iterator from that of `$items`.
macro_rules! adapt {
    ($items:expr, [$tracer:ident, $iter:ident $($arguments:tt)*] $body:expr) => {
        step!([$tracer, items = $items $($arguments)*] {
            let $iter = items.iter_of($tracer);
            Node::Iter($body.into())
        })
    };
}

#[doc(hidden)]
impl<I: Iterable> Val<I> {
    #[allow(clippy::should_implement_trait, reason = "the twin of that trait's method")]
    pub fn into_iter(self) -> Val<Items<I::Item>> {
        adapt!(self, [tracer, iter] iter)
    }

    pub fn copied(self) -> Val<Items<I::Item>> {
        adapt!(self, [tracer, iter] iter.copied())
    }

    pub fn cloned(self) -> Val<Items<I::Item>> {
        self.copied()
    }

    pub fn take(self, count: Val<usize>) -> Val<Items<I::Item>> {
        adapt!(self, [tracer, iter, count] {
            let count = count.scalar(tracer, Type::U64);
            tracer.take(iter, count)
        })
    }

    pub fn skip(self, count: Val<usize>) -> Val<Items<I::Item>> {
        adapt!(self, [tracer, iter, count] {
            let count = count.scalar(tracer, Type::U64);
            tracer.skip(iter, count)
        })
    }

    pub fn rev(self) -> Val<Items<I::Item>> {
        adapt!(self, [tracer, iter] tracer.rev(iter))
    }

    pub fn enumerate(self) -> Val<Items<(usize, I::Item)>> {
        adapt!(self, [tracer, iter] tracer.enumerate(iter))
    }

    pub fn step_by(self, step: Val<usize>) -> Val<Items<I::Item>> {
        builtin(|| {
            adapt!(self, [tracer, iter, step] {
                let step = step.scalar(tracer, Type::U64);
                tracer.step_by(iter, step)
            })
        })
    }

    pub fn zip<J: Iterable>(self, other: Val<J>) -> Val<Items<(I::Item, J::Item)>> {
        adapt!(self, [tracer, left, other] {
            let right = other.iter_of(tracer);
            tracer.zip(left, right)
        })
    }
}

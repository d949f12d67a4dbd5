//! Ranges, which are records of their bounds.

use std::ops::{Range, RangeInclusive};

use crate::{
    Integer, Number,
    number::operators::{bitand, le, lt},
    trace::Node,
    val::{Val, lit, step},
};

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
    step!([tracer, start, last = lit(T::MAX)] {
        Node::record([("start", start.value(tracer)), ("last", last.value(tracer)), ("open", Node::unit())])
    })
}

/// The start of `..end`.
pub fn least<T: Integer>() -> Val<T> {
    lit(T::MIN)
}

#[doc(hidden)]
impl<T: Number> Val<Range<T>> {
    pub fn contains(self, item: Val<T>) -> Val<bool> {
        bitand(le(self.member("start"), item), lt(item, self.member("end")))
    }
}

#[doc(hidden)]
impl<T: Number> Val<RangeInclusive<T>> {
    pub fn contains(self, item: Val<T>) -> Val<bool> {
        bitand(le(self.start(), item), le(item, self.end()))
    }

    pub fn start(self) -> Val<T> {
        self.member("start")
    }

    pub fn end(self) -> Val<T> {
        self.member("last")
    }
}

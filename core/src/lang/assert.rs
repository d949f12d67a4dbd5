//! Assertions and panics, as the twin writes them.

use std::fmt;

use crate::{
    Element,
    ir::{CheckKind, Type},
    layout::Layout,
    runtime::print::Format,
    trace::Tracer,
    val::{Untyped, Val, step},
};

/// An assertion whose message has no values.
pub fn assert(condition: Val<bool>, message: &'static str) -> Val<()> {
    step!([tracer, condition; message: &'static str = message] {
        let ok = condition.scalar(tracer, Type::Bool);
        tracer.require(ok, CheckKind::Assertion(message.into()));
    })
}

/// Faults with the text that the host makes of the values. If they are more than a fault can hold,
/// the message is as it was `written`.
pub fn fail<T: Element>(values: Val<T>, written: &'static str, text: fn(T) -> String) -> Val<()> {
    step!([tracer, values; layout: &'static Layout = T::LAYOUT, written: &'static str = written, format: Format = Format::of(text)] {
        let numbers = values.operands(tracer, layout);
        let kind = match numbers.len() {
            ..=CheckKind::MOST_VALUES => {
                let values = numbers.into_iter().map(|it| tracer.bits_as(it, Type::U64)).collect();
                CheckKind::Formatted { written, text: format.text, values }
            }
            _ => CheckKind::Assertion(written.into()),
        };
        tracer.require(Tracer::bool(false), kind);
    })
}

/// One side of an `assert_eq!`, which needs no `Debug`: it shows as its numbers.
pub struct Side<T>(pub T);

impl<T: Element> fmt::Display for Side<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&T::LAYOUT.text(&crate::element::bytes_of(&[self.0])))
    }
}

/// An argument of an assertion's message. The inherent `shown` wins for an element; anything else,
/// such as a slice, gets [`Unshown::shown`].
pub struct Argument<V>(pub V);

impl<T: Element> Argument<Val<T>> {
    /// The element.
    pub fn shown(self) -> Val<T> {
        self.0
    }
}

/// See [`Argument`].
pub trait Unshown: Sized {
    /// A value that shows as `..`.
    fn shown(self) -> Val<Ellipsis> {
        Untyped::retyped(super::places::unit())
    }
}

impl<V> Unshown for Argument<V> {}

/// Stands for what a message cannot show.
#[derive(Clone, Copy)]
pub struct Ellipsis;

#[diagnostic::do_not_recommend]
// SAFETY: it has no bytes.
unsafe impl Element for Ellipsis {
    const LAYOUT: &'static Layout = &Layout::record::<Self>(&[]);

    fn write_for_device(&self, _: &mut [u8]) {}

    fn read_from_device(_: &[u8]) -> Self {
        Self
    }
}

macro_rules! ellipsis {
    ($($style:ident)*) => {$(
        impl fmt::$style for Ellipsis {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("..")
            }
        }
    )*};
}

ellipsis!(Debug Display Pointer);

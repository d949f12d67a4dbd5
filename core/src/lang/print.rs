//! `println!`, as the twin writes it.

use super::val::Val;
use crate::{Element, print::Format, trace::Node};

/// What a kernel can print.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot print a `{Self}`",
    note = "print numbers, `bool`s, tuples, arrays and structs, and a slice's elements in a loop"
)]
pub trait Printable: Element {}

#[diagnostic::do_not_recommend]
impl<T: Element> Printable for T {}

/// A value to print, in front of the others.
pub fn and<T: Printable, Rest>(first: Val<T>, rest: Val<Rest>) -> Val<(T, Rest)> {
    Val::traced(|tracer| Node::record([("0", first.value(tracer)), ("1", rest.value(tracer))]))
}

/// Prints the text that the host makes of the values.
pub fn print<T: Element>(values: Val<T>, text: fn(T) -> String) -> Val<()> {
    Val::effect(|tracer| {
        let values = values.value(tracer).operands(T::LAYOUT);
        tracer.print(Format::of(text), values);
    })
}

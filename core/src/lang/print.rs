//! `println!`, as the twin writes it.

use crate::{
    Element,
    layout::Layout,
    runtime::print::Format,
    trace::Node,
    val::{Val, step},
};

/// What a kernel can print.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot print a `{Self}`",
    note = "print numbers, `bool`s, tuples, arrays, structs and enums, and a slice's elements in a loop"
)]
pub trait Printable: Element {}

#[diagnostic::do_not_recommend]
impl<T: Element> Printable for T {}

/// A value to print, in front of the others.
pub fn and<T: Printable, Rest>(first: Val<T>, rest: Val<Rest>) -> Val<(T, Rest)> {
    step!([tracer, first, rest] Node::record([("0", first.value(tracer)), ("1", rest.value(tracer))]))
}

/// Prints the text that the host makes of the values.
pub fn print<T: Element>(values: Val<T>, text: fn(T) -> String) -> Val<()> {
    step!([tracer, values; layout: &'static Layout = T::LAYOUT, format: Format = Format::of(text)] {
        let values = values.operands(tracer, layout);
        tracer.print(format, values);
    })
}

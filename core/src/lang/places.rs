//! Variables, references, fields and literals of aggregates, as the twin writes them.

use std::rc::Rc;

use crate::{
    Element,
    layout::Layout,
    trace::{Loc, Node, Tracer, with},
    val::{Untyped, Val, step},
};

/// Moves to a line of the user's source.
pub fn at(loc: Loc) {
    with(|tracer| tracer.move_to(loc));
}

/// Moves to a line once `value`, the last operand of what is there, has been traced.
pub fn then_at<T>(value: T, loc: Loc) -> T {
    at(loc);
    value
}

/// `()`.
pub fn unit() -> Val<()> {
    Val::traced(|_| Node::unit())
}

/// The value of a block with no final expression: `()`, or any type if the block diverges. rustc
/// has checked which in the original. The closure lets the type fall back as that of `loop {}` does.
pub fn nothing<T>(_: impl FnOnce() -> T) -> Val<T> {
    unit().retyped()
}

/// `let x;`
pub fn unset<T>() -> Val<T> {
    step!([_tracer] Node::Unset)
}

/// Applies a step of the tracer to one node.
macro_rules! on_node {
    ($value:expr, |$tracer:ident, $node:ident| $body:expr) => {
        step!([$tracer, value = $value] {
            let $node = value.node($tracer);
            $body
        })
    };
}

/// What a method of the twin can give: a `Val`, or a chain of iterators.
pub trait Traced {
    /// Applies a step to a `Val`, and leaves anything else as it is.
    fn step(self, step: impl FnOnce(Untyped) -> Untyped) -> Self;
}

impl<T> Traced for Val<T> {
    fn step(self, step: impl FnOnce(Untyped) -> Untyped) -> Self {
        step(self.retyped()).retyped()
    }
}

/// `let mut name = value;`
pub fn declare<T>(value: Val<T>, name: &'static str) -> Val<T> {
    named(on_node!(value, |tracer, node| tracer.declare(&node)), name)
}

/// Gives a new shared or local array the name of the variable that first holds it.
pub fn named<T: Traced>(value: T, name: &'static str) -> T {
    value.step(|value| name_array(value, name))
}

#[inline(never)]
fn name_array(value: Untyped, name: &'static str) -> Untyped {
    with(|tracer| {
        if let Node::Run(run) = value.node(tracer)
            && let Some(array) = tracer.code.arrays.get_mut(run.first.at.array.0 as usize)
            && array.name.is_empty()
        {
            array.name = name.into();
        }
    });
    value
}

/// The value in a place.
pub fn read<T>(place: Val<T>) -> Val<T> {
    on_node!(place, |tracer, node| tracer.read(&node))
}

/// `place = value`. Rust evaluates the value first.
pub fn assign<T>(value: Val<T>, place: Val<T>) -> Val<()> {
    step!([tracer, value, place] {
        let value = value.node(tracer);
        match place.node(tracer) {
            Node::Unset => {
                let variable = tracer.declare(&value);
                place.set_node(tracer, variable);
            }
            place => tracer.assign(&place, &value),
        }
    })
}

/// `&place`.
pub fn borrow<T>(place: Val<T>) -> Val<T> {
    on_node!(place, |tracer, node| node.reference())
}

/// `&mut place`, which gives a temporary somewhere to live.
pub fn borrow_mut<T>(place: Val<T>) -> Val<T> {
    on_node!(place, |tracer, node| match node {
        Node::Ref(_) => node.reference(),
        _ => tracer.declare(&node).reference(),
    })
}

/// `*reference`, as a place.
pub fn deref<T>(reference: Val<T>) -> Val<T> {
    on_node!(reference, |tracer, node| tracer.deref(&node))
}

/// Coerces a reference to a reference into one to what is behind both.
pub fn reborrow<T>(reference: Val<T>) -> Val<T> {
    on_node!(reference, |tracer, node| match node {
        Node::Ref(_) => tracer.referent(&node).reference(),
        _ => node,
    })
}

/// A method's receiver. Rust reads a by-value one before the arguments, which may change it.
pub fn receiver<T: Traced>(place: T) -> T {
    place.step(with_value_now)
}

#[inline(never)]
fn with_value_now(place: Untyped) -> Untyped {
    on_node!(place, |tracer, node| {
        let referent = tracer.referent(&node);
        let is_cheap = match &referent {
            Node::Memory(place) if place.layout.is_scalar() => true,
            Node::Memory(place) if place.layout.is_record() => false,
            Node::Cell(_) | Node::Record(_) => !referent.holds_arrays(),
            _ => return node,
        };
        match tracer.current {
            Some(block) if !is_cheap => {
                let position = tracer.code.blocks[block.0 as usize].insts.len();
                Node::UnreadReceiver(Rc::new(referent), block, position)
            }
            _ => {
                let value = tracer.read(&referent);
                let place = if node.is_borrowed() { referent.reference() } else { referent };
                Node::Receiver(Rc::new((place, value)))
            }
        }
    })
}

/// Held by a closure that changes its own variables. A copy of the closure would share them.
pub struct ClosureWithState;

/// `self` in a method that takes it by value.
pub fn self_by_value<T>(receiver: Val<T>) -> Val<T> {
    step!([tracer, receiver] receiver.value(tracer))
}

/// `self` in a method that takes `&self`.
pub fn self_by_ref<T>(receiver: Val<T>) -> Val<T> {
    on_node!(receiver, |tracer, node| tracer.referent(&node).reference())
}

/// `self` in a method that takes `&mut self`.
pub fn self_by_mut<T>(receiver: Val<T>) -> Val<T> {
    borrow_mut(on_node!(receiver, |tracer, node| tracer.referent(&node)))
}

/// `record.name`, as a place. The function only gives the field's type.
pub fn field<T, F>(record: Val<T>, name: &'static str, _: fn(&T) -> &F) -> Val<F> {
    step!([tracer, record; name: &'static str = name] {
        let node = record.node(tracer);
        tracer.field(&node, name)
    })
}

/// What a pattern sees of `part`: a reference if it matched `whole` through one.
pub fn destructured<W, T>(whole: Val<W>, part: Val<T>) -> Val<T> {
    step!([tracer, whole, part] match (whole.node(tracer), part.node(tracer)) {
        (Node::Ref(_), node) => node.reference(),
        (_, node) => tracer.read(&node),
    })
}

/// A value of any type, as a field of [`record`].
pub fn erased<T>(value: Val<T>) -> Val<()> {
    value.retyped()
}

/// A tuple or struct literal, with the rest from `base`. The closure only gives its type.
pub fn record<T>(
    _: impl FnOnce() -> T,
    fields: &[(&'static str, Val<()>)],
    base: Option<Val<T>>,
) -> Val<T> {
    step!([tracer; fields: &[(&'static str, Untyped)] = fields, base: Option<Untyped> = base.map(Val::retyped)] {
        let mut all: Vec<_> =
            fields.iter().map(|&(name, value)| (name, value.node(tracer))).collect();
        if let Some(Node::Record(rest)) = base.map(|base| base.value(tracer)) {
            all.extend(
                rest.iter().filter(|field| fields.iter().all(|own| own.0 != field.0)).cloned(),
            );
        }
        Node::Record(all.into())
    })
}

/// `[a, b, c]`.
pub fn array<T: Element, const N: usize>(items: [Val<T>; N]) -> Val<[T; N]> {
    step!([tracer; items: &[Untyped] = &items.map(Val::retyped), layout: &'static Layout = T::LAYOUT] {
        let items = items.iter().map(|&item| array_item(tracer, item)).collect();
        Node::Array(tracer.resolved(layout), items)
    })
}

/// `[item; N]`. The array of units carries the length, which may be `_`.
pub fn repeat<T: Element, const N: usize>(item: Val<T>, _: [(); N]) -> Val<[T; N]> {
    step!([tracer, item; layout: &'static Layout = T::LAYOUT, len: usize = N] {
        Node::Repeat(tracer.resolved(layout), Rc::new(array_item(tracer, item)), len)
    })
}

/// An array holds values, so a write through a reference in it would go to a copy.
fn array_item(tracer: &mut Tracer, item: Untyped) -> Node {
    match item.node(tracer) {
        node if node.holds_references() => tracer.refuse(
            "an array in a kernel cannot hold references; store the values or their indices",
        ),
        node => tracer.value(&node),
    }
}

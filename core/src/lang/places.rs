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

/// In a bare closure, where no macro has marked the line, moves to that of the caller.
#[track_caller]
pub fn mark() {
    let line = std::panic::Location::caller();
    with(|tracer| {
        if tracer.calls.is_empty() {
            tracer.move_to(Loc(line.file(), line.line(), line.column()));
        }
    });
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
    step!([tracer] Node::Unset(tracer.current))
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
pub trait Traced: Clone {
    /// Its type in the original, with references erased.
    type Ghost;

    /// Applies a step to a `Val`, or to each state of a chain.
    fn step(self, step: impl Fn(Untyped) -> Untyped) -> Self;
}

impl<T> Traced for Val<T> {
    type Ghost = T;

    #[inline(always)]
    fn step(self, step: impl Fn(Untyped) -> Untyped) -> Self {
        step(self.retyped()).retyped()
    }
}

/// Like [`on_node!`], for anything [`Traced`].
macro_rules! on_nodes {
    ($value:expr, |$tracer:ident, $node:ident| $body:expr) => {{
        #[inline(never)]
        fn each(value: Untyped) -> Untyped {
            on_node!(value, |$tracer, $node| $body)
        }
        $value.step(each)
    }};
}

/// `let mut name = value;`
pub fn declare<T: Traced>(value: T, name: &'static str) -> T {
    named(on_nodes!(value, |tracer, node| tracer.declare(&node)), name)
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
pub fn read<T: Traced>(place: T) -> T {
    on_nodes!(place, |tracer, node| tracer.read(&node))
}

/// `place = value`. Rust evaluates the value first.
pub fn assign<T>(value: Val<T>, place: Val<T>) -> Val<()> {
    step!([tracer, value, place] {
        let value = value.node(tracer);
        match place.node(tracer) {
            Node::Unset(Some(block)) if value.holds(|it| matches!(it, Node::Enum(..) | Node::Ref(_))) => {
                let variable = tracer.declare_in(block, &value);
                tracer.assign(&variable, &value);
                place.set_node(tracer, variable);
            }
            Node::Unset(_) => {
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
pub fn borrow_mut<T: Traced>(place: T) -> T {
    on_nodes!(place, |tracer, node| match node {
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
    on_nodes!(place, |tracer, node| with_value_now(tracer, node))
}

fn with_value_now(tracer: &mut Tracer, node: Node) -> Node {
    let referent = tracer.referent(&node);
    // A load from a chosen place has branches, so it cannot be put in afterwards.
    let can_wait = match &referent {
        Node::Memory(place) if place.as_array().is_some() => return node,
        Node::Memory(place) => !place.layout.fields().is_empty() && place.chosen.is_none(),
        Node::Choice(_, places) => match &places[0].1 {
            Node::Run(_) | Node::Array(..) => return node,
            _ => false,
        },
        Node::Cell(_) | Node::EnumCell(_) | Node::Record(_) => {
            referent.holds(|it| matches!(it, Node::Run(_)))
        }
        _ => return node,
    };
    let place = if node.is_borrowed() { referent.clone().reference() } else { referent.clone() };
    match tracer.current {
        Some(block) if can_wait => {
            let position = tracer.code.blocks[block.0 as usize].insts.len();
            Node::UnreadReceiver(Rc::new(place), block, position)
        }
        _ => Node::Receiver(Rc::new((place, tracer.read(&referent)))),
    }
}

/// Held by a closure that changes its own variables. A copy of the closure would share them.
pub struct ClosureWithState;

/// `self` in a method that takes it by value.
pub fn self_by_value<T: Traced>(receiver: T) -> T {
    on_nodes!(receiver, |tracer, node| tracer.value(&node))
}

/// `self` in a method that takes `&self`.
pub fn self_by_ref<T>(receiver: Val<T>) -> Val<T> {
    on_node!(receiver, |tracer, node| tracer.referent(&node).reference())
}

/// `self` in a method that takes `&mut self`.
pub fn self_by_mut<T>(receiver: Val<T>) -> Val<T> {
    borrow_mut(on_node!(receiver, |tracer, node| tracer.referent(&node)))
}

/// `(a, b)`.
pub fn pair<A, B>(a: Val<A>, b: Val<B>) -> Val<(A, B)> {
    step!([tracer, a, b] Node::record([("0", a.node(tracer)), ("1", b.node(tracer))]))
}

/// What a pattern sees of `part`: a reference if it matched `whole` through one.
pub fn destructured<W, T>(whole: Val<W>, part: Val<T>) -> Val<T> {
    step!([tracer, whole, part] match (whole.node(tracer), part.node(tracer)) {
        (whole, node) if whole.is_borrowed() => node.reference(),
        (_, node) => tracer.read(&node),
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
        node if node.holds(Node::is_borrowed) => tracer.refuse(
            "an array in a kernel cannot hold references; store the values or their indices",
        ),
        node => tracer.value(&node),
    }
}

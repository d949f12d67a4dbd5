//! The one traced value type.

use std::{fmt, marker::PhantomData, ops::Deref, panic::Location};

use smallvec::SmallVec;

use crate::{
    Element, Scalar,
    element::visit_bits,
    ir::Operand,
    trace::{Loc, Node, Tracer, with},
};

/// A `T` that exists only on the device: what a closure passed to an algorithm takes and gives.
///
/// Computing with it builds the kernel. It has the arithmetic operators and Rust's methods on
/// numbers; to compare, branch or index, wrap the closure in [`op!`](crate::op).
pub struct Val<T> {
    id: u32,
    trace: u32,
    /// A pointer, because a trace belongs to one thread.
    marker: PhantomData<*const fn() -> T>,
}

impl<T> Clone for Val<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Val<T> {}

impl<T> fmt::Debug for Val<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Val<{}>", std::any::type_name::<T>())
    }
}

/// A type with a `#[device_fn] impl`, whose twins `Val<Self>` dereferences to. The name is for
/// rustc's error about a second such block.
///
/// # Safety
///
/// `Twins` is a transparent wrapper of `Val<Self>`.
pub unsafe trait OneImplBlockPerType {
    /// The type that has the twins as its methods.
    type Twins;
}

impl<T: OneImplBlockPerType> Deref for Val<T> {
    type Target = T::Twins;

    fn deref(&self) -> &T::Twins {
        // SAFETY: `OneImplBlockPerType` promises that the target is a transparent wrapper of this type.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
}

impl<T> Val<T> {
    /// Takes one step of the trace.
    pub(crate) fn traced(step: impl FnOnce(&mut Tracer) -> Node) -> Self {
        with(|tracer| {
            let node = step(tracer);
            tracer.values.push(Some(node));
            Self { id: tracer.values.len() as u32 - 1, trace: tracer.id, marker: PhantomData }
        })
    }

    /// A step that gives a number or a `bool`.
    pub(crate) fn computed(step: impl FnOnce(&mut Tracer) -> Operand) -> Self {
        Self::traced(|tracer| Node::Scalar(step(tracer)))
    }

    /// Traces `call`, and lets every value that it made expire, but for a copy of its result.
    pub(crate) fn scoped(call: impl FnOnce() -> Self) -> Self {
        let first = with(|tracer| tracer.values.len());
        let result = call();
        Self::traced(|tracer| {
            let node = result.node(tracer);
            tracer.values.iter_mut().skip(first).for_each(|value| *value = None);
            node
        })
    }

    pub(crate) fn retyped<U>(self) -> Val<U> {
        Val { id: self.id, trace: self.trace, marker: PhantomData }
    }

    fn slot(self, tracer: &mut Tracer) -> Option<&mut Node> {
        let place = self.id as usize;
        if self.trace != tracer.id || tracer.values.get(place).is_none_or(Option::is_none) {
            tracer.refuse(
                "this `Val` was kept from another call of a closure; capture host values instead",
            );
            return None;
        }
        tracer.values[place].as_mut()
    }

    pub(crate) fn node(self, tracer: &mut Tracer) -> Node {
        self.slot(tracer).map_or(Node::Never, |node| node.clone())
    }

    pub(crate) fn set_node(self, tracer: &mut Tracer, node: Node) {
        if let Some(slot) = self.slot(tracer) {
            *slot = node;
        }
    }

    /// The value behind any references.
    pub(crate) fn value(self, tracer: &mut Tracer) -> Node {
        let node = self.node(tracer);
        tracer.value(&node)
    }
}

impl Val<()> {
    /// A step that gives nothing.
    pub(crate) fn effect(step: impl FnOnce(&mut Tracer)) -> Self {
        Self::traced(|tracer| {
            step(tracer);
            Node::unit()
        })
    }
}

impl<T: Scalar> Val<T> {
    pub(crate) fn operand(self, tracer: &mut Tracer) -> Operand {
        let node = self.node(tracer);
        tracer.scalar(&node, T::TYPE)
    }
}

/// A host value as part of the kernel.
pub(crate) fn constant<T: Element>(value: &T) -> Node {
    let mut operands = SmallVec::<[Operand; 4]>::new();
    visit_bits(value, |ty, bits| operands.push(Operand::constant(ty, bits)));
    Node::from_leaves(T::LAYOUT, &operands)
}

/// A `T` or a `Val<T>`, so that a bare closure can mix host values into its arithmetic.
///
/// A host value becomes an argument of the launch, so a new one compiles no new kernel.
#[diagnostic::on_unimplemented(
    message = "expected a `{T}`, found `{Self}`",
    note = "numbers do not convert by themselves; write `x.cast::<{T}>()`"
)]
pub trait IntoVal<T> {
    /// The value on the device.
    fn into_val(self) -> Val<T>;
}

#[diagnostic::do_not_recommend]
impl<T> IntoVal<T> for Val<T> {
    fn into_val(self) -> Self {
        self
    }
}

impl<T: Element> IntoVal<T> for T {
    fn into_val(self) -> Val<T> {
        Val::traced(|tracer| match tracer.captures {
            true => {
                let first = tracer.bindings.push_value(&self);
                tracer.arguments(first, T::LAYOUT)
            }
            false => constant(&self),
        })
    }
}

/// Traces a built-in so that its faults name the user's line. In a bare closure no macro has
/// marked that line, so it is taken from the caller.
#[track_caller]
pub(crate) fn builtin<R>(trace: impl FnOnce() -> R) -> R {
    let caller = Location::caller();
    let outer = with(|tracer| {
        let outer = (tracer.pinned, tracer.loc);
        if tracer.calls.is_empty() {
            tracer.move_to(Loc(caller.file(), caller.line(), caller.column()));
        }
        tracer.pinned = true;
        outer
    });
    let result = trace();
    with(|tracer| (tracer.pinned, tracer.loc) = outer);
    result
}

//! The one traced value type.

use std::{fmt, hash::Hash, marker::PhantomData, panic::Location, ptr};

use smallvec::SmallVec;

use crate::{
    Element, Scalar,
    element::AnyElement,
    ir::{Operand, Type},
    layout::Layout,
    trace::{Fact, Kept, Loc, Node, Tracer, with, with_notes},
};

/// Takes one step of the trace, with a body that is compiled once, here, so that the generic function
/// around it costs the user's build next to nothing.
///
/// `step!([tracer, a, b = value; count: u32 = 2] body)` gives the body the values `a` and `b` without
/// their types, and after the semicolon any arguments that are not generic.
///
/// After `noted`, a closure's [outline](crate::trace::Mode) can describe the step. Its arguments must
/// then be all that it depends on, beside the trace.
macro_rules! step {
    (noted [$tracer:ident $(, $val:ident $(= $source:expr)?)*; $($arg:ident: $ty:ty = $given:expr),*] $body:expr) => {{
        use $crate::val::Untyped;
        #[inline(never)]
        fn untyped($($val: Untyped,)* $($arg: $ty),*) -> Untyped {
            Untyped::noted(&[$($val),*], |_| (untyped as *const (), $($arg),*), |$tracer, _| $body.into())
        }
        $($(let $val = $source;)?)*
        untyped($($val.retyped(),)* $($given),*).retyped()
    }};
    ([$tracer:ident $(, $val:ident $(= $source:expr)?)* $(; $($arg:ident: $ty:ty = $given:expr),*)?] $body:expr) => {{
        use $crate::val::Untyped;
        #[inline(never)]
        fn untyped($($val: Untyped,)* $($($arg: $ty),*)?) -> Untyped {
            Untyped::traced(|$tracer| $body.into())
        }
        $($(let $val = $source;)?)*
        untyped($($val.retyped(),)* $($($given),*)?).retyped()
    }};
}
pub(crate) use step;

/// A value whose type only rustc needed.
pub(crate) type Untyped = Val<()>;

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
    #[inline(always)]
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

impl<T> Val<T> {
    #[inline(always)]
    pub(crate) fn retyped<U>(self) -> Val<U> {
        Val { id: self.id, trace: self.trace, marker: PhantomData }
    }

    /// Takes one step of the trace. Generic code uses [`step!`].
    pub(crate) fn traced(step: impl FnOnce(&mut Tracer) -> Node) -> Self {
        with(|tracer| Self::of(tracer, step))
    }

    /// The result of a step, which a skim does not take.
    #[inline]
    pub(crate) fn of(tracer: &mut Tracer, step: impl FnOnce(&mut Tracer) -> Node) -> Self {
        let mut id = u32::MAX;
        if !tracer.outline.is_skimming() {
            let node = step(tracer);
            id = tracer.values.len() as u32;
            tracer.values.push(Some(node.into()));
        }
        Self { id, trace: tracer.id, marker: PhantomData }
    }

    /// Notes in the outline that the host's code uses it.
    #[inline]
    pub(crate) fn note_use(self, tracer: &mut Tracer) {
        if tracer.outline.is_open {
            tracer.outline.note_use((self.trace == tracer.id).then_some(self.id));
        }
    }

    /// It, as the host's code gets it.
    #[inline]
    pub(crate) fn handed_out(self, tracer: &mut Tracer) -> Self {
        match tracer.outline.is_open {
            true => Self { id: tracer.outline.hand_out(self.id), ..self },
            false => self,
        }
    }

    /// Takes a step that the `inputs` and a fact describe wholly. `bind` gives that fact, and may add
    /// to the launch's arguments, in a skim too.
    #[inline]
    pub(crate) fn noted<F: Hash>(
        inputs: &[Untyped],
        bind: impl FnOnce(&mut Tracer) -> F,
        step: impl FnOnce(&mut Tracer, F) -> Node,
    ) -> Self {
        with_notes(|tracer| {
            // What a body binds must have been bound before it, where the outline tells of it.
            if tracer.outline.is_skimming() && !tracer.outline.is_open {
                return Self::of(tracer, |_| Node::Never);
            }
            let fact = bind(tracer);
            if tracer.outline.is_open {
                tracer.outline.note(&fact);
                inputs.iter().for_each(|input| input.note_use(tracer));
            }
            Self::of(tracer, |tracer| step(tracer, fact)).handed_out(tracer)
        })
    }

    fn entry(self, tracer: &mut Tracer) -> Option<&mut Kept> {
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
        self.entry(tracer).map_or(Node::Never, |kept| kept.node())
    }

    pub(crate) fn set_node(self, tracer: &mut Tracer, node: Node) {
        if let Some(entry) = self.entry(tracer) {
            *entry = node.into();
        }
    }

    /// The value behind any references.
    pub(crate) fn value(self, tracer: &mut Tracer) -> Node {
        let node = self.node(tracer);
        tracer.value(&node)
    }
}

impl Untyped {
    /// Of no trace.
    pub(crate) const NONE: Self = Self { id: u32::MAX, trace: 0, marker: PhantomData };

    /// The numbers of the value, which has this layout.
    pub(crate) fn operands(self, tracer: &mut Tracer, layout: &'static Layout) -> Vec<Operand> {
        let value = self.value(tracer);
        tracer.operands(&value, tracer.resolved(layout))
    }

    /// The number or `bool`, which has this type.
    pub(crate) fn scalar(self, tracer: &mut Tracer, ty: Type) -> Operand {
        let node = self.node(tracer);
        tracer.scalar(&node, ty)
    }
}

impl<T: Scalar> Val<T> {
    pub(crate) fn operand(self, tracer: &mut Tracer) -> Operand {
        self.retyped::<()>().scalar(tracer, T::TYPE)
    }
}

/// A literal.
pub fn lit<T: Scalar>(value: T) -> Val<T> {
    step!([tracer; value: AnyElement<'_> = AnyElement::of(&value)] constant(tracer, value))
}

/// A host value as part of the kernel.
pub(crate) fn constant(tracer: &mut Tracer, value: AnyElement<'_>) -> Node {
    let mut operands = SmallVec::<[Operand; 4]>::new();
    value.visit_bits(|ty, bits| operands.push(Operand::constant(ty, bits)));
    tracer.value_of(value.layout, &operands)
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
        host_value(None, AnyElement::of(&self)).retyped()
    }
}

/// A value of the host's: in a closure an argument of the launch, which is passed once if it has a `name`.
#[inline(never)]
pub(crate) fn host_value(name: Option<&'static str>, value: AnyElement<'_>) -> Untyped {
    let bind = |tracer: &mut Tracer| {
        let first = match name {
            Some(name) => Some(tracer.bindings.capture_value(name, value)),
            None => tracer.captures.then(|| tracer.bindings.push_value(value)),
        };
        (Fact::Value, ptr::from_ref(value.layout), first)
    };
    Val::noted(&[], bind, |tracer, (.., first)| match first {
        Some(first) => tracer.arguments(first, value.layout),
        None => constant(tracer, value),
    })
}

/// Traces a built-in so that its faults name the user's line. In a bare closure no macro has
/// marked that line, so it is taken from the caller.
#[track_caller]
pub fn builtin<R>(trace: impl FnOnce() -> R) -> R {
    let outer = pin(Location::caller(), false);
    let result = trace();
    unpin(outer);
    result
}

/// Traces the library's own code as if it stood at the user's `line`.
pub fn blaming<R>(line: &'static Location<'static>, trace: impl FnOnce() -> R) -> R {
    let outer = pin(line, true);
    let result = trace();
    unpin(outer);
    result
}

#[inline(never)]
fn pin(line: &'static Location<'static>, always: bool) -> (bool, Option<Loc>) {
    with_notes(|tracer| {
        if tracer.outline.is_open {
            tracer.outline.note((Fact::Pin, ptr::from_ref(line), u32::from(always)));
        }
        let outer = (tracer.pinned, tracer.loc);
        if always || tracer.calls.is_empty() {
            tracer.move_to(Loc(line.file(), line.line(), line.column()));
        }
        tracer.pinned = true;
        outer
    })
}

#[inline(never)]
fn unpin(outer: (bool, Option<Loc>)) {
    with_notes(|tracer| {
        if tracer.outline.is_open {
            tracer.outline.note(Fact::Unpin);
        }
        (tracer.pinned, tracer.loc) = outer;
    });
}

//! Host values inside traced code: literals, constants, and what an `op!` captures.

use std::{marker::PhantomData, ptr, sync::atomic::Ordering};

use super::{
    body::CallSite,
    enums::{Enum, Variant},
    sequence::Slice,
};
use crate::{
    Backend, DeviceSlice, DeviceVec, Element,
    device::AnySlice,
    element::AnyElement,
    ir::Scope,
    layout::Layout,
    runtime::VECTOR_BYTES,
    trace::{Fact, Node, Run, Tracer, with_notes},
    val::{Untyped, Val, constant, host_value, lit, step},
};

/// What a path in a kernel can name.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot use a `{Self}` here",
    note = "put `#[derive(Element)]` on the type; pass a constructor as a closure, `|x| Name(x)`"
)]
pub trait Lift {
    /// Its type with references erased.
    type Erased;

    /// It, as a constant of the kernel.
    fn lift(&self) -> Val<Self::Erased>;
}

#[diagnostic::do_not_recommend]
impl<T: Element> Lift for T {
    type Erased = T;

    fn lift(&self) -> Val<T> {
        step!([tracer; value: AnyElement<'_> = AnyElement::of(self)] constant(tracer, value))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element> Lift for &[T] {
    type Erased = Slice<T>;

    fn lift(&self) -> Val<Slice<T>> {
        Val::traced(|tracer| {
            let items = self.iter().map(|item| constant(tracer, AnyElement::of(item))).collect();
            let run = tracer.run(&Node::Array(T::LAYOUT, items));
            run.map_or(Node::Never, |run| Node::Run(Run { is_array: false, ..run }).reference())
        })
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, const N: usize> Lift for &[T; N] {
    type Erased = [T; N];

    fn lift(&self) -> Val<[T; N]> {
        super::places::borrow(<[T; N]>::lift(self))
    }
}

#[diagnostic::do_not_recommend]
impl<T> Lift for Val<T> {
    type Erased = T;

    fn lift(&self) -> Self {
        *self
    }
}

macro_rules! lift_option {
    ($($option:ident)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Lift for $option {
            type Erased = Self;

            fn lift(&self) -> Val<Self> {
                Val::traced(|_| Node::$option(*self))
            }
        }
    )*};
}

lift_option!(Ordering Scope);

/// Whatever a path names. The inherent `lift` wins where it applies; an operator such as `Sum`
/// gets [`Unlifted::lift`] and stays a function.
pub struct Path<T>(pub T);

impl<T: Lift> Path<T> {
    /// The constant.
    pub fn lift(self) -> Val<T::Erased> {
        self.0.lift()
    }
}

impl<T: Enum> Path<T> {
    /// A variant with no fields, whose enum need not be an element.
    pub fn variant(self) -> Path<Val<T>> {
        let variant = Variant::at(self.0.variant(), T::VARIANTS.len());
        Path(variant.holding(super::places::unit().retyped()))
    }
}

/// See [`Path`].
pub trait Unlifted<T>: Sized {
    /// What is no variant.
    fn variant(self) -> Self {
        self
    }

    /// The thing itself.
    fn lift(self) -> T;
}

impl<T> Unlifted<T> for Path<T> {
    fn lift(self) -> T {
        self.0
    }
}

/// A type whose size or alignment is asked for. The inherent methods win for an element, which may
/// be [erased](crate::element::Erased); any other type gets [`Measured`].
pub struct Measure<T>(pub PhantomData<T>);

#[allow(missing_docs, reason = "the twins of `std`'s functions")]
impl<T: Element> Measure<T> {
    pub fn size_of(self) -> Val<usize> {
        step!([tracer; layout: &'static Layout = T::LAYOUT] Tracer::usize(tracer.resolved(layout).size as u64))
    }

    pub fn align_of(self) -> Val<usize> {
        step!([tracer; layout: &'static Layout = T::LAYOUT] Tracer::usize(tracer.resolved(layout).align as u64))
    }
}

/// See [`Measure`].
#[allow(missing_docs, reason = "the twins of `std`'s functions")]
pub trait Measured<T>: Sized {
    fn size_of(self) -> Val<usize> {
        lit(size_of::<T>())
    }

    fn align_of(self) -> Val<usize> {
        lit(align_of::<T>())
    }
}

impl<T> Measured<T> for Measure<T> {}

/// What an `op!` closure can take from its surroundings.
#[diagnostic::on_unimplemented(
    message = "`op!` cannot capture a `{Self}`",
    label = "not an element, a vector or a slice",
    note = "capture numbers, `Element` types, a `DeviceVec` or a slice of one; upload a `Vec` first, and take `storage()` of a `Tensor`",
    note = "to pass a function on, wrap it in a closure: `|x| name(x)`"
)]
pub trait Capture {
    /// What the closure's original sees.
    type Original;
    /// What its twin sees.
    type Erased;

    /// Adds it to the launch's arguments.
    fn capture(&self, name: &'static str) -> Val<Self::Erased>;
}

#[diagnostic::do_not_recommend]
impl<T: Element> Capture for T {
    type Original = T;
    type Erased = T;

    fn capture(&self, name: &'static str) -> Val<T> {
        host_value(Some(name), AnyElement::of(self)).retyped()
    }
}

#[diagnostic::do_not_recommend]
impl<T> Capture for Val<T> {
    type Original = T;
    type Erased = T;

    fn capture(&self, _: &'static str) -> Self {
        *self
    }
}

macro_rules! capture_memory {
    ($($memory:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Element, B: Backend> Capture for $memory {
            type Original = &'static [T];
            type Erased = Slice<T>;

            fn capture(&self, name: &'static str) -> Val<Slice<T>> {
                capture_span(&self.slice(..).untyped(), name, T::LAYOUT, false).retyped()
            }
        }
    )*};
}

capture_memory!(
    DeviceVec<T, B>,
    &DeviceVec<T, B>,
    &mut DeviceVec<T, B>,
    DeviceSlice<'_, T, B>,
    &DeviceSlice<'_, T, B>
);

pub(super) fn capture_span(
    slice: &AnySlice<'_>,
    name: &'static str,
    item: &'static Layout,
    writable: bool,
) -> Untyped {
    let bind = |tracer: &mut Tracer| {
        let bound = slice.with_span(|span| {
            let skew = span.region.offset % VECTOR_BYTES;
            Ok((tracer.bindings.push_span(name, span, writable)?, skew))
        });
        (
            Fact::Span,
            ptr::from_ref(item),
            name.as_ptr(),
            name.len(),
            bound.map_err(|it| tracer.abort(it)).ok(),
        )
    };
    Val::noted(&[], bind, |tracer, (.., bound)| match bound {
        Some(((buffer, len), _)) => tracer.buffer(buffer, len, item),
        None => Node::Never,
    })
}

/// Gives a captured value the type that it has in the closure's original, which never runs.
pub fn original<C: Capture>(_: &C) -> C::Original {
    unreachable!("only rustc looks at the original of an `op!`")
}

/// Calls a captured closure in the original, with a tuple of its arguments.
pub fn original_call<A, F: Closure<A>>(_: &F, _: A) -> F::Output {
    unreachable!("only rustc looks at the original of an `op!`")
}

/// A closure over traced values whose types are the tuple `A`.
pub trait Closure<A> {
    /// The type of its result.
    type Output;
}

/// Calls a captured closure in the twin, with a tuple of traced values.
///
/// The closure is the host's own code, and could carry a value out of the branch or loop whose
/// bounds made an index check needless. So it sees only copies, which end with the call.
pub trait HostCall<Values> {
    /// The type of its result.
    type Output;

    /// Its result.
    fn host_call(&self, site: CallSite<Values, Self::Output>, values: Values) -> Val<Self::Output>;

    /// Stands for that call in a skim, which has no values.
    fn skim(&self, site: CallSite<Values, Self::Output>);
}

macro_rules! closure {
    ($($name:ident $index:tt),*) => {
        impl<$($name,)* Out, Function: Fn($(Val<$name>),*) -> Val<Out>> Closure<($($name,)*)> for Function {
            type Output = Out;
        }

        impl<$($name,)* Out, Function> HostCall<($(Val<$name>,)*)> for Function
        where
            Function: Fn($(Val<$name>),*) -> Val<Out>,
        {
            type Output = Out;

            #[inline(always)]
            fn skim(&self, site: CallSite<($(Val<$name>,)*), Out>) {
                self.host_call(site, ($(Untyped::NONE.retyped::<$name>(),)*));
            }

            fn host_call(
                &self,
                site: CallSite<($(Val<$name>,)*), Out>,
                _values: ($(Val<$name>,)*),
            ) -> Val<Out> {
                let first = values_so_far(site.0);
                let result = self($(copy(_values.$index.retyped()).retyped()),*);
                expire_from(first, result.retyped()).retyped()
            }
        }
    };
}

crate::element::for_tuples!(closure);

/// Leaves the body of an `op!` for the host's code.
#[inline(never)]
fn values_so_far(site: u32) -> usize {
    with_notes(|tracer| {
        tracer.outline.reopen(true);
        if tracer.outline.is_open {
            tracer.outline.note((Fact::Call, site));
        }
        tracer.values.len()
    })
}

#[inline(never)]
fn copy(value: Untyped) -> Untyped {
    with_notes(|tracer| Val::of(tracer, |tracer| value.node(tracer)).handed_out(tracer))
}

/// Lets every value from the `first` on expire, but for a copy of `result`.
#[inline(never)]
fn expire_from(first: usize, result: Untyped) -> Untyped {
    with_notes(|tracer| {
        if tracer.outline.is_open {
            tracer.outline.note(Fact::Return);
        }
        result.note_use(tracer);
        tracer.outline.is_open = false;
    });
    Val::traced(|tracer| {
        let node = result.node(tracer);
        tracer.values.iter_mut().skip(first).for_each(|value| *value = None);
        node
    })
}

/// Names the type of a traced value in code that never runs.
pub fn ghost<T>(_: Val<T>) -> T {
    unreachable!("only rustc looks at a ghost")
}

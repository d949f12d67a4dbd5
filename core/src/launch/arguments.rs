//! What a kernel can take, and how its twin gets it back.

use super::Binder;
use crate::{
    Atomic, Backend, DeviceSlice, DeviceSliceMut, DeviceVec, Element, Error, Number, Result, Val,
    device::AnySlice,
    element::AnyElement,
    ir::{BinaryOp, InstBuilder, Operand, Type},
    lang::sequence::Slice,
    layout::{Layout, read_bits},
    runtime::Bindings,
    trace::{Bound, BoundSlice, Node, Run, Signature, Tracer},
    val::{Untyped, step},
};

/// A kernel parameter that is compiled into the kernel: each new value compiles it again.
///
/// Like a const generic, it can size an array and bound an unrolled loop, but the host may choose
/// it at run time. Write the parameter as `Const(tile): Const<usize>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Const<T>(pub T);

/// What a kernel can take by value.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}` by value",
    note = "take an `Element`, a `Const` of one, a slice such as `&[f32]`, or a closure as `impl Fn(T) -> U`",
    note = "write a struct that holds slices with its lifetime, as `Mesh<'_>`"
)]
pub trait ValueArg: Sized {
    /// Adds it to the launch.
    fn bind(&self, binder: &mut Binder);

    /// It, in the twin.
    fn traced(arguments: &Arguments<'_>, position: usize) -> Val<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Element> ValueArg for T {
    fn bind(&self, binder: &mut Binder) {
        binder.scalars(AnyElement::of(self));
    }

    fn traced(arguments: &Arguments<'_>, position: usize) -> Val<T> {
        arguments.value(position, T::LAYOUT).retyped()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element> ValueArg for Const<T> {
    fn bind(&self, binder: &mut Binder) {
        binder.constant(AnyElement::of(&self.0));
    }

    fn traced(arguments: &Arguments<'_>, position: usize) -> Val<Self> {
        arguments.value(position, T::LAYOUT).retyped()
    }
}

/// What the host passes for a kernel's `&[T]`: a reference to a [`DeviceVec`] or a slice of one,
/// which must be mutable if `T` is an [`Atomic`]. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "a kernel's `&[{T}]` cannot be a `{Self}`",
    note = "pass `&vector` or `vector.slice(..)`; for atomics pass `&mut vector` or `vector.slice_mut(..)`",
    note = "host data gets to the device with `device.upload(&data)?`"
)]
pub trait SliceArg<T> {
    /// The memory, and whether the kernel may write it.
    #[doc(hidden)]
    fn untyped(&self) -> (AnySlice<'_>, bool);

    /// One `usize` on the device that the slice's length is cut to.
    #[doc(hidden)]
    fn limit(&self) -> Option<AnySlice<'_>> {
        None
    }
}

/// What the host passes for a kernel's `&mut [T]`: a mutable [`DeviceVec`] or slice of one. This
/// trait is sealed.
#[diagnostic::on_unimplemented(
    message = "a kernel's `&mut [{T}]` cannot be a `{Self}`",
    note = "pass `&mut vector` or `vector.slice_mut(..)`",
    note = "host data gets to the device with `device.upload(&data)?`"
)]
pub trait SliceMutArg<T> {
    /// The memory.
    #[doc(hidden)]
    fn untyped(&self) -> AnySlice<'_>;

    /// One `usize` on the device that the slice's length is cut to.
    #[doc(hidden)]
    fn limit(&self) -> Option<AnySlice<'_>> {
        None
    }
}

macro_rules! readable {
    ($($memory:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Element, B: Backend> SliceArg<T> for $memory {
            fn untyped(&self) -> (AnySlice<'_>, bool) {
                (self.slice(..).untyped(), false)
            }
        }
    )*};
}

macro_rules! writable {
    ($($memory:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Element, B: Backend> SliceMutArg<T> for $memory {
            fn untyped(&self) -> AnySlice<'_> {
                self.slice(..).untyped()
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: Number, B: Backend> SliceArg<Atomic<T>> for $memory {
            fn untyped(&self) -> (AnySlice<'_>, bool) {
                (self.slice(..).untyped(), true)
            }
        }
    )*};
}

readable!(
    &DeviceVec<T, B>,
    &&DeviceVec<T, B>,
    &mut DeviceVec<T, B>,
    &&mut DeviceVec<T, B>,
    DeviceSlice<'_, T, B>,
    &DeviceSlice<'_, T, B>,
    &DeviceSliceMut<'_, T, B>
);
writable!(
    &mut DeviceVec<T, B>,
    &mut &mut DeviceVec<T, B>,
    DeviceSliceMut<'_, T, B>,
    &mut DeviceSliceMut<'_, T, B>
);

impl BoundSlice {
    #[inline]
    pub(super) fn new(
        bindings: &mut Bindings,
        name: &'static str,
        (slice, writable): (AnySlice<'_>, bool),
        limit: Option<AnySlice<'_>>,
        item: &'static Layout,
    ) -> Result<Self> {
        let memory = slice.with_span(|span| bindings.push_span(name, span, writable))?;
        let limit = limit.map(|limit| {
            limit.with_span(|span| match span.len {
                1 => bindings.push_span("len", span, false),
                found => Err(Error::LengthMismatch { argument: "len", expected: 1, found }),
            })
        });
        Ok(Self { memory, item, limit: limit.transpose()? })
    }

    pub(super) fn traced(self, tracer: &mut Tracer) -> Node {
        let slice = tracer.buffer(self.memory.0, self.memory.1, self.item);
        let Some((buffer, len)) = self.limit else { return slice };
        let limit = tracer.buffer(buffer, len, usize::LAYOUT);
        let (Some(run), Some(limit)) = (tracer.run(&slice), tracer.run(&limit)) else {
            return Node::Never;
        };
        let limit = tracer.load_number(Type::U64, limit.first.at);
        Node::Run(Run { len: tracer.binary(BinaryOp::Min, run.len, limit), ..run }).reference()
    }
}

/// A kernel's arguments, for its twin.
pub struct Arguments<'a>(pub(super) &'a Signature);

impl Arguments<'_> {
    #[inline(never)]
    fn value(&self, position: usize, layout: &'static Layout) -> Untyped {
        Val::traced(|tracer| match (self.0.arguments.get(position), tracer.resolved(layout)) {
            (Some(&Bound::Value(first)), layout) => tracer.arguments(first, layout),
            (Some(&Bound::Constant(start)), layout) => {
                let number =
                    |at: usize, ty| Operand::constant(ty, read_bits(&self.0.constants[at..], ty));
                let mut numbers = Vec::new();
                layout.visit(start, &mut |at, ty| numbers.push(number(at, ty)));
                Node::record([("0", tracer.value_of(layout, &numbers))])
            }
            _ => Node::Never,
        })
    }

    /// A slice.
    pub fn slice<T>(&self, position: usize) -> Val<Slice<T>> {
        step!([tracer; bound: Option<&Bound> = self.0.arguments.get(position)] {
            let Some(Bound::Slice(slice)) = bound else { return Node::Never };
            slice.traced(tracer)
        })
    }

    /// Calls a closure, with arguments that went through [`pass`](Self::pass).
    pub fn call<R: Element>(&self, position: usize, passed: &[Passed]) -> Val<R> {
        step!([tracer; bound: Option<&Bound> = self.0.arguments.get(position), passed: &[Passed] = passed, result: &'static Layout = R::LAYOUT] {
            let Some(Bound::Closure(closure)) = bound else { return Node::Never };
            let mut numbers = Vec::new();
            for &Passed(value, layout) in passed {
                numbers.extend(value.operands(tracer, layout));
            }
            tracer.call(closure, &numbers, tracer.resolved(result))
        })
    }

    /// An argument for a closure.
    pub fn pass<T: Element>(value: Val<T>) -> Passed {
        Passed(value.retyped(), T::LAYOUT)
    }
}

/// A value with its layout.
pub struct Passed(Untyped, &'static Layout);

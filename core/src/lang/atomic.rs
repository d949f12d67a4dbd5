//! Atomics in global and shared memory.

use std::{convert::Infallible, marker::PhantomData, sync::atomic::Ordering};

use super::{
    flow::{endless, label, when},
    host::Lift,
    places::{assign, declare, read},
};
use crate::{
    Element, Integer, Number,
    ir::{AtomicOp, InstBuilder, MemoryOrder, Operand, Scope, Type, UnaryOp},
    layout::{Layout, Shape},
    number::operators::{binary, unary},
    trace::{Access, Node, Place, Tracer},
    val::{Untyped, Val, step},
};

/// A number that many threads may read and write at once.
///
/// A kernel takes `&[Atomic<T>]`, for which the host passes a `&mut DeviceVec<T>`, or makes a
/// shared array of them. The methods are those of [`std::sync::atomic`], for every [`Number`].
/// They hold for the whole device unless [`scope`](Self::scope) says otherwise.
#[derive(Debug)]
pub struct Atomic<T>(Infallible, PhantomData<T>);

/// What a slice or a shared array can hold: an [`Element`] or an [`Atomic`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot live on a device",
    note = "use numbers, `bool`, tuples, arrays, `Atomic`, or a struct or an enum with `#[derive(Element)]`"
)]
pub trait Stored: sealed::Stored {}

pub(crate) mod sealed {
    /// Keeps the layout private.
    pub trait Stored: 'static {
        /// The layout in memory.
        const STORED: &'static super::Layout;
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element> Stored for T {}
#[diagnostic::do_not_recommend]
impl<T: Number> Stored for Atomic<T> {}

#[diagnostic::do_not_recommend]
impl<T: Element> sealed::Stored for T {
    const STORED: &'static Layout = T::LAYOUT;
}

impl<T: Number> sealed::Stored for Atomic<T> {
    const STORED: &'static Layout = &Layout { shape: Shape::Atomic(T::TYPE), ..*T::LAYOUT };
}

/// Declares methods for the original, which never runs.
macro_rules! originals {
    ($bound:ident: $($(#[$doc:meta])* fn $name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(unused_variables, reason = "these never run")]
        impl<T: $bound> Atomic<T> {$(
            $(#[$doc])*
            pub fn $name(&self, $($arg: $ty),*) $(-> $result)? {
                match self.0 {}
            }
        )*}
    };
}

originals! { Number:
    /// The same atomic, for accesses that hold only among the threads of `scope`.
    fn scope(scope: Scope) -> &Self;
    /// Reads the value.
    fn load(order: Ordering) -> T;
    /// Writes the value.
    fn store(value: T, order: Ordering);
    /// Subtracts, and gives the old value.
    fn fetch_sub(value: T, order: Ordering) -> T;
    /// Writes `new` if the value has the bits of `current`, and gives the old value either way,
    /// as CUDA's `atomicCAS` does.
    fn compare_and_swap(current: T, new: T, order: Ordering) -> T;
    /// Like [`compare_and_swap`](Self::compare_and_swap), with the old value as `Ok` if it wrote.
    fn compare_exchange(current: T, new: T, success: Ordering, failure: Ordering) -> Result<T, T>;
}

/// Like [`step!`], with the place and the order of an atomic as `$access`.
macro_rules! on_access {
    ($atomic:expr, $order:expr, [$tracer:ident, $access:ident $($arguments:tt)*] $body:expr) => {
        step!([$tracer, atomic = $atomic, order = $order $($arguments)*] {
            let (atomic, order) = (atomic.node($tracer), order.node($tracer));
            let order = $tracer.order(&order);
            let Node::Memory(place) = $tracer.referent(&atomic) else { return Node::Never };
            $tracer.in_each_array(place, |$tracer, place| {
                $tracer.access(&Node::Memory(place), order).map_or(Node::Never, |$access| $body.into())
            })
        })
    };
}

fn exchange(
    tracer: &mut Tracer,
    access: Access,
    values: [Untyped; 2],
    ty: Type,
) -> (Operand, Operand) {
    let [current, new] = values.map(|value| value.scalar(tracer, ty));
    tracer.compare_exchange(access, current, new)
}

#[doc(hidden)]
impl<T: Number> Val<Atomic<T>> {
    fn update(self, op: AtomicOp, value: Val<T>, order: Val<Ordering>) -> Val<T> {
        if const { T::LAYOUT.narrow.is_some() }
            && let Some(op) = op.binary()
        {
            return self.retry(order, |old| binary(op, old, value));
        }
        on_access!(self, order, [tracer, access, value; op: AtomicOp = op, ty: Type = T::TYPE] {
            let value = value.scalar(tracer, ty);
            tracer.atomic_update(access, op, value)
        })
    }

    /// Replaces the value with `update` of it, until no other thread gets in between.
    fn retry(self, order: Val<Ordering>, update: impl Fn(Val<T>) -> Val<T>) -> Val<T> {
        let (guess, done) = (declare(self.load(Ordering::Relaxed.lift()), "guess"), label());
        let mut turns = endless();
        while turns.turn() {
            let old = read(guess);
            let found = self.compare_and_swap(old, update(old), order);
            when(found.to_bits().eq(old.to_bits()), || done.jump(old));
            assign(found, guess);
        }
        done.arrive()
    }

    pub fn scope(self, scope: Val<Scope>) -> Self {
        step!([tracer, atomic = self, scope] {
            let atomic = atomic.node(tracer);
            match (tracer.referent(&atomic), scope.value(tracer)) {
                (Node::Memory(place), Node::Scope(scope)) => {
                    Node::Memory(Place { scope, ..place }).reference()
                }
                _ => Node::Never,
            }
        })
    }

    pub fn load(self, order: Val<Ordering>) -> Val<T> {
        on_access!(self, order, [tracer, access; ty: Type = T::TYPE] tracer.atomic_load(access, ty))
    }

    pub fn store(self, value: Val<T>, order: Val<Ordering>) -> Val<()> {
        on_access!(self, order, [tracer, access, value; ty: Type = T::TYPE] {
            let value = value.scalar(tracer, ty);
            tracer.atomic_store(access, value);
        })
    }

    pub fn fetch_sub(self, value: Val<T>, order: Val<Ordering>) -> Val<T> {
        self.update(AtomicOp::Add, unary(UnaryOp::Neg, value), order)
    }

    pub fn compare_and_swap(self, current: Val<T>, new: Val<T>, order: Val<Ordering>) -> Val<T> {
        on_access!(self, order, [tracer, access, current, new; ty: Type = T::TYPE] {
            exchange(tracer, access, [current, new], ty).0
        })
    }

    pub fn compare_exchange(
        self,
        current: Val<T>,
        new: Val<T>,
        success: Val<Ordering>,
        failure: Val<Ordering>,
    ) -> Val<Result<T, T>> {
        on_access!(self, success, [tracer, access, current, new, failure; ty: Type = T::TYPE] {
            // The instruction has one order, which has to serve both outcomes.
            let failure = failure.node(tracer);
            let order = match (access.order, tracer.order(&failure)) {
                (_, MemoryOrder::SeqCst) => MemoryOrder::SeqCst,
                (MemoryOrder::Relaxed, failure) if failure.acquires() => MemoryOrder::Acquire,
                (MemoryOrder::Release, failure) if failure.acquires() => MemoryOrder::AcqRel,
                (success, _) => success,
            };
            let (old, is_same) = exchange(tracer, Access { order, ..access }, [current, new], ty);
            let fails = tracer.unary(UnaryOp::Not, is_same);
            Node::either(fails, [(); 2].map(|()| Node::record([("0", old.into())])))
        })
    }
}

macro_rules! updates {
    ($bound:ident: $($(#[$doc:meta])* $name:ident $op:ident),*) => {
        originals!($bound: $($(#[$doc])* fn $name(value: T, order: Ordering) -> T;)*);

        #[doc(hidden)]
        impl<T: $bound> Val<Atomic<T>> {$(
            pub fn $name(self, value: Val<T>, order: Val<Ordering>) -> Val<T> {
                self.update(AtomicOp::$op, value, order)
            }
        )*}
    };
}

updates!(Number:
    /// Writes the value, and gives the old one.
    swap Swap,
    /// Adds, and gives the old value.
    fetch_add Add,
    /// Keeps the smaller, and gives the old value.
    fetch_min Min,
    /// Keeps the larger, and gives the old value.
    fetch_max Max
);
updates!(Integer:
    /// Bitwise and; gives the old value.
    fetch_and And,
    /// Bitwise or; gives the old value.
    fetch_or Or,
    /// Bitwise xor; gives the old value.
    fetch_xor Xor
);

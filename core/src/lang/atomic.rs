//! Atomics in global and shared memory.

use std::{convert::Infallible, marker::PhantomData, sync::atomic::Ordering};

use super::val::Val;
use crate::{
    Element, Integer, Number,
    element::{Layout, Shape},
    ir::{AtomicOp, MemoryOrder, Operand, Scope, UnaryOp},
    trace::{Access, Node, Place, Tracer},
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
    note = "use numbers, `bool`, tuples, arrays, `Atomic`, or a struct with `#[derive(Element)]`"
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
    const STORED: &'static Layout = &Layout { size: size_of::<T>(), shape: Shape::Atomic(T::TYPE) };
}

impl<T: Number> Atomic<T> {
    /// The same atomic, for accesses that hold only among the threads of `scope`.
    pub fn scope(&self, _scope: Scope) -> &Self {
        match self.0 {}
    }

    /// Reads the value.
    pub fn load(&self, _order: Ordering) -> T {
        match self.0 {}
    }

    /// Writes the value.
    pub fn store(&self, _value: T, _order: Ordering) {
        match self.0 {}
    }

    /// Subtracts, and gives the old value.
    pub fn fetch_sub(&self, _value: T, _order: Ordering) -> T {
        match self.0 {}
    }

    /// Writes `new` if the value has the bits of `current`, and gives the old value either way,
    /// as CUDA's `atomicCAS` does.
    pub fn compare_and_swap(&self, _current: T, _new: T, _order: Ordering) -> T {
        match self.0 {}
    }

    /// Like [`compare_and_swap`](Self::compare_and_swap). A kernel can ask the result `is_ok` or
    /// `is_err`.
    pub fn compare_exchange(
        &self,
        _current: T,
        _new: T,
        _success: Ordering,
        _failure: Ordering,
    ) -> Result<T, T> {
        match self.0 {}
    }
}

#[doc(hidden)]
impl<T: Number> Val<Atomic<T>> {
    fn with_access<R>(
        self,
        order: Val<Ordering>,
        step: impl FnOnce(&mut Tracer, Access) -> Node,
    ) -> Val<R> {
        Val::traced(|tracer| {
            let (atomic, order) = (self.node(tracer), order.node(tracer));
            let order = tracer.order(&order);
            tracer.access(&atomic, order).map_or(Node::Never, |access| step(tracer, access))
        })
    }

    fn update(self, op: AtomicOp, value: Val<T>, order: Val<Ordering>) -> Val<T> {
        self.with_access(order, |tracer, access| {
            let value = value.operand(tracer);
            Node::Scalar(tracer.atomic_update(access, op, value))
        })
    }

    fn exchange(
        tracer: &mut Tracer,
        access: Access,
        current: Val<T>,
        new: Val<T>,
    ) -> (Operand, Operand) {
        let (current, new) = (current.operand(tracer), new.operand(tracer));
        tracer.compare_exchange(access, current, new)
    }

    pub fn scope(self, scope: Val<Scope>) -> Self {
        Val::traced(|tracer| {
            let atomic = self.node(tracer);
            match (tracer.referent(&atomic), scope.value(tracer)) {
                (Node::Memory(place), Node::Scope(scope)) => {
                    Node::Memory(Place { scope, ..place }).reference()
                }
                _ => Node::Never,
            }
        })
    }

    pub fn load(self, order: Val<Ordering>) -> Val<T> {
        self.with_access(order, |tracer, access| Node::Scalar(tracer.atomic_load(access, T::TYPE)))
    }

    pub fn store(self, value: Val<T>, order: Val<Ordering>) -> Val<()> {
        self.with_access(order, |tracer, access| {
            let value = value.operand(tracer);
            tracer.atomic_store(access, value);
            Node::unit()
        })
    }

    pub fn fetch_sub(self, value: Val<T>, order: Val<Ordering>) -> Val<T> {
        self.update(AtomicOp::Add, super::operators::unary(UnaryOp::Neg, value), order)
    }

    pub fn compare_and_swap(self, current: Val<T>, new: Val<T>, order: Val<Ordering>) -> Val<T> {
        self.with_access(order, |tracer, access| {
            Node::Scalar(Self::exchange(tracer, access, current, new).0)
        })
    }

    pub fn compare_exchange(
        self,
        current: Val<T>,
        new: Val<T>,
        success: Val<Ordering>,
        failure: Val<Ordering>,
    ) -> Val<Result<T, T>> {
        self.with_access(success, |tracer, mut access| {
            // The instruction has one order, which has to serve both outcomes.
            let failure = failure.node(tracer);
            access.order = match (access.order, tracer.order(&failure)) {
                (_, MemoryOrder::SeqCst) => MemoryOrder::SeqCst,
                (MemoryOrder::Relaxed, failure) if failure.acquires() => MemoryOrder::Acquire,
                (MemoryOrder::Release, failure) if failure.acquires() => MemoryOrder::AcqRel,
                (success, _) => success,
            };
            Node::Scalar(Self::exchange(tracer, access, current, new).1)
        })
    }
}

/// The twin keeps only whether the exchange happened.
#[doc(hidden)]
impl<T> Val<Result<T, T>> {
    pub fn is_ok(self) -> Val<bool> {
        super::places::self_by_value(self).retyped()
    }

    pub fn is_err(self) -> Val<bool> {
        !self.is_ok()
    }
}

macro_rules! updates {
    ($bound:ident: $($(#[$doc:meta])* $name:ident $op:ident),*) => {
        impl<T: $bound> Atomic<T> {$(
            $(#[$doc])*
            pub fn $name(&self, _value: T, _order: Ordering) -> T {
                match self.0 {}
            }
        )*}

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
    /// Adds, and gives the old value. A GPU flushes subnormal `f32` to zero here.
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

//! Finds the twin of the method that Rust chose in the original.
//!
//! A method of the user's has a *probe* beside it: a method of the same type or trait that never runs,
//! and whose result names a *mirror* of `Val<Self>` with the twin as its method. So a call of the
//! probe resolves by Rust's own rules, across blocks, traits and crates. Before it come the probes of
//! the methods that `std`'s types have themselves, and after it a fallback that each twin declares.
//! Both of those leave the receiver as it is.

use std::{marker::PhantomData, ops::Deref};

use super::places::Traced;

/// What probes are called on.
pub struct Probe<'a, T>(&'a T);

impl<'a, T> Deref for Probe<'a, T> {
    type Target = &'a T;

    fn deref(&self) -> &&'a T {
        &self.0
    }
}

/// The probe of a receiver, in code that never runs.
pub fn probe<'a, V: Traced>(_: &V) -> Probe<'a, V::Ghost> {
    unreachable!("only rustc looks at a probe")
}

/// What a probe names for a receiver of type `V`.
pub trait Mirror<V> {
    /// The type that has the twin as a method.
    type Methods;

    /// The receiver as that.
    fn of(probed: PhantomData<Self>, receiver: V) -> Self::Methods;
}

/// The receiver has the twin itself.
pub struct Builtin;

impl<V> Mirror<V> for Builtin {
    type Methods = V;

    #[inline(always)]
    fn of(_: PhantomData<Self>, receiver: V) -> V {
        receiver
    }
}

/// Declares the probes of methods that are written as twins.
macro_rules! probes {
    ([$($generics:tt)*] $ty:ty: $($name:ident)*) => {
        #[doc(hidden)]
        impl<$($generics)*> $crate::__private::Probe<'_, $ty> {
            warpsafe_macros::prefixed! { device_method_ $(
                pub fn $name(&self) -> std::marker::PhantomData<$crate::__private::Builtin> {
                    std::marker::PhantomData
                }
            )*}
        }
    };
}
pub(crate) use probes;

probes!([] bool: then_some);
probes!([T] Option<T>: is_some is_none expect unwrap_or);
probes!([T, E] Result<T, E>: is_ok is_err expect unwrap_or);
probes!([S: super::sequence::Sequence] S: len is_empty iter iter_mut swap fill get get_mut split_at);

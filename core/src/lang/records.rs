//! The fields of structs and of variants, whose types the twin learns from code that never runs.
//!
//! That code gives a field its declared type. Where that has a reference, the twin needs it erased,
//! and asks the [`Member`]s that `#[derive(Borrowing)]` lists.

use std::mem::Discriminant;

use super::{
    enums::{Enum, Variant},
    sequence::{Local, Shared, Slice, as_slice},
};
use crate::{
    trace::{Node, with},
    val::{Untyped, Val, step},
};

/// A type with `#[derive(Borrowing)]`.
pub trait Borrowing {}

/// Its field with this [`Key`] is an `E` in the twin.
pub trait Member<const VARIANT: u64, const FIELD: u64, E> {}

/// The hashes of the names of a variant and of a field.
pub struct Key<const VARIANT: u64, const FIELD: u64>;

/// What wants this type can be given an `E`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot coerce `{E}` to the type that is wanted here",
    note = "write `&array[..]` for a slice"
)]
pub trait Takes<E> {
    /// The value, coerced.
    fn taken(value: Val<E>) -> Untyped {
        value.retyped()
    }
}

impl<T> Takes<T> for T {}

macro_rules! unsized_from {
    ($([$($generics:tt)*] $sequence:ty),*) => {$(
        impl<T, $($generics)*> Takes<$sequence> for Slice<T> {
            fn taken(value: Val<$sequence>) -> Untyped {
                as_slice(value).retyped()
            }
        }
    )*};
}

unsized_from!([] Shared<T>, [] Local<T>, [const N: usize] [T; N]);

/// A struct or an enum. The inherent methods win where they apply, and else those of [`Plain`].
pub struct Of<T>(pub Val<T>);

impl<T: Enum> Of<T> {
    /// The variant of this name.
    pub fn variant(self, name: &'static str) -> Variant {
        T::named(self.0, name)
    }
}

impl<T: Borrowing> Of<T> {
    /// A field, as a place. The function only gives its declared type.
    pub fn field<const V: u64, const K: u64, F: ?Sized, E>(
        self,
        _: Key<V, K>,
        name: &'static str,
        _: fn(&T) -> &F,
    ) -> Val<E>
    where
        T: Member<V, K, E>,
    {
        self.0.member(name)
    }

    /// A value for a field, with the field's declared type.
    pub fn fit<const V: u64, const K: u64, F, E: Takes<G>, G>(
        self,
        _: Key<V, K>,
        value: Val<G>,
    ) -> Val<F>
    where
        T: Member<V, K, E>,
    {
        E::taken(value).retyped()
    }
}

/// See [`Of`].
#[allow(missing_docs, reason = "they are those of `Of`")]
pub trait Plain<T> {
    fn variant(self, name: &'static str) -> Variant;
    fn field<K, F>(self, key: K, name: &'static str, declared: fn(&T) -> &F) -> Val<F>;
    fn fit<K, F>(self, key: K, value: Val<F>) -> Val<F>;
}

impl<T> Plain<T> for Of<T> {
    fn variant(self, _: &'static str) -> Variant {
        // An imported variant is spelled as a struct is, whose discriminant has one byte.
        if size_of::<Discriminant<T>>() > 1 {
            refuse_enum();
        }
        Variant(None)
    }

    fn field<K, F>(self, _: K, name: &'static str, _: fn(&T) -> &F) -> Val<F> {
        self.0.member(name)
    }

    #[inline(always)]
    fn fit<K, F>(self, _: K, value: Val<F>) -> Val<F> {
        value
    }
}

#[inline(never)]
fn refuse_enum() {
    with(|it| it.refuse("a kernel does not know this enum; put `#[derive(Element)]` on it"));
}

impl<T> Val<T> {
    /// `self.name`, as a place.
    pub(crate) fn member<F>(self, name: &'static str) -> Val<F> {
        step!([tracer, record = self; name: &'static str = name] {
            let node = record.node(tracer);
            tracer.field(&node, name)
        })
    }
}

/// Says, in code that never runs, that a traced value has the type of a plain one.
pub fn same_type<T>(_: Val<T>, _: T) {}

/// A value of any type, in code that never runs.
pub fn anything<T>() -> T {
    unreachable!("only rustc looks at a ghost")
}

/// A value of any type, as a field of [`record`].
pub fn erased<T>(value: Val<T>) -> Val<()> {
    value.retyped()
}

/// The same value, in a type that differs only in its lifetimes.
pub fn relived<T, U>(value: Val<T>) -> Val<U> {
    value.retyped()
}

/// A tuple or struct literal, with the rest from `base`. The first value only gives its type.
pub fn record<T>(_: Val<T>, fields: &[(&'static str, Val<()>)], base: Option<Val<T>>) -> Val<T> {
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

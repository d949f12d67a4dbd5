//! Iterator methods that take a closure or consume the items.
//!
//! A traced value cannot hold a closure, so `map` and `filter` give a [`Chain`], which lives on
//! the host until a loop takes it.

use std::{
    marker::PhantomData,
    ops::{Range, RangeInclusive},
};

use super::{
    flow::{Copies, Label, for_each, label},
    iter::{Items, Iterable},
    places::{Traced, assign, borrow, declare, read, self_by_value, unit},
};
use crate::{
    Integer, Number,
    number::operators::{add, mul, neg, not},
    val::{Untyped, Val, lit, step},
};

/// Makes an item from one of the source's. It drops the item by jumping to the label.
pub(super) type Steps<'a> = Option<Box<dyn FnMut(Untyped, Label<()>) -> Untyped + 'a>>;

/// An iterator, and the closures that its items go through.
pub struct Chain<'a, T> {
    pub(super) source: Untyped,
    pub(super) steps: Steps<'a>,
    item: PhantomData<Val<T>>,
}

/// What a `for` loop can take.
pub trait IntoChain<'a> {
    /// The items, with references erased.
    type Item;

    /// It, as a chain.
    fn into_chain(self) -> Chain<'a, Self::Item>;
}

impl<'a, I: Iterable> IntoChain<'a> for Val<I> {
    type Item = I::Item;

    fn into_chain(self) -> Chain<'a, I::Item> {
        Chain { source: self.into_iter().retyped(), steps: None, item: PhantomData }
    }
}

impl<'a, T> IntoChain<'a> for Chain<'a, T> {
    type Item = T;

    fn into_chain(self) -> Self {
        self
    }
}

impl<T> Traced for Chain<'_, T> {
    fn step(self, _: impl FnOnce(Untyped) -> Untyped) -> Self {
        self
    }
}

impl<'a, T: 'a> Chain<'a, T> {
    /// Traces `body` for each item.
    fn run(self, body: impl FnMut(Val<T>)) {
        let turns = for_each(Copies::AllIfFew, self);
        let (exit, _) = turns.labels::<()>();
        turns.for_each(body);
        exit.arrive();
    }

    fn then<U>(self, mut step: impl FnMut(Val<T>, Label<()>) -> Val<U> + 'a) -> Chain<'a, U> {
        let Self { source, mut steps, .. } = self;
        let all = move |item: Untyped, again| {
            step(steps.as_mut().map_or(item, |steps| steps(item, again)).retyped(), again).retyped()
        };
        Chain { source, steps: Some(Box::new(all)), item: PhantomData }
    }
}

/// Only `T` itself, so that a total's type reaches the literals among its items, as in Rust.
pub trait Total<T>: Number {}

impl<T: Number> Total<T> for T {}

/// Defines methods of a chain, and of every other iterator by way of its chain.
macro_rules! methods {
    ($(fn $name:ident[$($generics:tt)*]($this:ident $(, $arg:ident: $ty:ty)*) -> $result:ty $body:block)*) => {
        #[allow(missing_docs, unused_mut, reason = "the twins of `Iterator`'s methods")]
        impl<'a, T: 'a> Chain<'a, T> {$(
            pub fn $name<$($generics)*>($this $(, mut $arg: $ty)*) -> $result $body
        )*}

        methods!(@forward Items, Sized: $($name[$($generics)*]($($arg: $ty),*) -> $result;)*);
        methods!(@forward Range, Integer: $($name[$($generics)*]($($arg: $ty),*) -> $result;)*);
        methods!(@forward RangeInclusive, Integer: $($name[$($generics)*]($($arg: $ty),*) -> $result;)*);
    };
    (@forward $iterator:ident, $bound:ident:
        $($name:ident[$($generics:tt)*]($($arg:ident: $ty:ty),*) -> $result:ty;)*) => {
        #[doc(hidden)]
        impl<'a, T: $bound + 'a> Val<$iterator<T>> {$(
            pub fn $name<$($generics)*>(self $(, $arg: $ty)*) -> $result {
                if matches!(stringify!($name), "all" | "any") {
                    let _: Untyped = step!([tracer, items = self] items.refuse_variable(tracer));
                }
                self.into_chain().$name($($arg),*)
            }
        )*}
    };
}

methods! {
    fn map[U](self, f: impl FnMut(Val<T>) -> Val<U> + 'a) -> Chain<'a, U> {
        self.then(move |item, _| f(item))
    }

    fn filter[](self, keep: impl FnMut(Val<T>) -> Val<bool> + 'a) -> Chain<'a, T> {
        self.then(move |item, again| {
            again.unless(keep(borrow(item)));
            item
        })
    }

    fn for_each[](self, f: impl FnMut(Val<T>) -> Val<()>) -> Val<()> {
        self.run(|item| _ = f(item));
        unit()
    }

    fn fold[A](self, first: Val<A>, f: impl FnMut(Val<A>, Val<T>) -> Val<A>) -> Val<A> {
        let so_far = declare(first, "accumulator");
        self.run(|item| _ = assign(f(read(so_far), item), so_far));
        read(so_far)
    }

    // A sum of floats starts from -0, as Rust's does.
    fn sum[S: Total<T>](self) -> Val<S> {
        self.fold(neg(lit(S::ZERO)), |sum, item| add(sum, self_by_value(item).retyped()))
    }

    fn product[S: Total<T>](self) -> Val<S> {
        self.fold(lit(S::ONE), |product, item| mul(product, self_by_value(item).retyped()))
    }

    fn count[](self) -> Val<usize> {
        self.fold(lit(0), |count, _| add(count, lit(1)))
    }

    fn all[](self, test: impl FnMut(Val<T>) -> Val<bool>) -> Val<bool> {
        let (done, failed) = (label(), label());
        self.run(|item| _ = failed.unless(test(item)));
        done.jump(lit(true));
        if failed.reached() {
            done.jump(lit(false));
        }
        done.arrive()
    }

    fn any[](self, test: impl FnMut(Val<T>) -> Val<bool>) -> Val<bool> {
        not(self.all(|item| not(test(item))))
    }
}

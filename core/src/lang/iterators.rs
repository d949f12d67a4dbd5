//! The twins of `IntoIterator` and `Iterator`: thin typed shells over a [`Plan`].

#![allow(missing_docs, clippy::wrong_self_convention, reason = "the twins of `std`'s methods")]

use std::{
    cmp::Ordering,
    marker::PhantomData,
    ops::{Range, RangeInclusive},
};

use super::{
    enums::{none, some},
    flow::{Copies, choose, label, when},
    places::{Traced, assign, borrow, declare, deref, pair, read, unit},
    plan::{Kind, Plan, expansion, function, lent, settled},
    sequence::{Local, Shared, Slice},
};
use crate::{
    Integer,
    number::operators::{add, not},
    ops::{DeviceIterator, DeviceOrd, DevicePartialEq, DeviceProduct, DeviceSum},
    trace::Node,
    val::{Untyped, Val, lit, step},
};

/// An iterator whose items are `T`.
pub struct Chain<'a, T>(Plan<'a>, PhantomData<Val<T>>);

impl<'a> Plan<'a> {
    pub(super) fn typed<T>(self) -> Chain<'a, T> {
        Chain(self, PhantomData)
    }
}

impl<T> Clone for Chain<'_, T> {
    fn clone(&self) -> Self {
        self.0.clone().typed()
    }
}

impl<T> Traced for Chain<'_, T> {
    type Ghost = Self;

    fn step(mut self, step: impl Fn(Untyped) -> Untyped) -> Self {
        self.0.change_states(&step);
        self
    }
}

/// An iterator that changes a state for each item.
pub fn unfold<'a, S, T>(
    state: Val<S>,
    mut next: impl FnMut(Val<S>) -> Val<Option<T>> + 'a,
) -> Chain<'a, T> {
    let next = function(move |state, _| next(state.retyped()).retyped());
    Plan::new(Kind::Unfold(next), state.retyped(), Vec::new()).typed()
}

/// What a `for` loop can take, as a value of the kernel.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot loop over `{Self}`",
    note = "loop over an integer range, an array or a slice, or put `#[device_fn]` on the type's `impl Iterator`"
)]
pub trait Items: Sized {
    /// With references erased.
    type Item;

    fn plan<'a>(this: Val<Self>) -> Plan<'a>
    where
        Self: 'a;
}

#[diagnostic::do_not_recommend]
impl<I: DeviceIterator> Items for I {
    type Item = I::Traced;

    fn plan<'a>(this: Val<I>) -> Plan<'a>
    where
        I: 'a,
    {
        let state = this.step(settled);
        if I::IS_RANGE { Plan::source(state.retyped()) } else { unfold(state, I::device_fn_next).0 }
    }
}

macro_rules! ranges {
    ($($range:ident)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Integer> DeviceIterator for $range<T> {
            type Traced = T;
            const IS_RANGE: bool = true;

            fn device_fn_next(this: Val<Self>) -> Val<Option<T>> {
                this.next()
            }
        }
    )*};
}

ranges!(Range RangeInclusive);

macro_rules! sequences {
    ($([$($generics:tt)*] $sequence:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T, $($generics)*> Items for $sequence {
            type Item = T;

            fn plan<'a>(this: Val<Self>) -> Plan<'a> where T: 'a {
                elements(this.retyped())
            }
        }
    )*};
}

sequences!([] Slice<T>, [] Shared<T>, [] Local<T>, [const N: usize] [T; N]);

/// The elements of a sequence, or references to them if it is one.
pub(super) fn elements<'a>(sequence: Untyped) -> Plan<'a> {
    Plan::source(step!([tracer, sequence] {
        let node = sequence.node(tracer);
        let by_reference = node.is_borrowed();
        let node = if by_reference { node } else { tracer.read(&node) };
        let Some(run) = tracer.run(&node) else { return Node::Never };
        let items = tracer.elements(run);
        Node::Iter(if by_reference { items } else { items.copied() }.into())
    }))
}

#[diagnostic::do_not_recommend]
impl<T> Items for Option<T> {
    type Item = T;

    fn plan<'a>(this: Val<Self>) -> Plan<'a>
    where
        T: 'a,
    {
        let item = this.step(settled);
        let item = choose(item.is_some(), || some(item.payload()), none);
        let one = super::ranges::range(lit(0u8), lit(1)).filter_map(move |_| item);
        one.0
    }
}

/// `IntoIterator`.
pub trait Iterable: Traced {
    /// With references erased.
    type Item;

    fn into_iter<'a>(self) -> Chain<'a, Self::Item>
    where
        Self: 'a;
}

impl<I: Items> Iterable for Val<I> {
    type Item = I::Item;

    fn into_iter<'a>(self) -> Chain<'a, I::Item>
    where
        Self: 'a,
    {
        I::plan(self).typed()
    }
}

impl<T> Iterable for Chain<'_, T> {
    type Item = T;

    fn into_iter<'a>(self) -> Chain<'a, T>
    where
        Self: 'a,
    {
        self.step(settled).0.typed()
    }
}

/// `for`.
pub fn for_each<I: Iterable>(copies: Copies, items: I, body: &mut dyn FnMut(Val<I::Item>)) {
    items.into_iter().0.each(copies, &mut |item| body(item.retyped()));
}

impl<I: DeviceIterator> Iterate for Val<I> {}
impl<T> Iterate for Chain<'_, T> {}

type Item<I> = Val<<I as Iterable>::Item>;
type Found<I> = Val<Option<<I as Iterable>::Item>>;

/// Declares adaptors, whose bodies make a plan from that of the iterator.
macro_rules! adaptors {
    ($(fn $name:ident$([$($generics:tt)*])?($plan:ident $(, $arg:ident: $ty:ty)*) -> $item:ty $body:block)*) => {$(
        #[allow(unused_mut, reason = "only closures need it")]
        fn $name<'a, $($($generics)*)?>(self $(, mut $arg: $ty)*) -> Chain<'a, $item> where Self: 'a {
            let $plan = self.into_iter().0;
            Plan::typed($body)
        }
    )*};
}

/// `Iterator`, `DoubleEndedIterator` and `ExactSizeIterator`.
pub trait Iterate: Iterable {
    adaptors! {
        fn copied(plan) -> Self::Item { plan.copied() }
        fn cloned(plan) -> Self::Item { plan.copied() }
        fn rev(plan) -> Self::Item { plan.rev() }
        fn take(plan, count: Val<usize>) -> Self::Item { plan.take(count) }
        fn skip(plan, count: Val<usize>) -> Self::Item { plan.skip(count) }
        fn step_by(plan, step: Val<usize>) -> Self::Item { plan.step_by(step) }
        fn enumerate(plan) -> (usize, Self::Item) { plan.enumerate() }
        fn peekable(plan) -> Self::Item { plan.with(Kind::Peekable, none::<()>()) }

        fn zip[J: Iterable + 'a](plan, other: J) -> (Self::Item, J::Item) {
            plan.zip(other.into_iter().0)
        }

        fn chain(plan, other: impl Iterable<Item = Self::Item> + 'a) -> Self::Item {
            Plan::new(Kind::Chain, unit(), vec![plan, other.into_iter().0])
        }

        fn map[U](plan, f: impl FnMut(Item<Self>) -> Val<U> + 'a) -> U {
            plan.then(Kind::Map(function(move |_, item| f(item.retyped()).retyped())))
        }

        fn inspect(plan, f: impl FnMut(Item<Self>) -> Val<()> + 'a) -> Self::Item {
            plan.then(Kind::Map(function(move |_, item| (f(borrow(item.retyped())), item).1)))
        }

        fn filter(plan, keep: impl FnMut(Item<Self>) -> Val<bool> + 'a) -> Self::Item {
            let kept = move |_, item: Untyped| keep(borrow(item.retyped())).then_some(item).retyped();
            plan.then(Kind::Filter(function(kept)))
        }

        fn filter_map[U](plan, f: impl FnMut(Item<Self>) -> Val<Option<U>> + 'a) -> U {
            plan.then(Kind::Filter(function(move |_, item| f(item.retyped()).retyped())))
        }

        fn map_while[U](plan, f: impl FnMut(Item<Self>) -> Val<Option<U>> + 'a) -> U {
            plan.then(Kind::While(function(move |_, item| f(item.retyped()).retyped())))
        }

        fn scan[S, U](plan, first: Val<S>, f: impl FnMut(Val<S>, Item<Self>) -> Val<Option<U>> + 'a) -> U {
            let f = function(move |state, item| f(borrow(state.member("0")), item.retyped()).retyped());
            plan.with(Kind::While(f), pair(first, unit()))
        }

        fn take_while(plan, test: impl FnMut(Item<Self>) -> Val<bool> + 'a) -> Self::Item {
            let test = function(move |_, item| test(borrow(item.retyped())).retyped());
            plan.with(Kind::TakeWhile(test), lit(true))
        }

        fn skip_while(plan, test: impl FnMut(Item<Self>) -> Val<bool> + 'a) -> Self::Item {
            let kept = function(move |state, item| {
                let skips = deref(state.retyped::<bool>());
                when(skips, || _ = assign(test(borrow(item.retyped())), skips));
                not(skips).then_some(item).retyped()
            });
            plan.with(Kind::Filter(kept), lit(true))
        }

        fn flat_map[J: Iterable + 'a](plan, f: impl FnMut(Item<Self>) -> J + 'a) -> J::Item {
            plan.with(Kind::Flat(expansion(move |item| f(item.retyped()).into_iter().0)), lit(0u8))
        }
    }

    fn flatten<'a>(self) -> Chain<'a, <Self::Item as Items>::Item>
    where
        Self: Iterable<Item: Items + 'a> + 'a,
    {
        self.flat_map(|items| items)
    }

    fn by_ref(self) -> Self {
        self.step(lent)
    }

    fn len(self) -> Val<usize> {
        self.into_iter().0.len()
    }

    fn is_empty(self) -> Val<bool> {
        self.into_iter().next().is_none()
    }

    fn next(self) -> Found<Self> {
        self.by_ref().into_iter().0.next().retyped()
    }

    fn next_back(self) -> Found<Self> {
        self.by_ref().rev().next()
    }

    fn nth(self, position: Val<usize>) -> Found<Self> {
        self.by_ref().skip(position).next()
    }

    fn peek(self) -> Found<Self> {
        self.by_ref().into_iter().0.peek().retyped()
    }

    fn next_if(self, test: impl FnOnce(Item<Self>) -> Val<bool>) -> Found<Self> {
        choose(self.clone().peek().is_some_and(test), || self.next(), none)
    }

    fn next_if_eq<R>(self, other: Val<R>) -> Found<Self>
    where
        Self::Item: DevicePartialEq<R>,
    {
        self.next_if(|item| item.eq(other))
    }

    fn for_each(self, mut f: impl FnMut(Item<Self>) -> Val<()>) -> Val<()> {
        for_each(Copies::AllIfFew, self, &mut |item| _ = f(item));
        unit()
    }

    fn fold<A>(self, first: Val<A>, mut f: impl FnMut(Val<A>, Item<Self>) -> Val<A>) -> Val<A> {
        let so_far = declare(first, "accumulator");
        self.for_each(|item| assign(f(read(so_far), item), so_far));
        read(so_far)
    }

    fn reduce(self, mut f: impl FnMut(Item<Self>, Item<Self>) -> Item<Self>) -> Found<Self> {
        self.fold(none(), |so_far, item| some(so_far.map_or(item, |so_far| f(so_far, item))))
    }

    fn sum<S: DeviceSum<Self::Item>>(self) -> Val<S> {
        S::device_fn_sum(self)
    }

    fn product<S: DeviceProduct<Self::Item>>(self) -> Val<S> {
        S::device_fn_product(self)
    }

    fn count(self) -> Val<usize> {
        self.fold(lit(0), |count, _| add(count, lit(1)))
    }

    fn last(self) -> Found<Self> {
        self.fold(none(), |_, item| some(item))
    }

    fn find_map<U>(self, mut f: impl FnMut(Item<Self>) -> Val<Option<U>>) -> Val<Option<U>> {
        let done = label();
        for_each(Copies::AllIfFew, self.by_ref(), &mut |item| {
            let found = f(item);
            when(found.is_some(), || done.jump(some(found.payload())));
        });
        done.jump(none());
        done.arrive()
    }

    fn find(self, mut test: impl FnMut(Item<Self>) -> Val<bool>) -> Found<Self> {
        self.find_map(|item| test(borrow(item)).then_some(item))
    }

    fn rfind(self, test: impl FnMut(Item<Self>) -> Val<bool>) -> Found<Self> {
        self.by_ref().rev().find(test)
    }

    fn position(self, mut test: impl FnMut(Item<Self>) -> Val<bool>) -> Val<Option<usize>> {
        self.by_ref().enumerate().find_map(|it| test(it.member("1")).then_some(it.member("0")))
    }

    fn rposition(self, test: impl FnMut(Item<Self>) -> Val<bool>) -> Val<Option<usize>> {
        let len = self.clone().len();
        self.by_ref().rev().position(test).map(|from_end| len - 1 - from_end)
    }

    fn any(self, mut test: impl FnMut(Item<Self>) -> Val<bool>) -> Val<bool> {
        self.find_map(|item| test(item).then_some(unit())).is_some()
    }

    fn all(self, mut test: impl FnMut(Item<Self>) -> Val<bool>) -> Val<bool> {
        not(self.any(|item| not(test(item))))
    }

    /// The first of the least.
    fn min_by(
        self,
        mut compare: impl FnMut(Item<Self>, Item<Self>) -> Val<Ordering>,
    ) -> Found<Self> {
        self.reduce(|a, b| choose(compare(borrow(a), borrow(b)).is_gt(), || b, || a))
    }

    /// The last of the greatest.
    fn max_by(
        self,
        mut compare: impl FnMut(Item<Self>, Item<Self>) -> Val<Ordering>,
    ) -> Found<Self> {
        self.reduce(|a, b| choose(compare(borrow(a), borrow(b)).is_gt(), || a, || b))
    }

    fn min(self) -> Found<Self>
    where
        Self::Item: DeviceOrd,
    {
        self.reduce(super::standard::cmp::min)
    }

    fn max(self) -> Found<Self>
    where
        Self::Item: DeviceOrd,
    {
        self.reduce(super::standard::cmp::max)
    }

    fn min_by_key<K: DeviceOrd>(self, mut key: impl FnMut(Item<Self>) -> Val<K>) -> Found<Self> {
        let keyed = self.map(|item| pair(key(borrow(item)), item));
        keyed.min_by(|a, b| K::device_fn_cmp(a.member("0"), b.member("0"))).map(|it| it.member("1"))
    }

    fn max_by_key<K: DeviceOrd>(self, mut key: impl FnMut(Item<Self>) -> Val<K>) -> Found<Self> {
        let keyed = self.map(|item| pair(key(borrow(item)), item));
        keyed.max_by(|a, b| K::device_fn_cmp(a.member("0"), b.member("0"))).map(|it| it.member("1"))
    }
}

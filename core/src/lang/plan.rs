//! Iterators without their types: a source and the adaptors on it, which a loop turns into code.
//!
//! A traced value cannot hold a closure, so a plan lives on the host. All that changes as its items
//! are taken is in its *states*. Where those are references, as in an iterator that a variable
//! holds, a loop over the plan leaves them where it stopped, and the next one goes on from there.

use std::{cell::RefCell, rc::Rc};

use super::{
    enums::{none, some},
    flow::{Copies, choose, endless, label, when},
    places::{assign, borrow_mut, deref, pair, read, self_by_mut, self_by_value, unit},
};
use crate::{
    number::operators::{add, cast, eq, ne, rem, sub},
    trace::{Iter, Node, Tracer, Turns, Unroll, with},
    val::{Untyped, Val, lit, step},
};

/// Takes a reference to the adaptor's state, and an item.
type Function<'a> = Rc<dyn Fn(Untyped, Untyped) -> Untyped + 'a>;

/// Hands on the iterator for an item. To return it would fix its lifetime.
type Expansion<'a> = Rc<dyn Fn(Untyped, &mut dyn FnMut(Plan<'_>)) + 'a>;

pub(super) fn function<'a>(f: impl FnMut(Untyped, Untyped) -> Untyped + 'a) -> Function<'a> {
    let f = RefCell::new(f);
    Rc::new(move |state, item| f.borrow_mut()(state, item))
}

pub(super) fn expansion<'a>(f: impl FnMut(Untyped) -> Plan<'a> + 'a) -> Expansion<'a> {
    let f = RefCell::new(f);
    Rc::new(move |item, take| {
        let items = f.borrow_mut()(item);
        take(items);
    })
}

/// An iterator of any type.
#[derive(Clone)]
pub struct Plan<'a> {
    kind: Kind<'a>,
    state: Untyped,
    inputs: Vec<Plan<'a>>,
}

#[derive(Clone)]
pub(super) enum Kind<'a> {
    /// The state is a range, or another iterator whose items have positions.
    Source {
        backwards: bool,
    },
    /// The function gives each item as an `Option`, from the state alone.
    Unfold(Function<'a>),
    Map(Function<'a>),
    /// The function gives an `Option`, and `None` drops the item.
    Filter(Function<'a>),
    /// The same, and `None` ends the loop.
    While(Function<'a>),
    /// The state says whether the function has always been true.
    TakeWhile(Function<'a>),
    Flat(Expansion<'a>),
    /// The state is how many items are still to be taken, or to be skipped.
    Take,
    Skip,
    /// The state is how many to skip before the next, and here is how many after it.
    StepBy(Val<usize>),
    /// The state is the next number, and here is what to add to it.
    Enumerate(usize),
    Zip,
    Chain,
    /// The state is an `Option` of what the input gave last.
    Peekable,
}

/// Keeps a reference, and takes the value of anything else.
pub(crate) fn settled<T>(state: Val<T>) -> Val<T> {
    step!([tracer, state] match state.node(tracer) {
        node if node.is_borrowed() => tracer.referent(&node).reference(),
        node => tracer.value(&node),
    })
}

/// Borrows a state that has storage.
pub(super) fn lent(state: Untyped) -> Untyped {
    step!([tracer, state] {
        let node = state.node(tracer);
        match tracer.referent(&node) {
            place if place.is_place() => place.reference(),
            value => value,
        }
    })
}

fn is_borrowed(state: Untyped) -> bool {
    with(|tracer| state.node(tracer).is_borrowed())
}

fn refuse(message: &str) {
    with(|tracer| tracer.refuse(message));
}

impl<'a> Plan<'a> {
    pub(super) fn new(kind: Kind<'a>, state: Untyped, inputs: Vec<Self>) -> Self {
        Self { kind, state, inputs }
    }

    pub(super) fn source(items: Untyped) -> Self {
        Self::new(Kind::Source { backwards: false }, items, Vec::new())
    }

    pub(super) fn with<S>(self, kind: Kind<'a>, state: Val<S>) -> Self {
        Self::new(kind, state.retyped(), vec![self])
    }

    pub(super) fn then(self, kind: Kind<'a>) -> Self {
        self.with(kind, unit())
    }

    pub(super) fn change_states(&mut self, change: &dyn Fn(Untyped) -> Untyped) {
        self.state = change(self.state);
        self.inputs.iter_mut().for_each(|input| input.change_states(change));
    }

    /// The items, if they have positions and nothing else will look at the state.
    fn counted(&self) -> Option<Iter> {
        let Kind::Source { backwards } = self.kind else { return None };
        (!is_borrowed(self.state)).then(|| {
            with(|tracer| {
                let node = self.state.node(tracer);
                let items = tracer.iter_of(&node);
                if backwards { tracer.rev(items) } else { items }
            })
        })
    }

    /// Changes the positions, which costs a loop nothing, or else adds an adaptor.
    fn adapted(
        self,
        change: impl FnOnce(&mut Tracer, Iter) -> Iter,
        adapt: impl FnOnce(Self) -> Self,
    ) -> Self {
        match self.counted() {
            Some(items) => Self::source(Val::traced(|it| Node::Iter(change(it, items).into()))),
            None => adapt(self),
        }
    }

    pub(super) fn copied(self) -> Self {
        let copy = Kind::Map(function(|_, item| self_by_value(item)));
        self.adapted(|_, items| items.copied(), |plan| plan.then(copy))
    }

    pub(super) fn take(self, count: Val<usize>) -> Self {
        let number = with(|tracer| count.operand(tracer));
        self.adapted(|it, items| it.take(items, number), |plan| plan.with(Kind::Take, count))
    }

    pub(super) fn skip(self, count: Val<usize>) -> Self {
        let number = with(|tracer| count.operand(tracer));
        self.adapted(|it, items| it.skip(items, number), |plan| plan.with(Kind::Skip, count))
    }

    pub(super) fn step_by(self, step: Val<usize>) -> Self {
        super::assert::assert(ne(step, lit(0)), "`step_by` needs a step above zero");
        let number = with(|tracer| step.operand(tracer));
        let adapt = |plan: Self| plan.with(Kind::StepBy(sub(step, lit(1))), lit(0usize));
        self.adapted(|it, items| it.step_by(items, number), adapt)
    }

    pub(super) fn enumerate(self) -> Self {
        self.adapted(Tracer::enumerate, |plan| plan.with(Kind::Enumerate(1), lit(0usize)))
    }

    pub(super) fn zip(self, other: Self) -> Self {
        let right = other.counted();
        let adapt = |plan| Self::new(Kind::Zip, unit(), vec![plan, other]);
        match right {
            Some(right) => self.adapted(|tracer, left| tracer.zip(left, right), adapt),
            None => adapt(self),
        }
    }

    /// The number of items.
    pub(super) fn len(&self) -> Val<usize> {
        let (input, state) = (|i: usize| self.inputs[i].len(), || self_by_value(self.state));
        match self.kind {
            Kind::Source { .. } => step!([tracer, items = self.state] {
                let items = items.node(tracer);
                let items = tracer.iter_of(&items);
                tracer.len(items)
            }),
            Kind::Map(_) | Kind::Enumerate(_) => input(0),
            Kind::Take => input(0).min(state().retyped()),
            Kind::Skip => input(0).saturating_sub(state().retyped()),
            Kind::StepBy(gap) => input(0).saturating_sub(state().retyped()).div_ceil(gap + 1),
            Kind::Zip => input(0).min(input(1)),
            Kind::Peekable => {
                let peeked = state().retyped::<Option<Option<()>>>().flatten();
                input(0) + cast::<bool, usize>(peeked.is_some())
            }
            _ => {
                refuse("a kernel does not know the length of this iterator; `count` a clone");
                lit(0)
            }
        }
    }

    /// The items from the last to the first, as `std` gets them.
    pub(super) fn rev(self) -> Self {
        let counts = matches!(self.kind, Kind::Take | Kind::Skip | Kind::StepBy(_));
        if counts && is_borrowed(self.state) {
            refuse(
                "a kernel cannot take from the back of this iterator and keep it; `rev` it first",
            );
        }
        let (state, input) =
            (|| self_by_value(self.state).retyped::<usize>(), |i: usize| self.inputs[i].clone());
        // The first `count` items of an input, backwards.
        let first = |i: usize, count: Val<usize>| input(i).rev().skip(input(i).len() - count);
        match &self.kind {
            Kind::Source { backwards } => {
                Self { kind: Kind::Source { backwards: !backwards }, ..self }
            }
            Kind::Take => first(0, self.len()),
            Kind::Skip => input(0).rev().take(self.len()),
            Kind::StepBy(gap) => {
                let rest = input(0).skip(state());
                let beyond = rem(rest.len().saturating_sub(1), *gap + 1);
                rest.rev().skip(beyond).step_by(*gap + 1)
            }
            Kind::Enumerate(step) => {
                let last = state() + (self.len() - 1) * lit(*step);
                input(0).rev().with(Kind::Enumerate(step.wrapping_neg()), last)
            }
            Kind::Zip => {
                let len = self.len();
                first(0, len).zip(first(1, len))
            }
            Kind::Chain => Self::new(Kind::Chain, unit(), vec![input(1).rev(), input(0).rev()]),
            Kind::Map(_) | Kind::Filter(_) => input(0).rev().with(self.kind, self.state),
            Kind::Flat(f) => {
                let f = f.clone();
                let backwards: Expansion<'a> =
                    Rc::new(move |x, take| f(x, &mut |it| take(it.rev())));
                input(0).rev().with(Kind::Flat(backwards), self.state)
            }
            _ => {
                refuse("a kernel cannot reverse this iterator; reverse what it is made from");
                self
            }
        }
    }

    pub(super) fn next(&self) -> Val<Option<()>> {
        let done = label();
        self.each(Copies::One, &mut |item| done.jump(some(item)));
        done.jump(none());
        done.arrive()
    }

    /// A reference to the next item of a `peekable` iterator.
    pub(super) fn peek(&self) -> Val<Option<()>> {
        if !matches!(self.kind, Kind::Peekable) {
            refuse("only a `peekable` iterator can `peek`");
            return none();
        }
        let peeked = self_by_mut(self.state).retyped::<Option<Option<()>>>();
        peeked.get_or_insert_with(|| self.inputs[0].next()).as_ref()
    }

    /// Traces `body` for the items, as often as it takes.
    pub(super) fn each(&self, copies: Copies, body: &mut dyn FnMut(Untyped)) {
        if let Some(items) = self.counted() {
            let mut turns = with(|tracer| turns(tracer, copies, items));
            while let Some(item) = with(|tracer| turns.next(tracer)) {
                body(Val::traced(|_| item));
            }
            with(|tracer| tracer.arrive(turns.exit));
            return;
        }
        let (state, end) = (self_by_mut(self.state), label());
        let number = deref(state).retyped::<usize>();
        let input = |i: usize, body: &mut dyn FnMut(Untyped)| self.inputs[i].each(copies, body);
        let mut or_end = |item: Val<Option<()>>| {
            if end.unless(item.is_some()) {
                body(item.payload());
            }
        };
        match &self.kind {
            Kind::Source { backwards } => {
                let mut turns = endless();
                while turns.turn() {
                    body(Val::traced(|tracer| {
                        let variable = state.node(tracer);
                        tracer.pull(&variable, *backwards, end.0)
                    }));
                }
            }
            Kind::Unfold(f) => {
                let mut turns = endless();
                while turns.turn() {
                    or_end(f(state, unit()).retyped());
                }
            }
            Kind::Map(f) => input(0, &mut |item| body(f(state, item))),
            Kind::Filter(f) => input(0, &mut |item| {
                let kept = f(state, item).retyped::<Option<()>>();
                when(kept.is_some(), || body(kept.payload()));
            }),
            Kind::While(f) => input(0, &mut |item| or_end(f(state, item).retyped())),
            Kind::TakeWhile(test) => {
                let holds = deref(state).retyped::<bool>();
                end.unless(holds);
                input(0, &mut |item| {
                    assign(self_by_value(test(state, item).retyped()), holds);
                    or_end(read(holds).then_some(item));
                });
            }
            Kind::Flat(f) => {
                if is_borrowed(self.state) {
                    refuse(
                        "a kernel cannot resume a flattened iterator; take all of it in one loop",
                    );
                }
                input(0, &mut |item| f(item, &mut |items| items.each(copies, body)));
            }
            Kind::Take => {
                end.unless(ne(number, lit(0)));
                input(0, &mut |item| {
                    assign(sub(number, lit(1)), number);
                    body(item);
                    end.unless(ne(number, lit(0)));
                });
            }
            Kind::Skip | Kind::StepBy(_) => input(0, &mut |item| {
                let gap = if let Kind::StepBy(gap) = self.kind { gap } else { lit(0) };
                let is_due = eq(number, lit(0));
                assign(choose(is_due, || gap, || sub(number, lit(1))), number);
                when(is_due, || body(item));
            }),
            Kind::Enumerate(step) => input(0, &mut |item| {
                let own = read(number);
                assign(add(own, lit(*step)), number);
                body(pair(own, item).retyped());
            }),
            Kind::Zip => {
                let mut right = self.inputs[1].clone();
                right.change_states(&borrow_mut);
                input(0, &mut |item| or_end(right.next().map(|other| pair(item, other).retyped())));
            }
            Kind::Chain => (0..2).for_each(|i| input(i, body)),
            Kind::Peekable => {
                let peeked = state.retyped::<Option<Option<()>>>().take();
                when(peeked.is_some(), || or_end(peeked.payload()));
                input(0, body);
            }
        }
        end.arrive();
    }
}

fn turns(tracer: &mut Tracer, copies: Copies, items: Iter) -> Turns {
    const FEW: u64 = 32;
    let few = items.last.bits().is_some_and(|last| last < FEW) && items.step.bits().is_some();
    let unroll = match copies {
        Copies::All => Unroll::Fully,
        Copies::AllIfFew if few => Unroll::Fully,
        Copies::One | Copies::AllIfFew => Unroll::IfShort,
        Copies::Count(count) => Unroll::By(count.operand(tracer).bits().unwrap_or_else(|| {
            tracer.refuse("the factor of `#[unroll(..)]` must be known before the launch");
            1
        })),
    };
    Turns::over(tracer, items, unroll)
}

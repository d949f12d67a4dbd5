//! Control flow, as the twin writes it.
//!
//! The twin never jumps itself. It traces each branch that a thread can reach, in a plain `if`,
//! and a `break` or `return` only ends the open block.

use std::marker::PhantomData;

use crate::{
    trace::{LabelId, Tracer, Turns, with},
    val::{Untyped, Val, step},
};

/// A point further on that threads reach with a `T`.
pub struct Label<T>(pub(super) LabelId, PhantomData<Val<T>>);

impl<T> Clone for Label<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Label<T> {}

/// A new label.
pub fn label<T>() -> Label<T> {
    #[inline(never)]
    fn untyped() -> LabelId {
        with(Tracer::label)
    }
    Label(untyped(), PhantomData)
}

impl<T> Label<T> {
    /// Sends the threads that are here to the label.
    pub fn jump(self, value: Val<T>) {
        let _: Untyped = step!([tracer, value; label: LabelId = self.0] {
            let value = value.node(tracer);
            tracer.jump(label, value);
        });
    }

    /// Puts the label here.
    pub fn arrive(self) -> Val<T> {
        step!([tracer; label: LabelId = self.0] tracer.arrive(label))
    }
}

impl Label<()> {
    /// Sends threads to the label unless `condition` holds; says whether any can stay.
    pub fn unless(self, condition: Val<bool>) -> bool {
        with(|tracer| {
            let condition = condition.operand(tracer);
            tracer.jump_unless(self.0, condition)
        })
    }

    /// Puts the label here, and says whether any thread can reach it.
    pub fn reached(self) -> bool {
        self.arrive();
        alive()
    }
}

/// Whether any thread can be here.
pub fn alive() -> bool {
    with(|tracer| tracer.alive())
}

/// `if condition { yes() } else { no() }`.
pub(crate) fn choose<T>(
    condition: Val<bool>,
    yes: impl FnOnce() -> Val<T>,
    no: impl FnOnce() -> Val<T>,
) -> Val<T> {
    let (done, otherwise) = (label(), label());
    if otherwise.unless(condition) {
        done.jump(yes());
    }
    if otherwise.reached() {
        done.jump(no());
    }
    done.arrive()
}

/// `if condition { then() }`.
pub(crate) fn when(condition: Val<bool>, then: impl FnOnce()) {
    let end = label();
    if end.unless(condition) {
        then();
    }
    end.arrive();
}

/// Starts a call.
pub fn enter() {
    with(Tracer::enter);
}

/// Ends a call.
pub fn leave() {
    with(Tracer::leave);
}

/// Ends the threads that are here.
pub fn exit() {
    with(|tracer| tracer.close_block(crate::ir::Terminator::Exit));
}

/// How often a `for` loop's body is copied.
#[derive(Clone, Copy)]
pub enum Copies {
    /// Once for each turn.
    All,
    /// Once for each turn if the turns are few and known, so that arrays can stay in registers.
    AllIfFew,
    /// This often, which must be a constant.
    Count(Val<usize>),
    /// Once.
    One,
}

/// A `loop` or a `while`. It yields each time that its body is to be traced.
pub struct Endless(Turns);

/// Starts one.
pub fn endless() -> Endless {
    Endless(with(Turns::endless))
}

impl Endless {
    /// Whether to trace the body now.
    pub fn turn(&mut self) -> bool {
        with(|tracer| self.0.next(tracer)).is_some()
    }
}

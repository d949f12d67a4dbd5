//! Control flow, as the twin writes it.
//!
//! The twin never jumps itself. It traces each branch that a thread can reach, in a plain `if`,
//! and a `break` or `return` only ends the open block.

use std::marker::PhantomData;

use super::{iter::Iterable, val::Val};
use crate::{
    ir::CheckKind,
    trace::{LabelId, Node, Turns, Unroll, with},
};

/// A point further on that threads reach with a `T`.
pub struct Label<T>(LabelId, PhantomData<Val<T>>);

impl<T> Clone for Label<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Label<T> {}

/// A new label.
pub fn label<T>() -> Label<T> {
    Label(with(|tracer| tracer.label()), PhantomData)
}

impl<T> Label<T> {
    /// Sends the threads that are here to the label.
    pub fn jump(self, value: Val<T>) {
        with(|tracer| {
            let value = value.node(tracer);
            tracer.jump(self.0, value);
        });
    }

    /// Puts the label here.
    pub fn arrive(self) -> Val<T> {
        Val::traced(|tracer| tracer.arrive(self.0))
    }

    /// Puts the label of a call's `return` here, and ends the call.
    pub fn leave(self) -> Val<T> {
        let result = self.arrive();
        with(|tracer| tracer.leave());
        result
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

/// Starts a call, and gives the label of its `return`.
pub fn enter<T>() -> Label<T> {
    with(|tracer| tracer.enter());
    label()
}

/// Ends the threads that are here.
pub fn exit() {
    with(|tracer| tracer.close_block(crate::ir::Terminator::Exit));
}

/// `assert!`.
pub fn assert(condition: Val<bool>, message: &'static str) -> Val<()> {
    Val::effect(|tracer| {
        let ok = condition.operand(tracer);
        tracer.require(ok, CheckKind::Assertion(message.into()));
    })
}

/// How often a `for` loop's body is copied.
pub enum Copies {
    /// Once for each turn.
    All,
    /// This often, which must be a constant.
    Count(Val<usize>),
    /// Once.
    One,
}

/// A loop whose items are `T`. It yields one for each copy of the body.
pub struct Loop<T>(Turns, PhantomData<Val<T>>);

/// `loop` and `while`.
pub fn endless() -> Loop<()> {
    Loop(with(Turns::endless), PhantomData)
}

/// `for`.
pub fn for_each<I: Iterable>(copies: Copies, items: Val<I>) -> Loop<I::Item> {
    let turns = with(|tracer| {
        let unroll = match copies {
            Copies::All => Unroll::Fully,
            Copies::One => Unroll::By(1),
            Copies::Count(count) => Unroll::By(count.operand(tracer).bits().unwrap_or_else(|| {
                tracer.refuse("the factor of `#[unroll(..)]` must be known before the launch");
                1
            })),
        };
        let items = items.iter_of(tracer);
        Turns::over(tracer, items, unroll)
    });
    Loop(turns, PhantomData)
}

impl<T> Loop<T> {
    /// Where `break` and `continue` go.
    pub fn labels<R>(&self) -> (Label<R>, Label<()>) {
        (Label(self.0.exit, PhantomData), Label(self.0.again, PhantomData))
    }
}

impl<T> Iterator for Loop<T> {
    type Item = Val<T>;

    fn next(&mut self) -> Option<Val<T>> {
        let item: Node = with(|tracer| self.0.next(tracer))?;
        Some(Val::traced(|_| item))
    }
}

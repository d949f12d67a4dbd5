//! Control flow, as the twin writes it.
//!
//! The twin never jumps itself. It traces each branch that a thread can reach, in a plain `if`,
//! and a `break` or `return` only ends the open block.

use std::marker::PhantomData;

use super::chain::{Chain, IntoChain, Steps};
use crate::{
    trace::{LabelId, Turns, Unroll, with},
    val::{Untyped, Val, step},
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
    Label(new_label(false), PhantomData)
}

#[inline(never)]
fn new_label(starts_call: bool) -> LabelId {
    with(|tracer| {
        if starts_call {
            tracer.enter();
        }
        tracer.label()
    })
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

    /// Puts the label of a call's `return` here, and ends the call.
    pub fn leave(self) -> Val<T> {
        step!([tracer; label: LabelId = self.0] {
            let result = tracer.arrive(label);
            tracer.leave();
            result
        })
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
    Label(new_label(true), PhantomData)
}

/// Ends the threads that are here.
pub fn exit() {
    with(|tracer| tracer.close_block(crate::ir::Terminator::Exit));
}

/// How often a `for` loop's body is copied.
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

/// A loop whose items are `T`. It yields one for each copy of the body.
pub struct Loop<'a, T>(UntypedLoop<'a>, PhantomData<Val<T>>);

struct UntypedLoop<'a>(Turns, Steps<'a>);

/// `loop` and `while`.
pub fn endless() -> Loop<'static, ()> {
    Loop(UntypedLoop(with(Turns::endless), None), PhantomData)
}

/// `for`.
pub fn for_each<'a, I: IntoChain<'a>>(copies: Copies, items: I) -> Loop<'a, I::Item> {
    let Chain { source, steps, .. } = items.into_chain();
    Loop(UntypedLoop(turns(copies, source), steps), PhantomData)
}

#[inline(never)]
fn turns(copies: Copies, source: Untyped) -> Turns {
    const FEW: u64 = 32;
    with(|tracer| {
        let items = source.iter_of(tracer);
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
    })
}

impl<T> Loop<'_, T> {
    /// Where `break` and `continue` go.
    pub fn labels<R>(&self) -> (Label<R>, Label<()>) {
        (Label(self.0.0.exit, PhantomData), Label(self.0.0.again, PhantomData))
    }
}

impl<T> Iterator for Loop<'_, T> {
    type Item = Val<T>;

    fn next(&mut self) -> Option<Val<T>> {
        self.0.next().map(Val::retyped)
    }
}

impl UntypedLoop<'_> {
    #[inline(never)]
    fn next(&mut self) -> Option<Untyped> {
        let item = with(|tracer| self.0.next(tracer))?;
        let (item, again) = (Val::traced(|_| item), Label(self.0.again, PhantomData));
        Some(self.1.as_mut().map_or(item, |steps| steps(item, again)))
    }
}

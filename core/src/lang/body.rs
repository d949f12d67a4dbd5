//! How an `op!` tells a closure's outline of itself, so that a warm launch can skip its body.

use std::{any::TypeId, marker::PhantomData};

use crate::{
    trace::{Fact, Node, with_notes},
    val::{Untyped, Val},
};

/// Code whose trace depends only on its inputs and on the host's closures that it calls.
#[derive(Clone, Copy)]
pub struct Body {
    /// Whether it has to be run.
    pub runs: bool,
    was_open: bool,
}

/// A parameter or a capture of a body.
#[inline(always)]
pub fn input<T>(value: Val<T>) -> Untyped {
    value.retyped()
}

impl Body {
    /// Comes before the code. The type of `site`, a closure that stands there, tells it from all other
    /// code, generic arguments included.
    #[inline(always)]
    pub fn begin<F>(_site: &F, inputs: &[Untyped]) -> Self {
        Self::of(typeid::of::<F>(), inputs)
    }

    #[inline(never)]
    fn of(site: TypeId, inputs: &[Untyped]) -> Self {
        with_notes(|tracer| {
            let was_open = tracer.outline.is_open;
            if was_open {
                tracer.outline.note((Fact::Body, site));
                inputs.iter().for_each(|input| input.note_use(tracer));
            }
            tracer.outline.is_open = false;
            Self { runs: !tracer.outline.is_skimming(), was_open }
        })
    }

    /// Stands for the result of code that did not run.
    #[inline(always)]
    pub fn skipped<T>(self) -> Val<T> {
        Untyped::NONE.retyped()
    }

    /// Comes after the code.
    #[inline(always)]
    pub fn end<T>(self, result: Val<T>) -> Val<T> {
        self.hand_out(result.retyped()).retyped()
    }

    #[inline(never)]
    fn hand_out(self, result: Untyped) -> Untyped {
        with_notes(|tracer| {
            tracer.outline.reopen(self.was_open);
            match tracer.outline.is_skimming() {
                true => Val::of(tracer, |_| Node::Never),
                false => result,
            }
            .handed_out(tracer)
        })
    }
}

/// Traces a function as a body. It depends only on its type and on these inputs.
#[inline(always)]
pub fn outlined<T>(inputs: &[Untyped], code: impl FnOnce() -> Val<T>) -> Val<T> {
    let body = Body::begin(&code, inputs);
    body.end(if body.runs { code() } else { body.skipped() })
}

/// A place where a body calls one of the host's closures, with its number in that body. A skim calls
/// each in turn, and learns from this which types the body would pass and get.
pub struct CallSite<Values, Output>(pub(super) u32, PhantomData<fn(Values) -> Output>);

impl<Values, Output> CallSite<Values, Output> {
    /// The one of this number.
    #[inline(always)]
    pub fn new(number: u32) -> Self {
        Self(number, PhantomData)
    }
}

impl<Values, Output> Clone for CallSite<Values, Output> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<Values, Output> Copy for CallSite<Values, Output> {}

/// What a capitalised name in an `op!` stands for. If `get` captures something, that is a variable and
/// no constant, and may differ at the next launch.
#[inline(always)]
pub fn constant_name<T, F: FnOnce() -> T>(get: F) -> T {
    if size_of::<F>() > 0 {
        with_notes(|tracer| tracer.outline.is_spoiled = true);
    }
    get()
}

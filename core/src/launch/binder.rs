//! Takes a kernel's arguments on the host, at every launch.
//!
//! Each thread keeps the binder of its last launch, so that a warm launch finds its storage ready.

use std::{
    cell::{Cell, RefCell},
    mem,
    sync::Arc,
};

use super::{Bindings, SliceArg, SliceMutArg, ValueArg, arguments::Bound};
use crate::{
    Element, Result, Val,
    device::{Key, Runtime},
    element::Layout,
    ir::Reg,
    slice::Span,
    trace::{Fragment, Node, Target, Tracer, record},
};

/// A binder that has traced or bound more values than this is not kept, and nor is its memory.
const MOST_KEPT_VALUES: usize = 4096;

thread_local! {
    /// Empty during a launch, so one that starts inside it, or after its panic, makes a new binder.
    static SPARE: Cell<Option<Box<Binder>>> = const { Cell::new(None) };
}

/// Collects a kernel's arguments in the order of its parameters.
#[derive(Default)]
pub struct Binder {
    pub(super) target: Target,
    pub(super) bindings: Bindings,
    pub(super) key: Key,
    tracer: Option<Box<Tracer>>,
    #[allow(clippy::vec_box, reason = "they move to and from `Bound`s, which should stay small")]
    spare_fragments: Vec<Box<Fragment>>,
    traced_values: usize,
}

/// Makes the parameters of a closure that is being traced.
pub struct Parameters(RefCell<Vec<Reg>>);

impl Parameters {
    /// The next parameter.
    pub fn parameter<T: Element>(&self) -> Val<T> {
        Val::traced(|tracer| self.node(tracer, T::LAYOUT))
    }

    fn node(&self, tracer: &mut Tracer, layout: &'static Layout) -> Node {
        Node::build(layout, 0, &mut |_, ty| {
            let reg = tracer.register(ty);
            self.0.borrow_mut().push(reg);
            reg.into()
        })
    }
}

impl Binder {
    /// Lends `work` a binder with no arguments.
    pub(super) fn lend<R>(
        runtime: &Arc<Runtime>,
        target: Target,
        work: impl FnOnce(&mut Self) -> R,
    ) -> R {
        // A launch may come from the destructor of another thread-local, when this one is gone.
        let mut binder = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        (binder.target, binder.bindings.runtime) = (target, Some(runtime.clone()));
        let result = work(&mut binder);
        let bound = binder.bindings.scalars.len() + binder.key.signature.constants.len();
        if bound + binder.traced_values <= MOST_KEPT_VALUES {
            binder.clear();
            let _ = SPARE.try_with(|spare| spare.set(Some(binder)));
        }
        result
    }

    /// Lets go of the device and its buffers.
    fn clear(&mut self) {
        self.bindings.clear();
        self.key.signature.constants.clear();
        while let Some(argument) = self.key.signature.arguments.pop() {
            if let Bound::Closure(fragment) = argument {
                self.spare_fragments.push(fragment);
            }
        }
        self.traced_values = 0;
    }

    pub(super) fn push(&mut self, argument: Bound) {
        self.key.signature.arguments.push(argument);
    }

    /// A parameter that is taken by value.
    pub fn value<T: ValueArg>(&mut self, value: &T) -> Result<()> {
        value.bind(self);
        Ok(())
    }

    /// A `&[T]`.
    pub fn slice<T>(&mut self, name: &'static str, slice: impl SliceArg<T>) -> Result<()> {
        let (span, writable) = slice.span()?;
        self.span(name, span, writable)
    }

    /// A `&mut [T]`.
    pub fn slice_mut<T>(&mut self, name: &'static str, slice: impl SliceMutArg<T>) -> Result<()> {
        self.span(name, slice.span()?, true)
    }

    fn span(&mut self, name: &'static str, span: Span, writable: bool) -> Result<()> {
        let (buffer, len) = self.bindings.push_span(name, span, writable)?;
        self.push(Bound::Slice { buffer, len });
        Ok(())
    }

    /// A closure, which `call` calls once.
    pub fn closure<R: Element>(&mut self, call: impl FnOnce(&Parameters) -> Val<R>) -> Result<()> {
        let (tracer, mut fragment) = self.start_closure();
        let parameters = Parameters(mem::take(&mut fragment.parameters).into());
        let (tracer, result) = record(tracer, || call(&parameters));
        fragment.parameters = parameters.0.into_inner();
        self.finish_closure(tracer, fragment, result.retyped(), R::LAYOUT)
    }

    fn start_closure(&mut self) -> (Box<Tracer>, Box<Fragment>) {
        let mut tracer = self.tracer.take().unwrap_or_default();
        let mut fragment = self.spare_fragments.pop().unwrap_or_default();
        fragment.start(&mut tracer, self.target);
        mem::swap(&mut self.bindings, &mut tracer.bindings);
        (tracer, fragment)
    }

    fn finish_closure(
        &mut self,
        mut tracer: Box<Tracer>,
        mut fragment: Box<Fragment>,
        result: Val<()>,
        layout: &Layout,
    ) -> Result<()> {
        if !tracer.calls.is_empty() {
            // What the panic cut short may have been a bounds check.
            tracer
                .abandon("a closure caught a panic from an `op!`; let the panic reach the launch");
        }
        let result = result.node(&mut tracer);
        self.traced_values += tracer.values.len() + tracer.code.registers.len();
        fragment.finish(&mut tracer, &result, layout);
        self.push(Bound::Closure(fragment));
        mem::swap(&mut self.bindings, &mut tracer.bindings);
        self.tracer.insert(tracer).error.take().map_or(Ok(()), Err)
    }
}

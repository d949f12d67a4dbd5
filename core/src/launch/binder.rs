//! Takes a kernel's arguments on the host, at every launch.
//!
//! Each thread keeps the binder of its last launch, so that a warm launch finds its storage ready.

use std::{
    cell::{Cell, RefCell},
    mem,
    sync::Arc,
};

use super::{SliceArg, SliceMutArg, ValueArg};
use crate::{
    Element, Result, Val,
    device::Key,
    element::AnyElement,
    ir::{InstBuilder, Operand, Reg},
    layout::Layout,
    runtime::{Bindings, Runtime, Span},
    trace::{Bound, BoundSlice, Fragment, Recording, Target, Tracer},
    val::{Untyped, step},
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
pub struct Parameters {
    registers: RefCell<Vec<Reg>>,
    fragment: Box<Fragment>,
    recording: Recording,
}

impl Parameters {
    /// The next parameter.
    pub fn parameter<T: Element>(&self) -> Val<T> {
        step!([tracer; all: &Parameters = self, layout: &'static Layout = T::LAYOUT] {
            tracer.build(layout, 0, &mut |tracer, _, ty| {
                let reg = tracer.register(ty);
                all.registers.borrow_mut().push(reg);
                reg.into()
            })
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
        self.key.signature.types.clear();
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

    #[inline(never)]
    pub(super) fn scalars(&mut self, value: AnyElement<'_>) {
        let first = self.bindings.push_value(value);
        self.push(Bound::Value(first));
    }

    #[inline(never)]
    pub(super) fn constant(&mut self, value: AnyElement<'_>) {
        let constants = &mut self.key.signature.constants;
        let start = constants.len();
        value.visit_bits(|ty, bits| constants.push(Operand::constant(ty, bits)));
        let leaves = start..constants.len();
        self.push(Bound::Constant(leaves));
    }

    /// The type arguments of a precompiled kernel.
    pub fn types(&mut self, types: &[&'static Layout]) {
        self.key.signature.types.extend(types);
    }

    /// A parameter that is taken by value.
    pub fn value<T: ValueArg>(&mut self, value: &T) -> Result<()> {
        value.bind(self);
        Ok(())
    }

    /// A `&[T]`.
    pub fn slice<T>(&mut self, name: &'static str, slice: impl SliceArg<T>) -> Result<()> {
        self.span(name, slice.span()?, slice.limit()?)
    }

    /// A `&mut [T]`.
    pub fn slice_mut<T>(&mut self, name: &'static str, slice: impl SliceMutArg<T>) -> Result<()> {
        self.span(name, (slice.span()?, true), slice.limit()?)
    }

    fn span(&mut self, name: &'static str, span: (Span, bool), limit: Option<Span>) -> Result<()> {
        let slice = BoundSlice::new(&mut self.bindings, name, span, limit)?;
        self.push(Bound::Slice(slice));
        Ok(())
    }

    /// A closure, which `call` calls once.
    pub fn closure<R: Element>(&mut self, call: impl FnOnce(&Parameters) -> Val<R>) -> Result<()> {
        let parameters = self.start_closure();
        let result = call(&parameters);
        self.finish_closure(parameters, result.retyped(), R::LAYOUT)
    }

    #[inline(never)]
    fn start_closure(&mut self) -> Parameters {
        let mut tracer = self.tracer.take().unwrap_or_default();
        let mut fragment = self.spare_fragments.pop().unwrap_or_default();
        fragment.start(&mut tracer, self.target);
        mem::swap(&mut self.bindings, &mut tracer.bindings);
        let registers = mem::take(&mut fragment.parameters).into();
        Parameters { registers, fragment, recording: Recording::start(tracer) }
    }

    #[inline(never)]
    fn finish_closure(
        &mut self,
        parameters: Parameters,
        result: Untyped,
        layout: &Layout,
    ) -> Result<()> {
        let Parameters { registers, mut fragment, recording } = parameters;
        let mut tracer = recording.stop();
        fragment.parameters = registers.into_inner();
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

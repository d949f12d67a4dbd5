//! Takes a kernel's arguments on the host, at every launch.
//!
//! Each thread keeps the binder of its last launch, so that a warm launch finds its storage ready.

use std::{
    cell::{Cell, RefCell},
    mem, ptr,
    sync::Arc,
};

use rustc_hash::FxHashMap;

use super::{SliceArg, SliceMutArg, ValueArg};
use crate::{
    Element, Result, Stored, Val,
    device::{AnySlice, Key},
    element::AnyElement,
    ir::{InstBuilder, Reg},
    layout::Layout,
    runtime::{Bindings, Runtime},
    trace::{Bound, BoundSlice, Fact, Fragment, Mode, Recording, Target, Tracer, Words},
    val::Untyped,
};

/// A binder that has traced or bound more values than this is not kept, and nor is its memory.
const MOST_KEPT_VALUES: usize = 4096;

/// A thread forgets all its outlines when it has this many.
const MOST_OUTLINES: usize = 2048;

thread_local! {
    /// Empty during a launch, so one that starts inside it, or after its panic, makes a new binder.
    static SPARE: Cell<Option<Box<Binder>>> = const { Cell::new(None) };
}

/// Collects a kernel's arguments in the order of its parameters.
#[derive(Default)]
pub struct Binder {
    pub(super) target: Target,
    pub(super) bindings: Box<Bindings>,
    pub(super) key: Key,
    tracer: Option<Box<Tracer>>,
    /// Each is the only handle.
    spare_fragments: Vec<Arc<Fragment>>,
    /// The code of closures, by their outlines, and the outline of the last skim.
    known: FxHashMap<Words, Arc<Fragment>>,
    skimmed: Words,
    traced_values: usize,
}

/// Makes the parameters of a closure that is being traced.
pub struct Parameters {
    registers: RefCell<Vec<Reg>>,
    recording: Recording,
}

impl Parameters {
    /// The next parameter.
    pub fn parameter<T: Element>(&self) -> Val<T> {
        self.of(T::LAYOUT).retyped()
    }

    #[inline(never)]
    fn of(&self, layout: &'static Layout) -> Untyped {
        Val::noted(
            &[],
            |_| ptr::from_ref(layout),
            |tracer, _| {
                tracer.build(layout, 0, &mut |tracer, _, ty| {
                    let reg = tracer.register(ty);
                    self.registers.borrow_mut().push(reg);
                    reg.into()
                })
            },
        )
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
        let bound = binder.bindings.scalars.len() + binder.key.signature.constants.len() / 8;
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
            if let Bound::Closure(fragment) = argument
                && Arc::strong_count(&fragment) == 1
            {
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
        constants.resize(start + value.layout.size, 0);
        value.write_for_device(&mut constants[start..]);
        self.push(Bound::Constant(start));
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
    pub fn slice<T: Stored>(&mut self, name: &'static str, slice: impl SliceArg<T>) -> Result<()> {
        self.any_slice(name, slice.untyped(), slice.limit(), T::STORED)
    }

    /// A `&mut [T]`.
    pub fn slice_mut<T: Stored>(
        &mut self,
        name: &'static str,
        slice: impl SliceMutArg<T>,
    ) -> Result<()> {
        self.any_slice(name, (slice.untyped(), true), slice.limit(), T::STORED)
    }

    #[inline(never)]
    fn any_slice(
        &mut self,
        name: &'static str,
        slice: (AnySlice<'_>, bool),
        limit: Option<AnySlice<'_>>,
        item: &'static Layout,
    ) -> Result<()> {
        let slice = BoundSlice::new(&mut self.bindings, name, slice, limit, item)?;
        self.push(Bound::Slice(slice));
        Ok(())
    }

    /// A closure, which `call` calls once.
    pub fn closure_once<R: Element>(
        &mut self,
        call: impl FnOnce(&Parameters) -> Val<R>,
    ) -> Result<()> {
        let (fragment, parameters) = self.start_trace(Mode::Plain);
        let result = call(&parameters);
        self.finish_trace(fragment, parameters, result.retyped(), R::LAYOUT)
    }

    /// A closure that may be called again, and so is skimmed first.
    pub fn closure<R: Element>(&mut self, call: impl Fn(&Parameters) -> Val<R>) -> Result<()> {
        self.skim_or_trace(&|parameters| call(parameters).retyped(), R::LAYOUT)
    }

    #[inline(never)]
    fn skim_or_trace(
        &mut self,
        call: &dyn Fn(&Parameters) -> Untyped,
        layout: &'static Layout,
    ) -> Result<()> {
        let (counts, mut tracer) = (self.bindings.counts(), self.tracer.take().unwrap_or_default());
        tracer.start_skim();
        let parameters = self.activate(tracer, Vec::new());
        let result = call(&parameters);
        let mut tracer = parameters.recording.stop();
        let is_whole = self.deactivate(&mut tracer, result, layout);
        mem::swap(&mut self.skimmed, &mut tracer.outline.words);
        self.tracer = Some(tracer);
        if is_whole && let Some(known) = self.known.get(&self.skimmed) {
            self.push(Bound::Closure(known.clone()));
            return Ok(());
        }
        self.bindings.truncate(counts);
        let (fragment, parameters) =
            self.start_trace(if is_whole { Mode::Tracing } else { Mode::Plain });
        let result = call(&parameters);
        self.finish_trace(fragment, parameters, result, layout)
    }

    fn activate(&mut self, mut tracer: Box<Tracer>, registers: Vec<Reg>) -> Parameters {
        mem::swap(&mut self.bindings, &mut tracer.bindings);
        Parameters { registers: registers.into(), recording: Recording::start(tracer) }
    }

    /// Takes the arguments back and ends the outline, and says whether that describes the closure.
    fn deactivate(
        &mut self,
        tracer: &mut Tracer,
        result: Untyped,
        layout: &'static Layout,
    ) -> bool {
        mem::swap(&mut self.bindings, &mut tracer.bindings);
        tracer.outline.note((
            Fact::End,
            ptr::from_ref(layout),
            self.bindings.counts(),
            self.target,
        ));
        result.note_use(tracer);
        tracer.outline.is_open && !tracer.outline.is_spoiled && tracer.error.is_none()
    }

    #[inline(never)]
    fn start_trace(&mut self, mode: Mode) -> (Arc<Fragment>, Parameters) {
        let mut tracer = self.tracer.take().unwrap_or_default();
        let mut fragment = self.spare_fragments.pop().unwrap_or_default();
        let own = Arc::make_mut(&mut fragment);
        own.start(&mut tracer, self.target, mode);
        let parameters = self.activate(tracer, mem::take(&mut own.parameters));
        (fragment, parameters)
    }

    #[inline(never)]
    fn finish_trace(
        &mut self,
        mut fragment: Arc<Fragment>,
        Parameters { registers, recording }: Parameters,
        result: Untyped,
        layout: &'static Layout,
    ) -> Result<()> {
        let (mut tracer, own) = (recording.stop(), Arc::make_mut(&mut fragment));
        own.parameters = registers.into_inner();
        if !tracer.calls.is_empty() {
            // What the panic cut short may have been a bounds check.
            tracer
                .abandon("a closure caught a panic from an `op!`; let the panic reach the launch");
        }
        let node = result.node(&mut tracer);
        self.traced_values += tracer.values.len() + tracer.code.registers.len();
        own.finish(&mut tracer, &node, layout);
        // An outline that a skim does not give would never be looked up.
        if self.deactivate(&mut tracer, result, layout) && tracer.outline.words == self.skimmed {
            if self.known.len() == MOST_OUTLINES {
                self.known.clear();
            }
            self.known.insert(self.skimmed.clone(), fragment.clone());
        }
        self.push(Bound::Closure(fragment));
        self.tracer.insert(tracer).error.take().map_or(Ok(()), Err)
    }
}

//! Takes a kernel's arguments on the host, at every launch.

use std::cell::RefCell;

use super::{Bindings, SliceArg, SliceMutArg, ValueArg, arguments::Bound};
use crate::{
    Element, Result, Val,
    ir::Reg,
    slice::Span,
    trace::{Fragment, Node, Target, Tracer, record},
};

/// Collects a kernel's arguments in the order of its parameters.
pub struct Binder {
    target: Target,
    pub(super) bindings: Bindings,
    pub(super) arguments: Vec<Bound>,
}

/// Makes the parameters of a closure that is being traced.
pub struct Parameters(RefCell<Vec<Reg>>);

impl Parameters {
    /// The next parameter.
    pub fn parameter<T: Element>(&self) -> Val<T> {
        Val::traced(|tracer| {
            Node::build(T::LAYOUT, 0, &mut |_, ty| {
                let reg = tracer.register(ty);
                self.0.borrow_mut().push(reg);
                reg.into()
            })
        })
    }
}

impl Binder {
    pub(super) fn new(target: Target, bindings: Bindings) -> Self {
        Self { target, bindings, arguments: Vec::new() }
    }

    pub(super) fn finish(self) -> (Bindings, Vec<Bound>) {
        (self.bindings, self.arguments)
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
        self.arguments.push(Bound::Slice { buffer, len });
        Ok(())
    }

    /// A closure, which `call` calls once.
    pub fn closure<R: Element>(&mut self, call: impl FnOnce(&Parameters) -> Val<R>) -> Result<()> {
        let mut tracer = Tracer::new(self.target, std::mem::take(&mut self.bindings));
        tracer.captures = true;
        let parameters = Parameters(RefCell::default());
        let (mut tracer, result) = record(tracer, || call(&parameters));
        let result = result.node(&mut tracer);
        let fragment = Fragment::take(&mut tracer, parameters.0.into_inner(), &result, R::LAYOUT);
        self.arguments.push(Bound::Closure(fragment));
        self.bindings = tracer.bindings;
        tracer.error.map_or(Ok(()), Err)
    }
}

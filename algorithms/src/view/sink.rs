//! How an algorithm reaches the memory of a writable view.

use warpsafe::{DeviceSliceMut, Result, prelude::*};

use crate::{
    check::same_len,
    kernels::{input::Reads, transfer::transfer},
    prelude::*,
    seal::Private,
};

/// Memory that kernels write through closures. Its names differ from those of [`View`], which
/// the same types implement.
pub trait Sink {
    /// The elements.
    type Item: Element;
    /// The backend of the device.
    type Backend: Backend;

    /// The device that it lives on.
    fn home(&self) -> &Device<Self::Backend>;

    /// The number of elements, or what is wrong with the view.
    fn room(&self) -> Result<usize>;

    /// Finds on the device whatever would make a write fault, before anything is written.
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// If two of its elements may lie in one place, how many places there are.
    fn collides_among(&self) -> Option<usize> {
        None
    }

    /// Whether neighbours lie apart, or backwards.
    fn lies_apart(&self) -> bool {
        false
    }

    /// Has threads race wherever two do, for a checker to see. An algorithm's own thread may write both.
    fn probe(&self) -> Result<()> {
        Ok(())
    }

    /// It as a slice, if it is one.
    fn contiguous(&mut self) -> Option<DeviceSliceMut<'_, Self::Item, Self::Backend>> {
        None
    }

    /// Traces the read of one element.
    ///
    /// # Safety
    ///
    /// On the device, `index` is below the length.
    unsafe fn load(&self, index: Val<usize>) -> Val<Self::Item>;

    /// Traces the write of one element.
    ///
    /// # Safety
    ///
    /// On the device, `index` is below the length. No other host thread has this view.
    unsafe fn store(&self, index: Val<usize>, value: Val<Self::Item>) -> Val<()>;
}

/// Writes each element of `source`, which is the `argument`, to an equally long sink that is the
/// caller's own.
pub(super) fn overwrite<S: Sink>(
    sink: &S,
    argument: &'static str,
    source: &impl View<Item = S::Item, Backend = S::Backend>,
) -> Result<()> {
    same_len(sink.room()?, argument, source.checked_len()?)?;
    sink.validate()?;
    write_valid(sink, source)
}

/// [`overwrite`] for a sink that has been validated.
pub(super) fn write_valid<S: Sink>(
    sink: &S,
    source: &impl View<Item = S::Item, Backend = S::Backend>,
) -> Result<()> {
    same_len(sink.room()?, "source", source.checked_len()?)?;
    // SAFETY: the kernel puts only indices below the length.
    let put = &|index, value| unsafe { sink.store(index, value) };
    transfer(input!(source), put, sink.collides_among())
}

/// A sink as a kernel's closure, once it is known to be valid and `len` long, or else the `argument` is
/// blamed.
///
/// # Safety
///
/// The kernel calls it only with indices below `len`, and no other host thread has the sink.
pub(crate) unsafe fn output<'a, S: Sink>(
    sink: &'a S,
    argument: &'static str,
    len: usize,
) -> Result<impl Fn(Val<usize>, Val<S::Item>) -> Val<()> + use<'a, S>> {
    same_len(len, argument, sink.room()?)?;
    sink.validate()?;
    if sink.collides_among().is_some() && sink.home().capabilities().is_checker() {
        sink.probe()?;
    }
    // SAFETY: the caller promises it.
    Ok(move |index, value| unsafe { sink.store(index, value) })
}

/// [`ViewMut::assign`] for an `_into` form, which blames `out` for another length.
pub(crate) fn write_out<V: View>(
    view: V,
    mut out: impl ViewMut<Item = V::Item, Backend = V::Backend>,
) -> Result<()> {
    let sink = out.sink(Private);
    same_len(view.checked_len()?, "out", sink.room()?)?;
    overwrite(&sink, "out", &view)
}

/// Lets `work` change a view as a slice, through a copy if it is not one.
pub(crate) fn as_slice<V: ViewMut + ?Sized>(
    view: &mut V,
    work: impl FnOnce(DeviceSliceMut<'_, V::Item, V::Backend>) -> Result<()>,
) -> Result<()> {
    let mut sink = view.sink(Private);
    if let Some(slice) = sink.contiguous() {
        return work(slice);
    }
    sink.validate()?;
    let mut copy = Reading(&sink).to_device_vec()?;
    work(copy.slice_mut(..))?;
    write_valid(&sink, &copy.slice(..))
}

/// A sink's elements as a view.
pub(crate) struct Reading<'a, S>(pub(crate) &'a S);

impl<S: Sink> View for Reading<'_, S> {
    type Item = S::Item;
    type Backend = S::Backend;

    fn reads(&self, _: Private) -> Reads {
        Reads::of::<S::Item>().apart_if(self.0.lies_apart())
    }

    fn device(&self) -> &Device<S::Backend> {
        self.0.home()
    }

    fn checked_len(&self) -> Result<usize> {
        self.0.room()
    }

    unsafe fn item(&self, index: Val<usize>, _: Private) -> Val<S::Item> {
        // SAFETY: the length is the same.
        unsafe { self.0.load(index) }
    }
}

impl<S: Sink> Sink for &S {
    type Item = S::Item;
    type Backend = S::Backend;

    fn home(&self) -> &Device<S::Backend> {
        S::home(self)
    }

    fn room(&self) -> Result<usize> {
        S::room(self)
    }

    fn validate(&self) -> Result<()> {
        S::validate(self)
    }

    fn collides_among(&self) -> Option<usize> {
        S::collides_among(self)
    }

    fn lies_apart(&self) -> bool {
        S::lies_apart(self)
    }

    fn probe(&self) -> Result<()> {
        S::probe(self)
    }

    unsafe fn load(&self, index: Val<usize>) -> Val<S::Item> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { S::load(self, index) }
    }

    unsafe fn store(&self, index: Val<usize>, value: Val<S::Item>) -> Val<()> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { S::store(self, index, value) }
    }
}

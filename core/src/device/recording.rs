//! Work that is recorded once and run many times.

use std::fmt;

use crate::{
    Backend, Device, DeviceSlice, DeviceSliceMut, DeviceVec, Element, PinnedVec, Result,
    runtime::{Script, Span},
};

/// Launches, algorithms, fills and copies that one call runs again, from [`Device::record`].
///
/// It keeps the memory that it uses allocated. Dropping it waits for the device.
pub struct Recording(Script);

impl<B: Backend> Device<B> {
    /// Takes down what this thread does on the device during `work`, and runs none of it.
    ///
    /// Host values, lengths and each vector's memory are fixed as they are now. What should change
    /// from replay to replay must lie in a vector.
    ///
    /// ```
    /// # fn shift(device: &warpsafe_core::Device) -> warpsafe_core::Result<()> {
    /// let (mut from, mut to) = (device.upload(&[1, 2])?, device.zeros(2)?);
    /// let mut copy = device.record(|| to.copy_from(from.slice(..)))?;
    /// from.set(0, 7)?;
    /// copy.replay((&from, &mut to))?;
    /// assert_eq!(to.to_vec()?, [7, 2]);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// That of `work`. In there, a call that would wait for the device gives
    /// [`Error::NotRecordable`](crate::Error::NotRecordable).
    pub fn record(&self, work: impl FnOnce() -> Result<()>) -> Result<Recording> {
        self.runtime().record(work).map(Recording)
    }

    /// Whether this thread is inside [`record`](Self::record), where nothing may wait.
    pub fn is_recording(&self) -> bool {
        self.runtime().is_recording()
    }
}

impl Recording {
    /// Runs the work after the device's earlier work. On CUDA it is one launch of a graph.
    ///
    /// The `operands` borrow each vector that the work uses and that has not been dropped, in any
    /// order: with `&mut` if the work writes it. So no replay changes what other code is looking at.
    ///
    /// # Errors
    ///
    /// [`Error::WrongOperands`](crate::Error::WrongOperands) and
    /// [`Error::LoanEnded`](crate::Error::LoanEnded), before anything runs. A fault is reported as
    /// that of one launch: it ends the replay, and marks every vector that the replay writes.
    pub fn replay(&mut self, operands: impl Operands) -> Result<()> {
        let mut lent = Vec::new();
        operands.lend(&mut lent)?;
        self.0.replay(&lent)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "recording of {} steps", self.0.len())
    }
}

/// The vectors of a [replay](Recording::replay): a reference to a [`DeviceVec`] or a [`PinnedVec`], a
/// slice, or a tuple, array or `Vec` of such. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "a replay cannot borrow a `{Self}`",
    note = "pass a tuple of `&vector` and `&mut vector`"
)]
pub trait Operands {
    /// Adds each vector, and whether it is borrowed exclusively.
    #[doc(hidden)]
    fn lend(&self, lent: &mut Vec<(Span, bool)>) -> Result<()>;
}

macro_rules! memory {
    ($([$($backend:ident)?] $memory:ty: $is_exclusive:literal, |$it:ident| $span:expr;)*) => {$(
        impl<T: Element, $($backend: Backend)?> Operands for $memory {
            fn lend(&self, lent: &mut Vec<(Span, bool)>) -> Result<()> {
                let $it = self;
                lent.push(($span?, $is_exclusive));
                Ok(())
            }
        }
    )*};
}

memory! {
    [B] &DeviceVec<T, B>: false, |it| it.slice(..).to_span();
    [B] &mut DeviceVec<T, B>: true, |it| it.slice(..).to_span();
    [B] DeviceSlice<'_, T, B>: false, |it| it.to_span();
    [B] DeviceSliceMut<'_, T, B>: true, |it| it.slice(..).to_span();
    [B] &mut DeviceSliceMut<'_, T, B>: true, |it| it.slice(..).to_span();
    [] &PinnedVec<T>: false, |it| it.span(..);
    [] &mut PinnedVec<T>: true, |it| it.span(..);
}

impl<O: Operands, const N: usize> Operands for [O; N] {
    fn lend(&self, lent: &mut Vec<(Span, bool)>) -> Result<()> {
        self.iter().try_for_each(|operand| operand.lend(lent))
    }
}

impl<O: Operands> Operands for Vec<O> {
    fn lend(&self, lent: &mut Vec<(Span, bool)>) -> Result<()> {
        self.iter().try_for_each(|operand| operand.lend(lent))
    }
}

macro_rules! tuple {
    ($($name:ident $index:tt),*) => {
        impl<$($name: Operands),*> Operands for ($($name,)*) {
            fn lend(&self, _lent: &mut Vec<(Span, bool)>) -> Result<()> {
                $(self.$index.lend(_lent)?;)*
                Ok(())
            }
        }
    };
}

crate::element::for_tuples!(tuple);

//! More than one queue on a device.

use std::{fmt, sync::Arc};

use crate::{
    Backend, Device, Result,
    backend::{self, StreamId},
    runtime::Runtime,
};

/// A queue of a device, whose work may overlap with that of the others.
///
/// Uses of the same elements still take effect in the order of the calls, whatever their streams. So
/// a stream changes only the speed of a program. A backend with one queue runs all work in turn.
pub struct Stream {
    runtime: Arc<Runtime>,
    id: StreamId,
}

/// The place after some of a stream's work, from [`Device::event`].
#[derive(Clone)]
pub struct Event {
    /// None if the backend has one queue.
    place: Option<Arc<dyn backend::Event>>,
    runtime: Arc<Runtime>,
}

impl<B: Backend> Device<B> {
    /// A new stream.
    ///
    /// ```
    /// # fn overlap(device: &warpsafe_core::Device) -> warpsafe_core::Result<()> {
    /// let (stream, mut values) = (device.stream()?, device.zeros::<u32>(3)?);
    /// stream.run(|| values.fill(7))?;
    /// assert_eq!(values.to_vec()?, [7; 3]);
    /// # Ok(())
    /// # }
    /// ```
    pub fn stream(&self) -> Result<Stream> {
        Ok(Stream { id: self.runtime().open_stream()?, runtime: self.runtime().clone() })
    }

    /// The place after the work so far on this thread's stream: that of the enclosing
    /// [`Stream::run`], or else the main one.
    pub fn event(&self) -> Result<Event> {
        let runtime = self.runtime().clone();
        runtime.refuse_in_recording("an event")?;
        let place = self.backend().streams().map(|it| it.event(runtime.stream())).transpose()?;
        Ok(Event { place, runtime })
    }

    /// Puts the later work of this thread's stream after an event, which may be another device's.
    pub fn follow(&self, event: &Event) -> Result<()> {
        self.runtime().refuse_in_recording("an event")?;
        match (self.backend().streams(), &event.place) {
            (Some(streams), Some(place)) => streams.follow(self.runtime().stream(), &**place),
            _ if Arc::ptr_eq(self.runtime(), &event.runtime) => Ok(()),
            _ => event.wait(),
        }
    }
}

impl Stream {
    /// Sends to this stream the launches, algorithms, replays, fills and copies that this thread
    /// starts on its device during `work`. Transfers that block, such as `upload` and `to_vec`, stay
    /// on the main stream.
    pub fn run<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.runtime.refuse_in_recording("another stream")?;
        self.runtime.on_stream(self.id, work)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.runtime.close_stream(self.id);
    }
}

impl Event {
    /// Blocks until the work before it has run. That work's faults are left to whatever reads its
    /// results, and to [`Device::synchronize`].
    pub fn wait(&self) -> Result<()> {
        self.runtime.refuse_in_recording("a wait for an event")?;
        self.place.as_ref().map_or_else(|| self.runtime.wait(), |place| place.wait())
    }

    /// Whether that work has run. It blocks only on a backend that queues work but has no streams.
    pub fn is_done(&self) -> Result<bool> {
        self.place.as_ref().map_or_else(|| self.wait().map(|()| true), |place| place.is_done())
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stream {} of {}", self.id.0, self.runtime.name())
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "event on {}", self.runtime.name())
    }
}

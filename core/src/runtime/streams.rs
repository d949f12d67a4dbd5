//! Which stream a thread's work goes to, and what it waits for there.

use std::{cell::RefCell, sync::Arc};

use super::{
    Runtime,
    order::{Access, Driver, Point, Uses},
};
use crate::{
    Error, Result,
    backend::{Event, StreamId, Streams},
};

thread_local! {
    /// The number of the device and the stream of each [`Runtime::on_stream`] that is running.
    static SCOPES: RefCell<Vec<(u64, StreamId)>> = const { RefCell::new(Vec::new()) };
}

impl Driver for dyn Streams {
    type Event = Arc<dyn Event>;
    type Error = Error;

    fn open(&self) -> Result<()> {
        Streams::open(self).map(drop)
    }

    fn event(&self, stream: usize) -> Result<Self::Event> {
        Streams::event(self, StreamId(stream))
    }

    fn follow(&self, stream: usize, event: &Self::Event) -> Result<()> {
        Streams::follow(self, StreamId(stream), &**event)
    }
}

impl Runtime {
    /// The streams, once there is anything to order.
    pub(super) fn counted_streams(&self) -> Option<&(dyn Streams + 'static)> {
        self.order.is_counting().then(|| self.backend.streams())?
    }

    /// A stream of the caller's own, or the main one if the backend has no other.
    pub(crate) fn open_stream(&self) -> Result<StreamId> {
        self.backend.streams().map_or(Ok(0), |streams| self.order.open(streams)).map(StreamId)
    }

    pub(crate) fn close_stream(&self, stream: StreamId) {
        self.order.close(stream.0);
    }

    /// The stream that this thread's work goes to.
    pub(crate) fn stream(&self) -> StreamId {
        if !self.order.is_counting() {
            return StreamId::MAIN;
        }
        let find = |scopes: &RefCell<Vec<(u64, _)>>| {
            Some(scopes.borrow().iter().rfind(|scope| scope.0 == self.number)?.1)
        };
        SCOPES.try_with(find).ok().flatten().unwrap_or_default()
    }

    /// Sends what this thread does in `work` to a stream.
    pub(crate) fn on_stream<R>(&self, stream: StreamId, work: impl FnOnce() -> R) -> R {
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                _ = SCOPES.try_with(|scopes| scopes.borrow_mut().pop());
            }
        }
        _ = SCOPES.try_with(|scopes| scopes.borrow_mut().push((self.number, stream)));
        let _leave = Leave;
        work()
    }

    /// Calls `queue` once the stream is after the other streams' uses that conflict with these
    /// accesses. It gives the point after the work too.
    pub(super) fn ordered<'a, R>(
        &self,
        stream: StreamId,
        accesses: impl Iterator<Item = Access<'a>> + Clone,
        queue: impl FnOnce() -> Result<R>,
    ) -> (Result<R>, Point) {
        let streams = self.counted_streams();
        match streams.map_or(Ok(()), |it| self.order.before(it, stream.0, accesses.clone())) {
            // A call that fails may have queued a part of its work.
            Ok(()) => (queue(), self.order.after(stream.0, accesses)),
            Err(error) => (Err(error), Point::default()),
        }
    }

    /// The uses of memory that a stream's work so far may have used in an earlier life.
    pub(super) fn inherited_uses(&self, stream: StreamId) -> Uses {
        let uses = Uses::default();
        self.order.after(stream.0, [uses.whole(true)].into_iter());
        uses
    }

    /// Blocks until these points have been reached.
    pub(super) fn wait_for(&self, points: Vec<Point>) -> Result<()> {
        let Some(streams) = self.counted_streams() else { return Ok(()) };
        points.into_iter().try_for_each(|point| self.order.event(streams, point)?.wait())
    }
}

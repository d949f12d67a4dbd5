//! Events, and streams whose work goes into a graph.

use std::time::Instant;

use crate::{
    call::Call,
    errors::{Code, Outcome, fail, require},
    graph::{Graph, Node},
    order::{Clock, LEGACY},
    work::Work,
};

// The modes of a capture, and of a thread.
const GLOBAL: u64 = 0;
const RELAXED: u64 = 2;

pub(crate) struct Capture {
    /// The stream and the thread that began it.
    stream: u64,
    thread: u64,
    mode: u64,
    pub(crate) is_spoiled: bool,
}

/// A graph that is being captured, and the nodes that the next one depends on.
#[derive(Clone)]
pub(crate) struct Frontier {
    pub(crate) graph: u64,
    pub(crate) nodes: Vec<usize>,
}

impl Call<'_> {
    pub(crate) fn frontier(&mut self, stream: u64) -> &mut Option<Frontier> {
        &mut self.device.order.streams.entry(stream).or_default().capture
    }

    fn spoil<T>(&mut self, graph: u64, code: Code, reason: &str) -> Outcome<T> {
        self.device.captures.entry(graph).and_modify(|it| it.is_spoiled = true);
        fail(code, reason)
    }

    /// Whether a stream's next work is captured. It fails if the stream can take none.
    pub(crate) fn is_capturing(&mut self, stream: u64) -> Outcome<bool> {
        if self.device.captures.is_empty() {
            return Ok(false);
        }
        let blocking = self.device.order.streams.values().filter(|it| !it.is_non_blocking);
        if let Some(graph) =
            blocking.filter_map(|it| Some(it.capture.as_ref()?.graph)).find(|_| stream == LEGACY)
        {
            return self.spoil(
                graph,
                Code::CAPTURE_IMPLICIT,
                "the default stream would wait for one that is being captured",
            );
        }
        let Some(graph) = self.frontier(stream).as_ref().map(|it| it.graph) else {
            return Ok(false);
        };
        require(!self.device.captures[&graph].is_spoiled, Code::CAPTURE_INVALIDATED, || {
            "an earlier call has spoiled the capture".into()
        })?;
        Ok(true)
    }

    /// For a call that waits for a stream.
    pub(crate) fn refuse_captured(&mut self, stream: u64) -> Outcome {
        self.is_capturing(stream)?;
        match self.frontier(stream).as_ref().map(|it| it.graph) {
            Some(graph) => {
                self.spoil(graph, Code::CAPTURE_UNSUPPORTED, "its stream is being captured")
            }
            None => Ok(()),
        }
    }

    /// For a call that a graph cannot hold, such as `cudaMalloc`. One that `waits` is never allowed.
    pub(crate) fn refuse_during_capture(&mut self, waits: bool) -> Outcome {
        let (thread, mode) = (self.thread.number, self.thread.capture_mode);
        let forbids = |it: &Capture| {
            waits
                || mode != RELAXED
                    && it.mode != RELAXED
                    && (it.thread == thread || (it.mode, mode) == (GLOBAL, GLOBAL))
        };
        match self.device.captures.iter().find(|it| forbids(it.1)) {
            Some((&graph, _)) => {
                self.spoil(graph, Code::CAPTURE_UNSUPPORTED, "a stream is being captured")
            }
            None => Ok(()),
        }
    }

    pub(crate) fn capture(&mut self, stream: u64, work: Work) {
        let device = &mut *self.device;
        if let Some(Frontier { graph, nodes }) =
            &mut device.order.streams.entry(stream).or_default().capture
        {
            let Graph(all) = device.graphs.entry(*graph).or_default();
            all.push(Node {
                work,
                after: std::mem::replace(nodes, vec![all.len()]),
                overlaps: Vec::new(),
            });
        }
    }

    pub(crate) fn begin_capture(&mut self, stream: u64, mode: u64) -> Outcome {
        let stream = self.stream(stream)?;
        require(stream != LEGACY, Code::CAPTURE_UNSUPPORTED, || {
            "the legacy stream cannot be captured".into()
        })?;
        require(self.frontier(stream).is_none(), Code::ILLEGAL_STATE, || {
            "the stream is being captured already".into()
        })?;
        let (graph, thread) = (self.add_graph(Graph::default()), self.thread.number);
        self.device.captures.insert(graph, Capture { stream, thread, mode, is_spoiled: false });
        *self.frontier(stream) = Some(Frontier { graph, nodes: Vec::new() });
        Ok(())
    }

    pub(crate) fn end_capture(&mut self, stream: u64) -> Outcome<u64> {
        let stream = self.stream(stream)?;
        let Some(Frontier { graph, nodes }) = self.frontier(stream).clone() else {
            return fail(Code::ILLEGAL_STATE, "the stream is not being captured");
        };
        if self.device.captures[&graph].stream != stream {
            return self.spoil(
                graph,
                Code::CAPTURE_UNMATCHED,
                "the capture began in another stream",
            );
        }
        for stream in self.device.order.streams.values_mut() {
            stream.capture.take_if(|it| it.graph == graph);
        }
        let is_spoiled = self.device.captures.remove(&graph).is_some_and(|it| it.is_spoiled);
        require(!is_spoiled, Code::CAPTURE_INVALIDATED, || {
            "an earlier call has spoiled the capture".into()
        })?;
        let is_joined = self.graph(graph)?.leaves().all(|leaf| nodes.contains(&leaf));
        require(is_joined, Code::CAPTURE_UNJOINED, || {
            "its stream has not waited for all that were forked from it".into()
        })?;
        Ok(graph)
    }

    pub(crate) fn record(&mut self, event: u64, stream: u64) -> Outcome {
        let (stream, _) = (self.stream(stream)?, self.event(event)?);
        if self.is_capturing(stream)? {
            self.event(event)?.capture = self.frontier(stream).clone();
            return Ok(());
        }
        let clock = self.device.order.before(stream);
        self.device.order.advance(stream, clock.clone());
        let event = self.event(event)?;
        (event.clock, event.recorded, event.capture) = (clock, Some(Instant::now()), None);
        Ok(())
    }

    /// All that is before an event, for a call that waits for it.
    pub(crate) fn recorded(&mut self, event: u64) -> Outcome<Clock> {
        match self.event(event)?.capture.as_ref().map(|it| it.graph) {
            Some(graph) => {
                self.spoil(graph, Code::CAPTURED_EVENT, "the event was recorded in a capture")
            }
            None => Ok(self.event(event)?.clock.clone()),
        }
    }

    pub(crate) fn wait_for_event(&mut self, stream: u64, event: u64) -> Outcome {
        let stream = self.stream(stream)?;
        self.is_capturing(stream)?;
        let theirs = self
            .event(event)?
            .capture
            .clone()
            .filter(|it| self.device.captures.contains_key(&it.graph));
        let is_recorded = self.event(event)?.recorded.is_some();
        match (self.frontier(stream), theirs) {
            (Some(own), Some(theirs)) if own.graph == theirs.graph => {
                own.nodes.extend(theirs.nodes);
                own.nodes.sort_unstable();
                own.nodes.dedup();
            }
            (&mut Some(Frontier { graph, .. }), Some(_)) => {
                return self.spoil(graph, Code::CAPTURE_MERGE, "the event is another capture's");
            }
            (&mut Some(Frontier { graph, .. }), None) if is_recorded => {
                return self.spoil(
                    graph,
                    Code::CAPTURE_ISOLATION,
                    "the event was recorded outside the capture",
                );
            }
            (Some(_), None) => {}
            (own, theirs @ Some(_)) => *own = theirs,
            (None, None) => {
                let mut clock = self.device.order.before(stream);
                clock.join(&self.event(event)?.clock);
                self.device.order.advance(stream, clock);
            }
        }
        Ok(())
    }
}

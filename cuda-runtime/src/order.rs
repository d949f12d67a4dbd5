//! Happens-before among streams, events and the host.
//!
//! Work runs when it is enqueued, and clocks say in which other orders a GPU could have run it. The
//! host's threads count as one.

use std::{collections::BTreeMap, time::Instant};

use rustc_hash::FxHashMap;

use crate::{
    call::Call,
    capture::Frontier,
    errors::{Outcome, unknown},
};

/// The handles of the two default streams.
pub(crate) const LEGACY: u64 = 1;
const PER_THREAD: u64 = 2;

/// When some work ran. A lane is a stream, or a chain of a graph's nodes.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub(crate) lane: u64,
    pub(crate) time: u64,
}

/// For some lanes, the time up to which their work is known to have ended.
#[derive(Clone, Default)]
pub(crate) struct Clock(BTreeMap<u64, u64>);

impl Clock {
    pub(crate) fn covers(&self, Moment { lane, time }: Moment) -> bool {
        self.0.get(&lane).is_some_and(|&known| known >= time)
    }

    /// The last work of a lane that it covers.
    pub(crate) fn last(&self, lane: u64) -> Option<u64> {
        self.0.get(&lane).copied()
    }

    /// All that it covers before its latest moment.
    pub(crate) fn without(&self, Moment { lane, time }: Moment) -> Self {
        let mut earlier = self.clone();
        earlier.0.insert(lane, time - 1);
        earlier
    }

    pub(crate) fn join(&mut self, other: &Self) {
        other.0.iter().for_each(|(&lane, &time)| self.cover(Moment { lane, time }));
    }

    fn cover(&mut self, Moment { lane, time }: Moment) {
        self.0.entry(lane).and_modify(|own| *own = time.max(*own)).or_insert(time);
    }
}

#[derive(Default)]
pub(crate) struct Stream {
    clock: Clock,
    pub(crate) is_non_blocking: bool,
    pub(crate) priority: i32,
    pub(crate) context: Option<u64>,
    pub(crate) capture: Option<Frontier>,
}

#[derive(Default)]
pub(crate) struct Event {
    pub(crate) clock: Clock,
    pub(crate) recorded: Option<Instant>,
    pub(crate) is_untimed: bool,
    pub(crate) capture: Option<Frontier>,
}

/// What the host has waited for, which is before all that it does or enqueues from now on.
#[derive(Default)]
pub(crate) struct Waited {
    /// The time of its last wait for the whole device.
    floor: u64,
    clock: Clock,
    /// What is before a callback, which may have told any thread so, or before a launch whose flag the host has read.
    pub(crate) announced: Clock,
}

impl Waited {
    pub(crate) fn covers(&self, moment: Moment) -> bool {
        moment.time <= self.floor || self.clock.covers(moment)
    }

    /// Whether the host's own accesses may come after that moment by design.
    pub(crate) fn excuses(&self, moment: Moment) -> bool {
        self.covers(moment) || self.announced.covers(moment)
    }
}

#[derive(Default)]
pub(crate) struct Order {
    now: u64,
    pub(crate) waited: Waited,
    /// All that the blocking streams have been given, which the legacy stream waits for.
    blocking: Clock,
    pub(crate) streams: FxHashMap<u64, Stream>,
    pub(crate) events: FxHashMap<u64, Event>,
}

impl Order {
    /// All that is before the next work of a stream, but for what the host has waited for.
    pub(crate) fn before(&mut self, handle: u64) -> Clock {
        let Stream { clock, is_non_blocking, .. } = self.streams.entry(handle).or_default();
        let mut clock = clock.clone();
        if handle == LEGACY {
            clock.join(&self.blocking);
        } else if !*is_non_blocking {
            self.streams.get(&LEGACY).inspect(|legacy| clock.join(&legacy.clock));
        }
        clock.0.retain(|&lane, &mut time| !self.waited.covers(Moment { lane, time }));
        clock
    }

    /// Puts all that a clock covers before the next work of a stream.
    pub(crate) fn advance(&mut self, handle: u64, clock: Clock) {
        let stream = self.streams.entry(handle).or_default();
        if !stream.is_non_blocking {
            self.blocking.0.retain(|&lane, &mut time| !self.waited.covers(Moment { lane, time }));
            self.blocking.join(&clock);
        }
        stream.clock = clock;
    }

    /// The moment of new work on a lane, which its clock then covers.
    pub(crate) fn tick(&mut self, lane: u64, clock: &mut Clock) -> Moment {
        self.now += 1;
        clock.0.insert(lane, self.now);
        Moment { lane, time: self.now }
    }
}

impl Call<'_> {
    /// The stream that an argument means.
    pub(crate) fn stream(&mut self, given: u64) -> Outcome<u64> {
        let handle = match given {
            0 if !self.suffix.contains("pt") => LEGACY,
            0 | PER_THREAD => *self.thread.stream.get_or_insert_with(|| self.device.handle()),
            _ if given == LEGACY || self.device.order.streams.contains_key(&given) => given,
            _ => return Err(unknown("stream")),
        };
        self.device.order.streams.entry(handle).or_default();
        Ok(handle)
    }

    pub(crate) fn event(&mut self, handle: u64) -> Outcome<&mut Event> {
        self.device.order.events.get_mut(&handle).ok_or_else(|| unknown("event"))
    }

    /// The host waits for all that a clock covers, or else for the whole device.
    pub(crate) fn wait(&mut self, clock: Option<&Clock>) -> Outcome {
        let Order { waited, now, .. } = &mut self.device.order;
        match clock {
            Some(clock) => waited.clock.join(clock),
            None => *waited = Waited { floor: *now, ..Waited::default() },
        }
        self.forget_history();
        self.print()?;
        self.check_sticky()
    }
}

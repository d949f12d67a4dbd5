//! Keeps a launch going whose blocks wait for ones that have no core, and tells when none can go on.
//!
//! A block keeps its OS thread to its end, so a barrier across more blocks than there are cores
//! needs more threads. They are started when no block has finished for a while.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread::{self, Scope},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::queue::Queue;

/// How long no block must have finished before the running ones are looked at.
const PATIENCE: Duration = Duration::from_millis(2);
/// The same, for each thread that has been added, if they are not seen to wait.
const LONG_PATIENCE: Duration = Duration::from_millis(20);
const FEWEST_ADDED: u64 = 8;
/// About as many blocks as a large GPU holds.
pub(super) const MOST_ADDED: u64 = 4096;
/// The longest cycle of a block's states that is recognised.
const MOST_STATES: usize = 64;
/// How many censuses in a row must find nothing new.
const CONFIRMATIONS: u32 = 8;

/// Runs the block with this number, and tells whether the launch goes on.
pub(crate) type RunBlock<'a> = dyn Fn(u64, Watcher<'_, '_>) -> bool + Sync + 'a;

/// What the blocks of one launch share.
pub(super) struct Watch<'a> {
    queue: &'a Queue,
    run: &'a RunBlock<'a>,
    /// Hashes the buffers that the launch may write.
    hash_memory: &'a (dyn Fn() -> u64 + Sync),
    finished: AtomicU64,
    /// The threads that have been started and have not claimed a block yet.
    starting: AtomicU64,
    stall: Mutex<Stall>,
}

/// A time in which no block has finished.
struct Stall {
    since: Instant,
    finished: u64,
    added: u64,
    /// Numbers the counts of the blocks that are `waiting`.
    census: u64,
    waiting: u64,
    /// The hash of memory when all were last found waiting, and how often it has been that with no
    /// block in a new state.
    memory: (u64, u32),
}

impl Stall {
    fn count_again(&mut self, memory: (u64, u32)) {
        *self =
            Self { since: Instant::now(), census: self.census + 1, waiting: 0, memory, ..*self };
    }
}

impl<'a> Watch<'a> {
    pub(super) fn new(
        queue: &'a Queue,
        run: &'a RunBlock<'a>,
        hash_memory: &'a (dyn Fn() -> u64 + Sync),
    ) -> Self {
        let since = Instant::now();
        let stall = Stall { since, finished: 0, added: 0, census: 0, waiting: 0, memory: (0, 0) };
        let [finished, starting] = [0, 0].map(AtomicU64::new);
        Self { queue, run, hash_memory, finished, starting, stall: Mutex::new(stall) }
    }

    /// Runs blocks one by one, since one that is claimed and not started could be waited for.
    pub(super) fn work<'s>(&'s self, scope: &'s Scope<'s, '_>) {
        while let Some(claimed) = self.queue.claim(1) {
            self.run_block(claimed.start, scope);
        }
    }

    fn run_block<'s>(&'s self, block: u64, scope: &'s Scope<'s, '_>) {
        let watcher =
            Watcher { watch: self, scope, counted_in: None, states: FxHashSet::default() };
        if !(self.run)(block, watcher) {
            self.queue.stop();
        }
        self.finished.fetch_add(1, Relaxed);
    }

    /// Starts a thread for one more block, unless the system has none.
    fn add_thread<'s>(&'s self, scope: &'s Scope<'s, '_>) -> bool {
        self.starting.fetch_add(1, Relaxed);
        let work = move || {
            let claimed = self.queue.claim(1);
            self.starting.fetch_sub(1, Relaxed);
            claimed.into_iter().for_each(|claimed| self.run_block(claimed.start, scope));
        };
        let started = thread::Builder::new().spawn_scoped(scope, work);
        started.inspect_err(|_| _ = self.starting.fetch_sub(1, Relaxed)).is_ok()
    }
}

/// One running block's part in a [`Watch`].
pub(crate) struct Watcher<'s, 'e> {
    watch: &'s Watch<'s>,
    scope: &'s Scope<'s, 'e>,
    /// The last census that found it waiting.
    counted_in: Option<u64>,
    /// The hashes of the states that it has been seen in.
    states: FxHashSet<u64>,
}

/// All the blocks that run are in loops which nothing will end.
pub(crate) struct Deadlock {
    pub(crate) running: u64,
    pub(crate) unstarted: u64,
}

impl Watcher<'_, '_> {
    /// Called now and then while the block is in a loop that may wait. It does wait if it comes back
    /// to a state that it had. If all keep doing so, and memory stays the same, they do for ever.
    pub(crate) fn visit(&mut self, hash_state: impl FnOnce() -> u64) -> Result<(), Deadlock> {
        let Self { watch, scope, .. } = *self;
        let Some(mut stall) = watch.stall.try_lock() else { return Ok(()) };
        let finished = watch.finished.load(Relaxed);
        if finished != stall.finished {
            (stall.finished, stall.added) = (finished, 0);
            stall.count_again((0, 0));
        }
        if stall.since.elapsed() < PATIENCE || watch.starting.load(Relaxed) > 0 {
            return Ok(());
        }
        if self.states.len() > MOST_STATES {
            self.states.clear();
        }
        if self.states.insert(hash_state()) {
            stall.memory = (0, 0);
        } else if self.counted_in.replace(stall.census) != Some(stall.census) {
            stall.waiting += 1;
        }

        let (running, unstarted) = (watch.queue.claimed() - finished, watch.queue.left());
        let all_wait = stall.waiting == running;
        if all_wait || stall.since.elapsed() > LONG_PATIENCE * (1 + stall.added as u32) {
            let room = MOST_ADDED.saturating_sub(running).min(unstarted);
            let wanted = stall.added.max(FEWEST_ADDED).min(room);
            let added = (0..wanted).take_while(|_| watch.add_thread(scope)).count() as u64;
            if added > 0 {
                stall.added += added;
                stall.count_again((0, 0));
            } else if all_wait {
                let hash = (watch.hash_memory)();
                let times = if hash == stall.memory.0 { stall.memory.1 + 1 } else { 1 };
                if times == CONFIRMATIONS {
                    return Err(Deadlock { running, unstarted });
                }
                stall.count_again((hash, times));
            }
        }
        Ok(())
    }
}

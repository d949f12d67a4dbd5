//! Hands out a grid's blocks to the calling thread and its rayon pool.

use std::{
    cell::Cell,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use warpsafe_core::Result;

use super::{
    queue::Queue,
    stall::{RunBlock, Watch},
};

/// About what it costs to wake another thread and wait for it. Less work stays with the caller.
const WAKE_UP: Duration = Duration::from_micros(40);
/// The same for a thread that is still awake, and so the least work for each.
const HAND_OVER: Duration = Duration::from_micros(6);
/// A caller that has launched for this long, with no pause as long as a wake-up, keeps its helpers awake.
const STREAK: Duration = Duration::from_micros(200);
/// How long a batch should take: far more than claiming it, and little to wait for at the end.
const BATCH_TIME: Duration = Duration::from_micros(25);

thread_local! {
    /// When this thread's launches began to follow each other closely, and when the last ended.
    static BUSY: Cell<Option<(Instant, Instant)>> = const { Cell::new(None) };
}

/// How long a kernel's blocks took in its last launch.
pub(crate) struct Pace {
    nanos_per_block: AtomicU64,
}

impl Default for Pace {
    /// Until they have been timed, blocks count as heavy.
    fn default() -> Self {
        Self { nanos_per_block: AtomicU64::new(u64::MAX) }
    }
}

impl Pace {
    /// Calls `run` on ranges that together are `0..blocks`, until it gives `false`. Each thread
    /// that takes part has a `state`, which it never holds while it waits in rayon.
    ///
    /// # Errors
    ///
    /// The caller got no state, and nothing ran. Any other thread without one just stays out.
    pub(crate) fn spread<S>(
        &self,
        blocks: u64,
        state: impl Fn() -> Result<S> + Sync,
        run: impl Fn(&mut S, Range<u64>) -> bool + Sync,
    ) -> Result<()> {
        let mut own = state()?;
        if blocks == 1 {
            run(&mut own, 0..1);
            return Ok(());
        }
        let queue = Queue::new(blocks);
        let expected =
            Duration::from_nanos(self.nanos_per_block.load(Relaxed).saturating_mul(blocks));
        let (now, mut tally, mut most) = (Instant::now(), Tally::default(), u64::MAX);
        let since = BUSY.get().filter(|busy| now - busy.1 < WAKE_UP).map_or(now, |busy| busy.0);
        if (2 * HAND_OVER..WAKE_UP).contains(&expected) && now - since > STREAK {
            most = expected.div_duration_f32(HAND_OVER) as u64;
        } else if expected < WAKE_UP {
            // These arguments may make heavier blocks than the last did, hence the time limit.
            tally = work(&queue, 1, WAKE_UP, |range| run(&mut own, range));
        }
        if queue.left() > 0 {
            let all = queue.left().min(rayon::current_num_threads() as u64);
            let threads = all.min(most);
            let join_in =
                |mut state: S| work(&queue, threads, Duration::MAX, |r| run(&mut state, r));
            // Only a hint for the spinning below: the scope is what waits for the helpers.
            let helping = AtomicU64::new(0);
            // A thread of the pool has other jobs to do meanwhile.
            let may_spin = rayon::current_thread_index().is_none();
            let share = rayon::in_place_scope(|scope| {
                let call = |helpers: u64| {
                    helping.fetch_add(helpers, Relaxed);
                    for _ in 0..helpers {
                        scope.spawn(|_| {
                            drop(state().map(join_in));
                            helping.fetch_sub(1, Relaxed);
                        });
                    }
                };
                call(threads - 1);
                if threads < all {
                    tally = work(&queue, threads, WAKE_UP, |range| run(&mut own, range));
                    call(queue.left().min(all - threads));
                }
                let share = join_in(own);
                // The scope would put this thread to sleep, for longer than the last batches take.
                let start = Instant::now();
                while helping.load(Relaxed) > 0
                    && start.elapsed() < WAKE_UP + BATCH_TIME
                    && may_spin
                {
                    std::hint::spin_loop();
                }
                share
            });
            tally = Tally { blocks: tally.blocks + share.blocks, time: tally.time + share.time };
        }
        BUSY.set(Some((since, now + tally.time)));
        // A caller that got no block learnt nothing.
        if let Some(nanos) = (tally.time.as_nanos() as u64).checked_div(tally.blocks) {
            self.nanos_per_block.store(nanos.max(1), Relaxed);
        }
        Ok(())
    }
}

/// Runs each block of a kernel whose blocks may wait for ones that have not started.
pub(crate) fn spread_watched(
    blocks: u64,
    run: &RunBlock<'_>,
    hash_memory: &(dyn Fn() -> u64 + Sync),
) {
    let queue = Queue::new(blocks);
    let watch = Watch::new(&queue, run, hash_memory);
    std::thread::scope(|added| {
        rayon::in_place_scope(|pool| {
            for _ in 1..blocks.min(rayon::current_num_threads() as u64) {
                pool.spawn(|_| watch.work(added));
            }
            watch.work(added);
        });
    });
}

/// What one thread did.
#[derive(Default)]
struct Tally {
    blocks: u64,
    time: Duration,
}

/// Runs batches, as one of `threads`, until none is left or `limit` has passed.
fn work(
    queue: &Queue,
    threads: u64,
    limit: Duration,
    mut run: impl FnMut(Range<u64>) -> bool,
) -> Tally {
    let (start, mut tally, mut batch) = (Instant::now(), Tally::default(), 1);
    while tally.time < limit
        && let Some(claimed) = queue.claim(batch)
    {
        let blocks = tally.blocks + (claimed.end - claimed.start);
        if !run(claimed) {
            queue.stop();
        }
        let time = start.elapsed();
        let took = time.saturating_sub(tally.time);
        tally = Tally { blocks, time };
        if took < BATCH_TIME {
            batch *= if took < BATCH_TIME / 8 { 8 } else { 2 };
        } else if took > BATCH_TIME * 4 {
            batch /= 4;
        }
        // Towards the end batches shrink, so that the threads finish together.
        batch = batch.min(queue.left() / (2 * threads - 1)).max(1);
    }
    tally
}

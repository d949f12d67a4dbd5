//! The lock-free code of this crate, under every interleaving that loom finds.

#[path = "../src/memory/budget.rs"]
mod budget;
#[path = "../src/run/queue.rs"]
mod queue;

use std::sync::Arc;

use budget::Budget;
use loom::{sync::atomic, thread};
use queue::Queue;

/// What `work` gives on each of some threads, of which the caller is the last.
fn on_threads<S: Send + Sync + 'static, R: Send + 'static>(
    shared: &Arc<S>,
    threads: u64,
    work: impl Fn(&S, u64) -> R + Copy + Send + 'static,
) -> Vec<R> {
    let spawn = |number| {
        let shared = shared.clone();
        thread::spawn(move || work(&shared, number))
    };
    let others = Vec::from_iter((1..threads).map(spawn));
    let own = work(shared, threads);
    others.into_iter().map(|other| other.join().unwrap()).chain([own]).collect()
}

/// The blocks that run, in ascending order. Each thread's batches are as long as its number, and
/// whichever gets the `faulty` block stops the queue.
fn run(threads: u64, blocks: u64, faulty: Option<u64>) -> Vec<u64> {
    let queue = Arc::new(Queue::new(blocks));
    let shares = on_threads(&queue, threads, move |queue, batch| {
        let mut share = Vec::new();
        while let Some(claimed) = queue.claim(batch) {
            assert!(!claimed.is_empty());
            share.extend(claimed.clone());
            if faulty.is_some_and(|block| claimed.contains(&block)) {
                queue.stop();
                assert_eq!(queue.claim(batch), None);
                break;
            }
        }
        share
    });
    assert_eq!(queue.left(), 0);
    let mut ran = shares.concat();
    ran.sort_unstable();
    ran
}

#[test]
fn every_block_runs_exactly_once() {
    for (threads, blocks) in [(2, 7), (3, 4)] {
        loom::model(move || assert_eq!(run(threads, blocks, None), Vec::from_iter(0..blocks)));
    }
}

#[test]
fn after_a_stop_each_block_has_run_at_most_once() {
    for (threads, blocks, faulty) in [(2, 7, 0), (2, 7, 3), (2, 7, 6), (3, 4, 1)] {
        loom::model(move || {
            let ran = run(threads, blocks, Some(faulty));
            assert_eq!(ran, Vec::from_iter(0..ran.len() as u64));
            assert!((faulty + 1..=blocks).contains(&(ran.len() as u64)));
        });
    }
}

#[test]
fn a_budget_grants_what_fits_and_no_more() {
    loom::model(|| {
        let (budget, wanted) = (Arc::new(Budget::new(10)), [6, 6, usize::MAX]);
        let granted =
            on_threads(&budget, 3, move |it, number| it.take(wanted[number as usize - 1]));
        assert!(matches!(granted[..], [true, false, false] | [false, true, false]));
        assert!(!budget.take(5) && budget.take(4));
    });
}

#[test]
fn a_budget_is_whole_again_once_all_is_given_back() {
    loom::model(|| {
        let budget = Arc::new(Budget::new(10));
        on_threads(&budget, 3, |budget, _| budget.take(4).then(|| budget.give_back(4)));
        assert!(!budget.take(11) && budget.take(10));
    });
}

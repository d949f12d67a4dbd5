//! The faults that no call has returned yet, and whose `synchronize` each is for.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::Report;

/// A scoped thread counts as joined a moment before its thread-locals show that it has ended.
const TIME_TO_END: Duration = Duration::from_millis(50);
/// Beyond this many faults, those of one line that no vector carries become one, with a count.
const MOST_KEPT_APART: usize = 1024;

/// A host thread that launches kernels.
#[derive(Default)]
pub(super) struct Launcher {
    has_ended: AtomicBool,
    /// Whether it is one of rayon's, which work for other threads and do not end.
    is_pooled: bool,
}

struct Running(Arc<Launcher>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.has_ended.store(true, Relaxed);
    }
}

impl Launcher {
    pub(super) fn current() -> Arc<Self> {
        thread_local! {
            static CURRENT: Running = Running(Arc::new(Launcher {
                is_pooled: rayon_core::current_thread_index().is_some(),
                ..Launcher::default()
            }));
        }
        let ending = |_| Arc::new(Self { has_ended: true.into(), is_pooled: false });
        CURRENT.try_with(|current| current.0.clone()).unwrap_or_else(ending)
    }

    /// Whether another thread has to hear of its faults for it.
    fn leaves_to(&self, other: &Self) -> bool {
        self.has_ended.load(Relaxed) || (self.is_pooled && !other.is_pooled)
    }
}

struct Entry {
    report: Report,
    launcher: Arc<Launcher>,
    count: u64,
    /// When another thread first had to leave it to its launcher.
    passed_over: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Unreported(Mutex<VecDeque<Entry>>);

impl Unreported {
    /// Keeps a fault until some call returns it, and gives the report that vectors should carry.
    pub(super) fn note(&self, report: Report, launcher: Arc<Launcher>) -> Report {
        let (report, entries) = (report.late(), &mut *self.0.lock());
        if entries.len() == entries.capacity() {
            entries.retain(|entry| entry.report.is_due());
            if entries.len() > MOST_KEPT_APART {
                merge_repeats(entries);
            }
            entries.reserve(entries.len());
        }
        entries.push_back(Entry { report: report.clone(), launcher, count: 1, passed_over: None });
        report
    }

    /// The oldest fault that is this thread's to hear of, together with its exact repeats.
    pub(super) fn take(&self) -> Option<Report> {
        loop {
            let mut entries = self.0.lock();
            entries.retain(|entry| entry.report.is_due());
            if entries.is_empty() {
                return None;
            }
            let caller = Launcher::current();
            let own = entries.iter().position(|entry| Arc::ptr_eq(&entry.launcher, &caller));
            let left = || entries.iter().position(|entry| entry.launcher.leaves_to(&caller));
            if let Some(first) = own.or_else(left).and_then(|at| entries.remove(at)) {
                if !first.report.dismiss() {
                    continue;
                }
                let repeats = entries.iter().filter(|entry| {
                    Arc::ptr_eq(&entry.launcher, &first.launcher)
                        && entry.report.says_the_same(&first.report)
                        && entry.report.dismiss()
                });
                let count = first.count + repeats.map(|entry| entry.count).sum::<u64>();
                return Some(first.report.repeated(count));
            }
            let waited = entries
                .iter_mut()
                .map(|it| it.passed_over.get_or_insert_with(Instant::now).elapsed());
            if waited.min().is_none_or(|waited| waited >= TIME_TO_END) {
                return None;
            }
            drop(entries);
            thread::sleep(Duration::from_micros(100));
        }
    }
}

fn merge_repeats(entries: &mut VecDeque<Entry>) {
    let mut firsts = FxHashMap::default();
    for at in 0..entries.len() {
        let Entry { ref report, ref launcher, count, .. } = entries[at];
        if report.is_only_copy() {
            let first = *firsts.entry((Arc::as_ptr(launcher), report.places())).or_insert(at);
            if first != at && report.dismiss() {
                entries[first].count += count;
            }
        }
    }
    entries.retain(|entry| entry.report.is_due());
}

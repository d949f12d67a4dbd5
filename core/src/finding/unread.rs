//! Prints the reports that a program never looked at, and fails it if one of them is a fault that no
//! call returned.

use std::{
    collections::BTreeSet,
    ffi::{c_int, c_void},
    sync::{
        Arc, Once, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;

use super::report::Contents;

/// The reports that may outlive `main`: in a static, leaked, or held during `process::exit`.
static LIVE: Mutex<Vec<Weak<Unread>>> = Mutex::new(Vec::new());

/// The kernel, kinds and sites of each report printed so far.
static PRINTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// What runs before the last reports are printed.
static LAST_TASKS: Mutex<Vec<fn()>> = Mutex::new(Vec::new());
/// Whether a fault was printed in place of being returned.
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// That of a panic.
const FAILURE: c_int = 101;

// SAFETY: these are the signatures in the C standard. Any function may be registered, and to end the
// process is always safe.
unsafe extern "C" {
    safe fn atexit(callback: extern "C" fn()) -> c_int;
    safe fn _Exit(code: c_int) -> !;
    fn fflush(stream: *mut c_void) -> c_int;
}

/// Runs `task` when the process ends, before a driver that is already loaded shuts down.
pub(crate) fn at_exit(task: fn()) {
    LAST_TASKS.lock().push(task);
    atexit(finish);
}

extern "C" fn finish() {
    let tasks = std::mem::take(&mut *LAST_TASKS.lock());
    tasks.into_iter().for_each(|task| task());
    let live = std::mem::take(&mut *LIVE.lock());
    live.iter().filter_map(Weak::upgrade).for_each(|unread| unread.print());
    if HAS_FAILED.load(Relaxed) {
        // SAFETY: null stands for every stream.
        unsafe { fflush(std::ptr::null_mut()) };
        _Exit(FAILURE);
    }
}

/// Shared by the clones of a report.
pub(super) struct Unread {
    contents: Arc<Contents>,
    postscript: String,
    due: AtomicBool,
    /// Whether it fails the process if it has to be printed.
    is_fatal: bool,
}

impl Unread {
    pub(super) fn new(contents: Arc<Contents>, postscript: &str, is_fatal: bool) -> Arc<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| _ = atexit(finish));
        let postscript =
            if postscript.is_empty() { String::new() } else { format!("{postscript}\n") };
        let unread = Arc::new(Self { contents, postscript, due: AtomicBool::new(true), is_fatal });
        let mut live = LIVE.lock();
        if live.len() == live.capacity() {
            live.retain(|known| known.strong_count() > 0);
        }
        live.push(Arc::downgrade(&unread));
        unread
    }

    pub(super) fn is_due(&self) -> bool {
        self.due.load(Relaxed)
    }

    /// Says whether it was still due.
    pub(super) fn dismiss(&self) -> bool {
        self.due.swap(false, Relaxed)
    }

    fn print(&self) {
        if !self.dismiss() {
            return;
        }
        HAS_FAILED.fetch_or(self.is_fatal, Relaxed);
        if PRINTED.lock().insert(self.contents.places()) {
            self.contents.print(&self.postscript);
        }
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        self.print();
    }
}

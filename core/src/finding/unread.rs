//! Prints the reports that a program never looked at.

use std::{
    collections::BTreeSet,
    ffi::c_int,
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

// SAFETY: this is the signature in the C standard, and any function may be registered.
unsafe extern "C" {
    safe fn atexit(callback: extern "C" fn()) -> c_int;
}

extern "C" fn print_the_rest() {
    let live = std::mem::take(&mut *LIVE.lock());
    live.iter().filter_map(Weak::upgrade).for_each(|unread| unread.print());
}

/// Shared by the clones of a report.
pub(super) struct Unread {
    contents: Arc<Contents>,
    postscript: String,
    due: AtomicBool,
}

impl Unread {
    pub(super) fn new(contents: Arc<Contents>, postscript: &str) -> Arc<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| _ = atexit(print_the_rest));
        let postscript =
            if postscript.is_empty() { String::new() } else { format!("{postscript}\n") };
        let unread = Arc::new(Self { contents, postscript, due: AtomicBool::new(true) });
        let mut live = LIVE.lock();
        if live.len() == live.capacity() {
            live.retain(|known| known.strong_count() > 0);
        }
        live.push(Arc::downgrade(&unread));
        unread
    }

    pub(super) fn dismiss(&self) {
        self.due.store(false, Relaxed);
    }

    fn print(&self) {
        if !self.due.swap(false, Relaxed) {
            return;
        }
        let findings = self.contents.findings.iter();
        let places: Vec<_> = findings.map(|f| (f.kind, f.severity, &f.sites)).collect();
        if PRINTED.lock().insert(format!("{} {places:?}", self.contents.kernel)) {
            self.contents.print(&self.postscript);
        }
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        self.print();
    }
}

//! Ctrl-C, for the times when the command has something to finish first.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

static SIGNAL: AtomicI32 = AtomicI32::new(0);

/// While it lives, a signal to end is only noted.
pub(crate) struct Interrupts(#[cfg(unix)] [(libc::c_int, libc::sighandler_t); 3]);

impl Interrupts {
    #[cfg(unix)]
    pub(crate) fn catch() -> Self {
        extern "C" fn note(signal: libc::c_int) {
            SIGNAL.store(signal, Relaxed);
        }
        Self([libc::SIGINT, libc::SIGTERM, libc::SIGHUP].map(|signal| {
            // SAFETY: the handler has the type that `signal` expects, and only stores an atomic.
            (signal, unsafe { libc::signal(signal, note as *const () as libc::sighandler_t) })
        }))
    }

    #[cfg(not(unix))]
    pub(crate) fn catch() -> Self {
        Self()
    }

    /// The last signal, if one has come.
    pub(crate) fn signal(&self) -> Option<i32> {
        Some(SIGNAL.load(Relaxed)).filter(|&signal| signal != 0)
    }
}

#[cfg(unix)]
impl Drop for Interrupts {
    fn drop(&mut self) {
        for (signal, old) in self.0 {
            // SAFETY: this was the signal's handler before.
            unsafe { libc::signal(signal, old) };
        }
    }
}

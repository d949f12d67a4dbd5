//! A bar for launches that take long. Only a terminal gets one.

use std::{
    io::{self, IsTerminal},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use warpsafe::Simulator;

use super::one_line;

/// A launch that ends sooner shows nothing.
pub(crate) const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(200);
pub(crate) const TEMPLATE: &str = "{spinner} {msg:.40!} {wide_bar} {pos}/{len} blocks, {elapsed}";

/// The bar is hidden, and only counts, while no long launch is running.
pub(crate) struct Progress(Option<ProgressBar>);

impl Progress {
    pub(crate) fn new() -> Self {
        let style =
            ProgressStyle::with_template(TEMPLATE).ok().filter(|_| io::stderr().is_terminal());
        Self(style.map(|style| ProgressBar::hidden().with_style(style)))
    }

    /// Has a simulator move the bar.
    pub(crate) fn watch(&self, simulator: Simulator) -> Simulator {
        let Some(bar) = self.0.clone() else { return simulator };
        simulator.on_progress(move |done, total| {
            bar.set_length(total);
            bar.set_position(done);
        })
    }

    /// Shows the bar while `launch` runs.
    pub(crate) fn during<T>(&self, kernel: &str, launch: impl FnOnce() -> T) -> T {
        let Some(bar) = &self.0 else { return launch() };
        bar.reset();
        bar.set_message(one_line(kernel));
        let (running, ended) = mpsc::channel::<()>();
        let draw = move || {
            let still_runs = |wait| ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            if still_runs(DELAY) {
                bar.set_draw_target(ProgressDrawTarget::stderr());
                while still_runs(TICK) {
                    bar.tick();
                }
                bar.finish_and_clear();
                bar.set_draw_target(ProgressDrawTarget::hidden());
            }
        };
        thread::scope(|scope| {
            let _running = running;
            // Without the thread there is just no bar.
            _ = thread::Builder::new().spawn_scoped(scope, draw);
            launch()
        })
    }
}
